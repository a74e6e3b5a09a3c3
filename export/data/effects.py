"""What cameras and scenes do to a picture: warps, blur, colour, and things in the way."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_tracker.runtime.frame import PADDING

Image = NDArray[Any]  # of uint8, which OpenCV's own annotations do not promise
Array = NDArray[Any]

MORPH_MARGIN = 0.2


def linear_map(rng: Generator, rotation_rad: float, stretch: float) -> Array:
    """A random rotation, stretch and shear of the given standard deviations."""
    angle, log_aspect, shear = rng.normal(size=3) * (rotation_rad, stretch, stretch)
    cos, sin, aspect = np.cos(angle), np.sin(angle), np.exp(log_aspect / 2)
    return np.array([[cos, -sin], [sin, cos]]) @ np.array([[aspect, shear / 2], [0, 1 / aspect]])


def mapped_size(size: Array, linear: Array) -> Array:
    """The bounds of a mapped object, taken to be rounder than its box."""
    return 0.7 * np.sqrt(linear**2 @ size**2) + 0.3 * np.abs(linear) @ size


def warp(image: Image, source: Array, linear: Array, destination: Array, side_px: int) -> Image:
    """Map the point `source` to `destination`, and its surroundings by `linear`."""
    # Shrinking by more than this aliases, so sample finer and average.
    fineness = 2 if abs(linear[0, 0] * linear[1, 1] - linear[0, 1] * linear[1, 0]) < 0.4 else 1
    linear = linear * fineness
    matrix = np.column_stack([linear, destination * fineness - 0.5 - linear @ (source - 0.5)])
    size = (side_px * fineness,) * 2
    crop = cv2.warpAffine(image, matrix, size, borderValue=(PADDING, PADDING, PADDING, 0))
    return crop if fineness == 1 else cv2.resize(crop, (side_px,) * 2, interpolation=cv2.INTER_AREA)


def surround(crop: Image, outline: Array, surroundings: Image, shift_px: Array) -> Image:
    """Replace what lies outside a convex outline with another picture."""
    matrix = np.column_stack([np.eye(2), shift_px - np.array(surroundings.shape[1::-1]) / 2])
    outside = cv2.warpAffine(surroundings, matrix, crop.shape[:2], borderMode=cv2.BORDER_REFLECT)
    inside = cv2.fillConvexPoly(np.zeros(crop.shape[:2], np.uint8), outline.astype(np.int32), (1,))
    return cv2.copyTo(crop, inside, outside)


def _bent(rng: Generator, image: Image, knots: int, strength_px: Array) -> tuple[Image, Array]:
    """The image, and how far away each of its pixels comes from."""
    shifts = (rng.normal(size=(knots, knots, 2)) * strength_px).astype(np.float32)
    field = cv2.resize(shifts, image.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    relative = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, field, None, relative, borderMode=cv2.BORDER_REPLICATE), field


def morph(rng: Generator, sprite: Image, strength: float) -> Image:
    """As wings and limbs move. The sprite gains a margin of MORPH_MARGIN on each side."""
    size = np.array(sprite.shape[1::-1])
    across, down = (size * MORPH_MARGIN).round().astype(int)
    roomy = cv2.copyMakeBorder(sprite, down, down, across, across, cv2.BORDER_CONSTANT)
    return _bent(rng, roomy, 4, size * strength)[0]


def bend(rng: Generator, crop: Image, box: Array, strength_px: float) -> tuple[Image, Array]:
    """Deform smoothly, as a body or a new viewpoint does. `box` is centre and size in pixels."""
    side, (bent, field) = len(crop), _bent(rng, crop, 8, np.array(strength_px))
    low, high = box[:2] - box[2:] / 2, box[:2] + box[2:] / 2
    x0, y0, x, y, x1, y1 = np.clip([*low, *box[:2], *high], 0, side - 1).astype(int)
    low = low - (field[y, x0, 0], field[y0, x, 1])
    high = high - (field[y, x1, 0], field[y1, x, 1])
    return bent, np.concatenate([(low + high) / 2, np.maximum(high - low, box[2:] * 0.6)])


def paste(crop: Image, sprite: Image, centre: Array, size: Array) -> None:
    """Blend a BGRA sprite into the crop."""
    width, height = np.maximum(size.round(), 2).astype(int)
    left, top = (centre - (width / 2, height / 2)).round().astype(int)
    x0, y0 = max(left, 0), max(top, 0)
    x1, y1 = min(left + width, crop.shape[1]), min(top + height, crop.shape[0])
    if x0 >= x1 or y0 >= y1:
        return
    if sprite.shape[0] > 2 * height:
        sprite = cv2.pyrDown(sprite)
    part = cv2.resize(sprite, (width, height))[y0 - top : y1 - top, x0 - left : x1 - left]
    alpha = part[..., 3].astype(np.float32) / 255
    behind = crop[y0:y1, x0:x1]
    behind[:] = cv2.blendLinear(cv2.cvtColor(part, cv2.COLOR_BGRA2BGR), behind, alpha, 1 - alpha)


def _soft_mask(side_px: int) -> Image:
    axis = np.linspace(-1, 1, side_px) ** 4
    return (np.clip((1 - (axis + axis[:, None]) ** 0.25) * 5, 0, 1) * 255).astype(np.uint8)


_SOFT_MASK = _soft_mask(48)


def soft_sprite(image: Image, box: Array) -> Image:
    """What is in an x, y, w, h box and just around it, fading out at the edge."""
    side = len(_SOFT_MASK)
    linear = np.diag(side / 1.2 / np.maximum(box[2:], 1))
    patch = warp(image, box[:2] + box[2:] / 2, linear, np.full(2, side / 2), side)
    return np.dstack([patch, _SOFT_MASK])


def recolour_sprite(rng: Generator, sprite: Image) -> Image:
    """The same shape in other colours: a lookalike."""
    colours = sprite[..., rng.permutation(3)] * rng.uniform(0.6, 1.4, 3) + rng.normal(0, 20)
    return np.dstack([colours.clip(0, 255).astype(np.uint8), sprite[..., 3]])


def palette(rng: Generator) -> Array:
    """A colour matrix for a whole scene: as filmed, swapped channels, grey, or thermal-like."""
    choice = rng.random()
    mix = np.eye(3)[rng.permutation(3)] if choice < 0.25 else np.eye(3)
    if choice > 0.87:
        mix = np.tile(rng.dirichlet((3, 3, 3)), (3, 1))
    contrast = rng.uniform(0.5, 1.2) * (-1 if choice > 0.97 else 1)
    return np.column_stack([mix * contrast, np.full(3, 128 * (1 - contrast) + rng.normal(0, 15))])


def relight(rng: Generator, crop: Image, scene_palette: Array, strength: float) -> Image:
    gains = np.exp(rng.normal(0, strength) + rng.normal(0, strength / 5, (3, 1)))
    matrix = scene_palette * gains
    matrix[:, 3] += rng.normal(0, 50 * strength)
    return cv2.transform(crop, matrix)


def motion_blur(rng: Generator, crop: Image, length_px: float) -> Image:
    radius = int(length_px / 2) + 1
    angle = rng.uniform(0, np.pi)
    dx, dy = round(radius * np.cos(angle)), round(radius * np.sin(angle))
    streak = np.zeros((2 * radius + 1,) * 2, np.float32)
    cv2.line(streak, (radius - dx, radius - dy), (radius + dx, radius + dy), (1.0,))
    return cv2.filter2D(crop, -1, streak / streak.sum())


def from_afar(rng: Generator, crop: Image, scale: float) -> Image:
    """As a camera with `scale` times the pixels would have recorded it."""
    side = len(crop)
    small = cv2.resize(cv2.blur(crop, (3, 3)), (round(side * scale),) * 2)
    _, packed = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 96))))
    return cv2.resize(np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR)), (side, side))
