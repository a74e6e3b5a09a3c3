"""Median flow (Kalal, Mikolajczyk and Matas, 2010): how a box moved between two pictures."""

from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.geometry import Box, View

_GRID = (np.indices((5, 5)).reshape(2, -1).T + 0.5) / 5
_PAIRS = np.triu_indices(len(_GRID), 1)
_lucas_kanade: Any = partial(
    cv2.calcOpticalFlowPyrLK,
    winSize=(9, 9),
    maxLevel=2,
    criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03),
)
_LEAST_POINTS = 6
_WORST_ROUND_TRIP_PX = 1.5


class Still(NamedTuple):
    """A small grey copy of one window of a frame."""

    pixels: NDArray[np.uint8]
    window: Box

    @classmethod
    def of(cls, view: View, window: Box, size: tuple[int, int]) -> "Still":
        return cls(np.asarray(cv2.cvtColor(view(window, size), cv2.COLOR_BGR2GRAY)), window)

    def flow_to(self, later: "Still", box: Box) -> Box | None:
        """Where `box` has gone, in the frame's pixels. None if that cannot be told."""
        own = Box(0, 0, *self.pixels.shape[::-1])
        moved = _median_flow(self.pixels, later.pixels, box.carried(self.window, own))
        return moved and moved.carried(own, later.window)


def _median_flow(before: NDArray[np.uint8], after: NDArray[np.uint8], box: Box) -> Box | None:
    """None if too few points come back to where they started."""
    start = (_GRID * box[2:] + box[:2] - 0.5).astype(np.float32)
    there, went, _ = _lucas_kanade(before, after, start, None)
    back, came, _ = _lucas_kanade(after, before, there, None)
    errors = np.where((went & came)[:, 0], np.hypot(*(back - start).T), np.inf)
    is_good = errors <= min(np.sort(errors)[len(errors) // 2], _WORST_ROUND_TRIP_PX)
    if is_good.sum() < _LEAST_POINTS:
        return None
    one, other = (ends[is_good[_PAIRS[0]] & is_good[_PAIRS[1]]] for ends in _PAIRS)
    spans = [np.hypot(*(points[one] - points[other]).T) for points in (start, there)]
    growth = float(np.median(spans[1] / spans[0]))
    x, y = np.median(there[is_good] - growth * (start[is_good] + 0.5 - box.centre), 0) + 0.5
    return Box.around(float(x), float(y), box.w * growth, box.h * growth)
