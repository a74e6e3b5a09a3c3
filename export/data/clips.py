"""The actor's and the policy's examples: short clips, each frame a patch centred on the object."""

import numpy as np
from numpy.random import Generator

from export.data import effects, subjects
from export.data.effects import Array, Image
from export.data.library import Library
from export.data.subjects import Sighting

_BOX_SHARE = 0.27  # of the patch, which leaves room for the box to be wrong


def _from_video(rng: Generator, library: Library, frames: int) -> list[Sighting]:
    track = library.draw_track(rng)
    present = track.present
    stride = max(1, round(track.frames_per_second / rng.choice((30, 30, 10))))
    stride = min(stride, (len(present) - 1) / (frames - 1))
    start = rng.uniform(0, max(0, len(present) - 1 - stride * (frames - 1)))
    picks = present[(start + stride * np.arange(frames)).astype(int)][:: rng.choice((-1, 1))]
    return [subjects.in_video(track, index) for index in picks]


def _draw_subject(rng: Generator, library: Library, frames: int) -> tuple[list[Sighting], float]:
    """The frames, and how much change must be made up for them."""
    kind = rng.random()
    if kind < 0.62:
        return _from_video(rng, library, frames), 0.4
    if kind < 0.75:
        photo = library.draw_photo(rng)
        return [Sighting(photo.image, photo.box)] * frames, 1.0
    first = subjects.cutout_on_backdrop(rng, library)
    velocity = np.concatenate([rng.laplace(0, 0.12, 2) * first.box[2:], (0, 0)])
    return [
        Sighting(first.image, first.box + velocity * i, first.sprite) for i in range(frames)
    ], 1.0


def draw_clip(
    rng: Generator, library: Library, frames: int, patch_px: int
) -> tuple[Image, Array, Array]:
    """Patches (frames, px, px, 3), boxes in half patches from the centre, and visibility."""
    views, change = _draw_subject(rng, library, frames)
    box_px = _BOX_SHARE * patch_px
    change *= min(rng.exponential(0.45), 1.6)
    scene_palette = effects.palette(rng)
    distance_scale = rng.uniform(0.3, 0.8) if rng.random() < 0.2 else 1.0
    pose = np.diag(box_px / views[0].box[2:] * (rng.choice((-1, 1)), 1))
    drift = effects.linear_map(rng, 0.025 * change, 0.025 * change) * np.exp(
        rng.normal(0, 0.02 * change)
    )
    centre = np.full(2, patch_px / 2)
    obstacle = subjects.draw_obstacle(rng, library) if rng.random() < 0.25 else None
    obstacle_size = box_px * rng.uniform(0.5, 2.2, 2)
    obstacle_velocity = rng.normal(0, 0.3 * box_px, 2)
    obstacle_start = centre + rng.normal(0, 0.4 * box_px, 2) - obstacle_velocity * rng.uniform(3, 6)
    patches, boxes, visible = [], [], []
    for index, view in enumerate(views):
        pose = drift @ pose
        size = effects.mapped_size(view.box[2:], pose)
        patch = view.render(pose, centre, patch_px)
        hidden_share = 0.0
        if obstacle is not None:
            place = obstacle_start + obstacle_velocity * index
            effects.paste(patch, obstacle, place, obstacle_size)
            overlap = (obstacle_size * 0.8 + size) / 2 - np.abs(place - centre)
            hidden_share = np.clip(np.minimum(overlap, obstacle_size * 0.8) / size, 0, 1).prod()
        if rng.random() < 0.06:
            patch = effects.motion_blur(rng, patch, rng.uniform(2, 6))
        if distance_scale < 1:
            patch = effects.from_afar(rng, patch, distance_scale * rng.uniform(0.9, 1.1))
        patches.append(effects.relight(rng, patch, scene_palette, 0.03))
        boxes.append(np.concatenate([(0, 0), size / (patch_px / 2)]))
        visible.append(hidden_share < 0.6)
    return np.stack(patches), np.array(boxes, np.float32), np.array(visible)
