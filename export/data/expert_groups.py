"""The expert's examples: several search windows on one object.

Views 0 to 2 show the object and serve as each other's memory, with 1 and 2 close in time.
View 3 is only searched: there the object may be partly hidden, or gone.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from edge_tracker.geometry import search_side
from export.data import effects, subjects
from export.data.effects import Array, Image
from export.data.library import Library
from export.data.subjects import Sighting
from export.networks.expert import CROP_PX

VIEWS = 4


def _from_video(rng: Generator, library: Library) -> list[Sighting]:
    track = library.draw_track(rng)
    present = track.present
    now = rng.integers(len(present))
    gaps_s = rng.normal(size=VIEWS) * (4.0, 0, 0.6, 0.6)
    picks = np.abs(now + (gaps_s * track.frames_per_second).round().astype(int))
    last = len(present) - 1
    return [
        subjects.in_video(track, present[np.clip(last - abs(last - i), 0, last)]) for i in picks
    ]


def _draw_subject(rng: Generator, library: Library) -> tuple[list[Sighting], list[Image], float]:
    """The views, sprites that resemble the object, and how much the views need warping apart."""
    kind = rng.random()
    if kind < 0.38:
        views, stranger = _from_video(rng, library), _from_video(rng, library)[0]
        return views, [stranger.as_sprite()], 0.45
    if kind < 0.78:
        photo = library.draw_photo(rng)
        alike = library.draw_photo(rng, photo.label)
        lookalikes = [] if alike is photo else [Sighting(alike.image, alike.box).as_sprite()]
        other = library.draw_photo(rng, photo.label).image
        surroundings = other if rng.random() < 0.65 and other is not photo.image else None
        return [Sighting(photo.image, photo.box, None, surroundings)] * VIEWS, lookalikes, 1.0
    if kind < 0.80:
        return [subjects.patch_of_photo(rng, library)] * VIEWS, [], 0.6
    first, later = (subjects.cutout_on_backdrop(rng, library) for _ in range(2))
    later = first if rng.random() < 0.5 else later
    size = first.box[2:] * (later.box[2:].prod() / first.box[2:].prod()) ** 0.5
    places = later.box[:2] + rng.normal(0, 0.9, (VIEWS - 1, 2)) * size.mean()
    moved = [Sighting(later.image, np.concatenate([at, size]), first.sprite) for at in places]
    return [first, *moved], [effects.recolour_sprite(rng, first.as_sprite())], 1.2


def _beside(rng: Generator, box: Array, nearest: float, farthest: float) -> Array:
    angle = rng.uniform(0, 2 * np.pi)
    return box[:2] + rng.uniform(nearest, farthest) * box[2:] * (np.cos(angle), np.sin(angle))


def _cover(rng: Generator, library: Library, crop: Image, box: Array) -> None:
    """Hide the object wholly, under what lies beside it or under other scenery."""
    beside = np.concatenate([_beside(rng, box, 1.6, 1.9) - box[2:] / 2, box[2:]])
    scenery = (
        Sighting(crop, beside) if rng.random() < 0.5 else subjects.patch_of_photo(rng, library)
    )
    effects.paste(crop, scenery.as_sprite(), box[:2], box[2:] * rng.uniform(1.4, 2.0, 2))


def _obstruct(rng: Generator, library: Library, crop: Image, box: Array) -> None:
    size = box[2:] * rng.uniform(0.4, 1.3, 2)
    effects.paste(crop, subjects.draw_obstacle(rng, library), _beside(rng, box, 0.3, 0.8), size)


def draw_group(rng: Generator, library: Library) -> tuple[Image, Array, Array]:
    """Crops (VIEWS, px, px, 3), boxes in window sides (VIEWS, 4), and whether each shows it."""
    views, lookalikes, warping = _draw_subject(rng, library)
    stranger = _draw_subject(rng, library)[0][0]
    lookalikes += [effects.recolour_sprite(rng, views[0].as_sprite()), library.draw_cutout(rng)]
    distractors = [sprite for sprite in lookalikes if rng.random() < 0.33]
    scene_palette = effects.palette(rng)
    distance_scale = rng.uniform(0.17, 0.6) if rng.random() < 0.25 else 1.0
    tumbling = 3.0 if rng.random() < 0.15 else 1.0
    pose = effects.linear_map(rng, 0.08, 0.15) * (rng.choice((-1, 1)), 1)
    crops, boxes, shown = [], [], []
    for index, view in enumerate(views):
        hard = index == VIEWS - 1
        gone = hard and rng.random() < 0.55
        if elsewhere := gone and rng.random() < 0.25:
            view = stranger
        change = warping * (1.4 if index == 0 else 0.8)
        linear = effects.linear_map(rng, 0.12 * change * tumbling, 0.16 * change) @ pose
        if index == 0 and rng.random() < 0.25 * warping:
            linear[0] *= -1
        size = effects.mapped_size(view.box[2:], linear)
        zoom = CROP_PX / search_side(*size) * np.exp(rng.normal(0, 0.25 if hard else 0.14))
        offset = (
            rng.uniform(-0.38, 0.38, 2) if hard or rng.random() < 0.4 else rng.normal(0, 0.06, 2)
        )
        removed = gone and not elsewhere
        covered = removed and view.sprite is None and rng.random() < 0.6
        if removed and view.sprite is not None:
            view = replace(view, sprite=None)
        elif removed and not covered:
            offset[rng.integers(2)] = rng.choice((-1, 1)) * rng.uniform(0.68, 0.95)
        box = np.concatenate([(offset + 0.5) * CROP_PX, size * zoom])
        crop = view.render(linear * zoom, box[:2], CROP_PX)

        for sprite in distractors:
            if rng.random() < 0.8:
                place = rng.uniform(10, CROP_PX - 10, 2) if gone else _beside(rng, box, 0.55, 1.8)
                effects.paste(crop, sprite, place, box[2:] * rng.uniform(0.85, 1.35, 2))
        if view.sprite is not None and rng.random() < 0.5:
            view.paste_sprite(crop, linear * zoom, box[:2])  # the distractors pass behind it
        if covered:
            _cover(rng, library, crop, box)
        elif rng.random() < (0.6 if hard else 0.12):
            _obstruct(rng, library, crop, box)

        if warping > 0.5 and rng.random() < 0.6:
            crop, box = effects.bend(rng, crop, box, rng.uniform(0.5, 2.5))
        if rng.random() < 0.12:
            crop = effects.motion_blur(rng, crop, rng.uniform(2, 9))
        if distance_scale < 1:
            crop = effects.from_afar(rng, crop, distance_scale * rng.uniform(0.85, 1.2))
        crops.append(effects.relight(rng, crop, scene_palette, 0.18 if index == 0 else 0.1))
        boxes.append(box / CROP_PX - (0.5, 0.5, 0, 0))
        shown.append(not gone)
    return np.stack(crops), np.array(boxes), np.array(shown)
