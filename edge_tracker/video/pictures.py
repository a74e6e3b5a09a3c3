"""Whole frames as BGR pictures, for people to look at."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.runtime.frame import Frame

Picture = NDArray[np.uint8]


def size_within(frame: Frame, largest: tuple[int, int] | None) -> tuple[int, int]:
    """The frame's size, shrunk in proportion if it must be."""
    scale = min(1.0, largest[0] / frame.width, largest[1] / frame.height) if largest else 1.0
    return max(1, round(frame.width * scale)), max(1, round(frame.height * scale))


def to_bgr(frame: Frame, size: tuple[int, int] | None = None) -> Picture:
    """A new picture of a host frame. For a whole frame, resizing is twice as fast as sampling."""
    size = size or (frame.width, frame.height)
    if frame.format == "BGR":
        return np.asarray(cv2.resize(frame.planes[0], size))
    channels = [
        cv2.resize(cv2.extractChannel(frame.planes[plane], value), size)
        for plane, value in frame.layout.channels
    ]
    merged = cv2.merge(channels)
    if frame.format == "GRAY16":
        return frame.to_8_bits(merged)
    return np.asarray(cv2.transform(merged, frame.colour_matrix) if frame.layout.is_yuv else merged)
