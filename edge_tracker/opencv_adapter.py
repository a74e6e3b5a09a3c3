"""The tracker behind the interface of OpenCV's trackers."""

from collections.abc import Iterable
from typing import Any

from edge_tracker.geometry import Box
from edge_tracker.result import Result, State
from edge_tracker.runtime.frame import Frame, Pixels
from edge_tracker.tracker import Tracker

Rectangle = tuple[int, int, int, int]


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

    def update(self, image: Frame | Pixels) -> tuple[bool, Rectangle]:
        """Whether the target is seen, and its box in whole pixels, or else zeros."""
        self.result = result = self._tracker.update(image)
        if result.state is not State.TRACKING or result.box is None:
            return False, (0, 0, 0, 0)
        return True, whole_pixels(result.box)

    def getTrackingScore(self) -> float:
        return self.result.confidence


def whole_pixels(box: Box) -> Rectangle:
    """As OpenCV gives a box: never empty, and still inside the frame, so that it can slice it."""
    x, y, w, h = box
    right, bottom = max(1, round(x + w)), max(1, round(y + h))
    left, top = max(0, min(round(x), right - 1)), max(0, min(round(y), bottom - 1))
    return left, top, right - left, bottom - top
