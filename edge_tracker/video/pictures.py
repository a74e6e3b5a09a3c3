"""Whole frames as BGR pictures, for people to look at."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.runtime.frame import Frame, Pixels

Picture = NDArray[np.uint8]

_BAND_ROWS = 64  # converted at a time, so that the steps between take no frames of memory


def size_within(frame: Frame, largest: tuple[int, int] | None) -> tuple[int, int]:
    """The frame's size, shrunk in proportion if it must be."""
    scale = min(1.0, largest[0] / frame.width, largest[1] / frame.height) if largest else 1.0
    return max(1, round(frame.width * scale)), max(1, round(frame.height * scale))


def _fitted(pixels: Picture, size: tuple[int, int]) -> Picture:
    return pixels if pixels.shape[1::-1] == size else np.asarray(cv2.resize(pixels, size))


def to_bgr(frame: Frame, size: tuple[int, int] | None = None) -> Picture:
    """A new picture of a host frame. For a whole frame, resizing is twice as fast as sampling."""
    size = size or (frame.width, frame.height)
    if frame.format == "BGR" and not frame.is_deep:
        return np.asarray(cv2.resize(frame.planes[0], size))
    planes = [
        cv2.split(plane) if layout.values > 1 else (plane,)
        for plane, layout in zip(frame.planes, frame.layout.planes, strict=True)
    ]
    channels = [_fitted(planes[plane][value], size) for plane, value in frame.layout.channels]
    picture = np.empty((size[1], size[0], 3), np.uint8)
    for top in range(0, len(picture), _BAND_ROWS):
        band = slice(top, top + _BAND_ROWS)
        picture[band] = frame.to_bgr([channel[band] for channel in channels])
    return picture


def to_i420(picture: Picture, size: tuple[int, int]) -> Picture:
    """For an encoder, whose colour planes need even sides: an odd one repeats its last pixels."""
    fitted: Pixels = _fitted(picture, size)
    if size[0] % 2 or size[1] % 2:
        fitted = cv2.copyMakeBorder(fitted, 0, size[1] % 2, 0, size[0] % 2, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.cvtColor(fitted, cv2.COLOR_BGR2YUV_I420))
