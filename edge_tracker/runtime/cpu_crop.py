"""Samples a window of a frame with OpenCV. `gpu/crop.cu` computes the same on the GPU."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.errors import InputError
from edge_tracker.geometry import Box
from edge_tracker.runtime.frame import PADDING, Frame, Pixels, PlaneLayout

# Bilinear samples any further apart than this skip pixels, which aliases.
WIDEST_TAP_PX = 1.6

_SPLIT_BYTES_PER_SAMPLE = 32
_BORDER = (PADDING,) * 4
_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def plane_part(plane: Pixels, layout: PlaneLayout, window: Box) -> tuple[Pixels, int, int]:
    """A view of all that interpolation inside the window reads, with its first column and row."""
    rows, columns = plane.shape[:2]
    left = min(max(math.floor(window.x / layout.across) - 1, 0), columns - 1)
    top = min(max(math.floor(window.y / layout.down) - 1, 0), rows - 1)
    right = max(math.ceil((window.x + window.w) / layout.across) + 1, left + 1)
    bottom = max(math.ceil((window.y + window.h) / layout.down) + 1, top + 1)
    return plane[top:bottom, left:right], left, top


def _sample_plane(
    plane: Pixels, layout: PlaneLayout, window: Box, size: tuple[int, int], most_taps: int
) -> Pixels:
    # Slicing first matters: OpenCV copies any array that it cannot address, such as a flipped view.
    part, left, top = plane_part(plane, layout, window)
    step_x, step_y = window.w / layout.across / size[0], window.h / layout.down / size[1]
    taps = 1
    while taps < most_taps and max(step_x, step_y) > WIDEST_TAP_PX:
        taps, step_x, step_y = taps * 2, step_x / 2, step_y / 2
    first_x = window.x / layout.across - left + (step_x - 1) / 2
    first_y = window.y / layout.down - top + (step_y - 1) / 2
    matrix = np.array(((step_x, 0, first_x), (0, step_y, first_y)))

    def resample(pixels: Pixels) -> Pixels:
        fine_size = size[0] * taps, size[1] * taps
        crop = cv2.warpAffine(pixels, matrix, fine_size, flags=_WARP, borderValue=_BORDER)
        while len(crop) > size[1]:
            crop = cv2.resize(crop, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return crop

    # OpenCV warps two channels several times slower than one, so a small part is split first.
    if layout.values == 2 and part.size < _SPLIT_BYTES_PER_SAMPLE * size[0] * size[1] * taps**2:
        return cv2.merge(list(map(resample, cv2.split(part))))
    return resample(part)


def sample_bgr(
    frame: Frame, window: Box, size: tuple[int, int], most_taps: int = 1
) -> NDArray[np.uint8]:
    """The window as a new BGR image of `size` (width, height)."""
    if frame.on_gpu:
        raise InputError(
            "this frame is on the GPU: use the tensorrt backend, or pass a numpy array"
        )
    crops = [
        _sample_plane(plane, layout, window, size, most_taps)
        for plane, layout in zip(frame.planes, frame.layout.planes, strict=True)
    ]
    if frame.format == "BGR":
        return np.asarray(crops[0])
    split = [cv2.split(crop) for crop in crops]
    merged = cv2.merge([split[plane][value] for plane, value in frame.layout.channels])
    return np.asarray(cv2.transform(merged, frame.colour_matrix) if frame.layout.is_yuv else merged)


def crop_into(
    tensor: NDArray[np.float32], frame: Frame, window: Box, most_taps: int, normalised: bool = True
) -> None:
    """Fill a (1, 3, height, width) tensor with the window, in -1..1 if `normalised`."""
    bgr = sample_bgr(frame, window, (tensor.shape[3], tensor.shape[2]), most_taps)
    tensor[0] = bgr.transpose(2, 0, 1)
    if normalised:
        tensor *= 1 / 127.5
        tensor -= 1
