"""The overlap of a box with a rotated rectangle, as VOT labels its targets."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.geometry import Box

Corners = NDArray[np.float64]  # its last two axes are four corners, and each one's x and y

_GRID_PX = 1 / 256


def corners_of(box: Iterable[float]) -> Corners:
    x, y, w, h = box
    return np.array([(x, y), (x + w, y), (x + w, y + h), (x, y + h)], float)


def _snapped(corners: Corners) -> NDArray[np.float32]:
    """OpenCV can lose half of an intersection whose edges are a float32 rounding error apart."""
    return (np.round(corners / _GRID_PX) * _GRID_PX).astype(np.float32)


def _area_within(polygon: Corners, box: Box) -> float:
    # The hull puts the corners in order, whichever way round the file lists them.
    hull = cv2.convexHull(_snapped(polygon))
    return float(cv2.intersectConvexConvex(hull, _snapped(corners_of(box)))[0])


def polygon_overlap(box: Box, polygon: Corners, width: int, height: int) -> float:
    """IoU of the parts that are inside the frame."""
    box = box.clipped(width, height)
    if not (box.w > 0 and box.h > 0):
        return 0.0
    shared = _area_within(polygon, box)
    union = box.w * box.h + _area_within(polygon, Box(0, 0, width, height)) - shared
    return min(shared / union, 1.0)
