"""The expert's examples: several search windows on one object.

Views 0 to 2 show the object and serve as each other's memory, with 1 and 2 close in time.
View 3 is only searched: there the object may be partly hidden, or gone.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from edge_tracker.geometry import Box, even_window, search_side
from export.data import effects, subjects
from export.data.effects import Array, Image
from export.data.library import Library, Track
from export.data.subjects import Sighting
from export.networks.expert import CROP_PX, USUAL_SIZE

VIEWS = 4


class _Subject(NamedTuple):
    views: list[Sighting]
    stranger: Sighting  # another object, of the same kind where possible, in a scene of its own
    warping: float  # how much the views need warping apart


def _from_video(rng: Generator, track: Track) -> list[Sighting]:
    present = track.present
    now = rng.integers(len(present))
    gaps_s = rng.normal(size=VIEWS) * (4.0, 0, 0.6, 1.5)
    picks = np.abs(now + (gaps_s * track.frames_per_second).round().astype(int))
    last = len(present) - 1
    return [
        subjects.in_video(track, present[np.clip(last - abs(last - i), 0, last)]) for i in picks
    ]


def _stranger_to(rng: Generator, library: Library, track: Track) -> Sighting:
    """Of a few objects from the videos, the one most like the track's in shape, and far from it."""
    aspect = np.log(np.divide(*track.boxes[track.present[0], 2:]))
    choices: list[tuple[float, Sighting]] = []
    for other in (library.draw_track(rng) for _ in range(4)):
        index = rng.choice(other.present)
        box = other.boxes[index]
        is_in_view = other.frames is track.frames and (
            np.abs(track.boxes[index, :2] - box[:2]).max() < search_side(*box[2:])
        )
        unlikeness = abs(np.log(box[2] / box[3]) - aspect) + 10 * is_in_view
        choices.append((unlikeness, subjects.in_video(other, index)))
    unlikeness, stranger = min(choices, key=lambda choice: choice[0])
    return stranger if unlikeness < 10 else subjects.patch_of_photo(rng, library)


def _draw_subject(rng: Generator, library: Library) -> _Subject:
    kind = rng.random()
    if kind < 0.46:
        track = library.draw_track(rng)
        return _Subject(_from_video(rng, track), _stranger_to(rng, library, track), 0.45)
    if kind < 0.69:
        photo = library.draw_photo(rng)
        alike = library.draw_photo(rng, photo.label)
        stranger = Sighting(alike.image, alike.box)
        if alike.image is photo.image:
            stranger = subjects.patch_of_photo(rng, library)
        other = library.draw_photo(rng, photo.label).image
        surroundings = other if rng.random() < 0.65 and other is not photo.image else None
        return _Subject(
            [Sighting(photo.image, photo.box, None, surroundings)] * VIEWS, stranger, 1.0
        )
    if kind < 0.71:
        patch, stranger = (subjects.patch_of_photo(rng, library) for _ in range(2))
        return _Subject([patch] * VIEWS, stranger, 0.6)
    # In a photo, the surroundings give an object away. These move across theirs, as real ones do.
    draw = subjects.cutout_on_backdrop if kind < 0.96 else subjects.object_on_backdrop
    first, later, stranger = (draw(rng, library) for _ in range(3))
    later = first if rng.random() < 0.7 else later
    size = first.box[2:] * (later.box[2:].prod() / first.box[2:].prod()) ** 0.5
    places = later.box[:2] + rng.normal(0, rng.uniform(0.2, 1.0), (VIEWS - 1, 2)) * size.mean()
    moved = [Sighting(later.image, np.concatenate([at, size]), first.sprite) for at in places]
    return _Subject([first, *moved], stranger, 1.2)


def _boxed_otherwise(rng: Generator, views: list[Sighting]) -> list[Sighting]:
    """People box the same object tightly, loosely or in part, and expect that to be kept to."""
    growth, shift = np.exp(rng.normal(0, 0.14, 2)), rng.normal(0, 0.05, 2)
    return [
        replace(
            view, box=view.box + np.tile(view.box[2:], 2) * (*shift + (1 - growth) / 2, *growth - 1)
        )
        for view in views
    ]


def _beside(rng: Generator, box: Array, nearest: float, farthest: float) -> Array:
    angle = rng.uniform(0, 2 * np.pi)
    return box[:2] + rng.uniform(nearest, farthest) * box[2:] * (np.cos(angle), np.sin(angle))


def _with_any_edge(rng: Generator, sprite: Image) -> Image:
    """Walls, signs and lorries have straight, sharp edges, which make them look like objects."""
    if rng.random() < 0.5:
        sprite[..., 3] = 255
    return sprite


def _cover(rng: Generator, library: Library, crop: Image, box: Array) -> None:
    """Hide the object wholly, under what lies beside it or under other scenery."""
    beside = np.concatenate([_beside(rng, box, 1.6, 1.9) - box[2:] / 2, box[2:]])
    scenery = (
        Sighting(crop, beside) if rng.random() < 0.5 else subjects.patch_of_photo(rng, library)
    )
    sprite = _with_any_edge(rng, scenery.as_sprite())
    effects.paste(crop, sprite, box[:2], box[2:] * rng.uniform(1.3, 2.0, 2))


def _obstruct(rng: Generator, library: Library, crop: Image, box: Array) -> None:
    size = box[2:] * rng.uniform(0.4, 1.3, 2)
    effects.paste(crop, subjects.draw_obstacle(rng, library), _beside(rng, box, 0.3, 0.8), size)


def draw_group(rng: Generator, library: Library) -> tuple[Image, Array, Array]:
    """Crops (VIEWS, px, px, 3), boxes in window sides (VIEWS, 4), and whether each shows it."""
    views, stranger, warping = _draw_subject(rng, library)
    if views[0].sprite is None and rng.random() < 0.45:
        views = _boxed_otherwise(rng, views)
    lookalikes = [
        stranger.as_sprite(),
        effects.recolour_sprite(rng, views[0].as_sprite()),
        library.draw_cutout(rng),
    ]
    distractors = [sprite for sprite in lookalikes if rng.random() < 0.33]
    scene_palette = effects.palette(rng)
    distance_scale = rng.uniform(0.15, 0.55) if rng.random() < 0.25 else 1.0
    morphing = rng.uniform(0.04, 0.13) if rng.random() < 0.4 else 0.0
    # Only a sprite's box stays exact, however far it turns.
    tumbling_share = 0.14 if views[0].sprite is None else 0.35
    tumbling = rng.uniform(2, 8) / warping**0.5 if rng.random() < tumbling_share else 1.0
    pose = effects.linear_map(rng, 0.08, 0.15) * (rng.choice((-1, 1)), 1)
    crops, boxes, shown = [], [], []
    for index, view in enumerate(views):
        hard = index == VIEWS - 1
        gone = hard and rng.random() < 0.62
        if elsewhere := gone and rng.random() < 0.42:
            view = stranger
        if morphing:
            view = view.morphed(rng, morphing)
        change = warping * (1.4 if index == 0 else 0.8)
        linear = effects.linear_map(rng, 0.12 * change * tumbling, 0.16 * change) @ pose
        if index == 0 and rng.random() < 0.25 * warping:
            linear[0] *= -1
        shift, size = view.bounds(linear)
        wide = rng.random() < (0, 0, 0.15, 0.35)[index]
        expected = Box(0, 0, *size * np.exp(rng.normal(0, 0.12, 2)))
        zoom = CROP_PX * USUAL_SIZE * 4 / np.array(even_window(expected)[2:])
        zoom *= np.exp(rng.normal(-0.42 * wide, 0.18 if hard else 0.12))
        offset = (
            rng.uniform(-0.38, 0.38, 2)
            if rng.random() < (0.65 if hard else 0.4)
            else rng.normal(0, 0.06, 2)
        )
        removed = gone and not elsewhere
        covered = removed and view.sprite is None and rng.random() < 0.75
        if removed and view.sprite is not None:
            view = replace(view, sprite=None)
        elif removed and not covered:
            offset[rng.integers(2)] = rng.choice((-1, 1)) * rng.uniform(0.74, 1.0)
        box = np.concatenate([(offset + 0.5) * CROP_PX, size * zoom])
        linear, middle_px = linear * zoom[:, None], box[:2] - shift * zoom
        crop = view.render(linear, middle_px, CROP_PX)

        for sprite in distractors:
            if rng.random() < 0.8:
                place = rng.uniform(10, CROP_PX - 10, 2) if gone else _beside(rng, box, 0.55, 1.8)
                effects.paste(crop, sprite, place, box[2:] * rng.uniform(0.85, 1.35, 2))
        if view.sprite is not None and rng.random() < 0.5:
            view.paste_sprite(crop, linear, middle_px)  # the distractors pass behind it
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
