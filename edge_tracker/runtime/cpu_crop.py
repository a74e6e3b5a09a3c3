"""Samples a window of a frame with OpenCV. `gpu/crop.cu` computes the same on the GPU."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.errors import InputError
from edge_tracker.geometry import Box
from edge_tracker.runtime.frame import PADDING, Frame, Pixels, PlaneLayout

Size = tuple[int, int]  # width and height

# Bilinear samples any further apart than this skip pixels, which aliases.
WIDEST_TAP_PX = 1.6

_SPLIT_BYTES_PER_SAMPLE = 6
_PADDED = cv2.BORDER_CONSTANT
_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def plane_part(plane: Pixels, layout: PlaneLayout, window: Box) -> tuple[Pixels, int, int]:
    """A view of all that interpolation inside the window reads, with its first column and row."""
    (x, y, w, h), (_, across, down), shape = window, layout, plane.shape
    # Written out, since this runs for every crop and min and max are slow calls.
    left, top = int(x / across) - 1, int(y / down) - 1
    right, bottom = int((x + w) / across) + 2, int((y + h) / down) + 2
    left = 0 if left < 0 else left if left < shape[1] else shape[1] - 1
    top = 0 if top < 0 else top if top < shape[0] else shape[0] - 1
    return plane[top : bottom if bottom > 0 else 1, left : right if right > 0 else 1], left, top


def _taps(step_px: float, most: int) -> int:
    taps = 1
    while taps < most and step_px > WIDEST_TAP_PX * taps:
        taps *= 2
    return taps


def _resampled(
    pixels: Pixels, matrix: NDArray[np.float64], fine: Size, size: Size, padding: float
) -> Pixels:
    crop = cv2.warpAffine(pixels, matrix, fine, None, _WARP, _PADDED, (padding,) * 4)
    # Only halving has a fast path, and there a bilinear sample is a mean.
    while fine != size:
        fine = max(fine[0] // 2, size[0]), max(fine[1] // 2, size[1])
        crop = cv2.resize(crop, fine)
    return crop


def _sample_plane(
    plane: Pixels,
    layout: PlaneLayout,
    window: Box,
    size: Size,
    most_taps: int,
    padding: float,
) -> Pixels:
    # Slicing first matters: OpenCV copies any array that it cannot address, such as a flipped view.
    part, left, top = plane_part(plane, layout, window)
    (x, y, w, h), (values, across, down) = window, layout
    w, h, (width, height) = w / across, h / down, size
    fine = width * _taps(w / width, most_taps), height * _taps(h / height, most_taps)
    step_x, step_y, size = w / fine[0], h / fine[1], (width, height)
    first_x, first_y = x / across - left + (step_x - 1) / 2, y / down - top + (step_y - 1) / 2
    matrix = np.array(((step_x, 0.0, first_x), (0.0, step_y, first_y)))
    # OpenCV warps two channels several times slower than one, so a small part is split first.
    if values == 2 and part.size < _SPLIT_BYTES_PER_SAMPLE * fine[0] * fine[1]:
        channels = (cv2.extractChannel(part, value) for value in (0, 1))
        return cv2.merge([_resampled(one, matrix, fine, size, padding) for one in channels])
    return _resampled(part, matrix, fine, size, padding)


def sample_bgr(frame: Frame, window: Box, size: Size, most_taps: int = 1) -> NDArray[np.uint8]:
    """The window as a new BGR image of `size` (width, height)."""
    if frame.on_gpu:
        raise InputError(
            "this frame is on the GPU: use the tensorrt backend, or pass a numpy array"
        )
    padding, split = frame.padding if frame.is_deep else PADDING, []
    for plane, layout in zip(frame.planes, frame.layout.planes, strict=True):
        crop = _sample_plane(plane, layout, window, size, most_taps, padding)
        if frame.format == "BGR" and not frame.is_deep:
            return np.asarray(crop)
        split.append(cv2.split(crop) if layout.values > 1 else (crop,))
    return frame.to_bgr([split[plane][value] for plane, value in frame.layout.channels])


def crop_into(
    tensor: NDArray[np.float32], frame: Frame, window: Box, most_taps: int, normalised: bool = True
) -> None:
    """Fill a (1, 3, height, width) tensor with the window, in -1..1 if `normalised`."""
    _, _, height, width = tensor.shape
    planar = cv2.transpose(sample_bgr(frame, window, (width, height), most_taps).reshape(-1, 3))
    gain, offset = (1 / 127.5, -1.0) if normalised else (1.0, 0.0)
    # OpenCV's only way to scale and convert in one pass.
    cv2.addWeighted(planar, gain, planar, 0.0, offset, tensor.reshape(3, -1), cv2.CV_32F)
