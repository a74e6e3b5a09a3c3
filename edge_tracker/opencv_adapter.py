"""The tracker behind the interface of OpenCV's trackers."""

import math
from collections.abc import Iterable
from typing import Any

from edge_tracker.result import Result, State
from edge_tracker.runtime.frame import Frame, Pixels
from edge_tracker.tracker import Tracker


class OpenCVTracker:
    """Takes the place of `cv2.TrackerCSRT_create()` and its like. The arguments are `Tracker`'s.

    Attributes:
        result: the latest frame's, with what OpenCV's interface has no room for.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._tracker = Tracker(*arguments, **options)
        self.result = Result(State.LOST, None, 0.0)

    def init(self, image: Frame | Pixels, boundingBox: Iterable[float]) -> bool:
        """Call it at any time. It returns True, which scripts for OpenCV's legacy API check."""
        self.result = self._tracker.init(image, boundingBox)
        return True

    def update(self, image: Frame | Pixels) -> tuple[bool, tuple[int, int, int, int]]:
        """Whether the target is seen, and its box in whole pixels, or else zeros."""
        self.result = result = self._tracker.update(image)
        if result.state is not State.TRACKING or result.box is None:
            return False, (0, 0, 0, 0)
        (x, w), (y, h) = (_whole_pixels(*result.box[axis::2]) for axis in (0, 1))
        return True, (x, y, w, h)

    def getTrackingScore(self) -> float:
        return self.result.confidence


def _whole_pixels(start: float, length: float) -> tuple[int, int]:
    """Never empty, and still inside the frame, so that it can slice the image."""
    first, end = round(start), round(start + length)
    return (first, end - first) if end > first else (math.floor(start), 1)
