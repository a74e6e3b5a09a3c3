"""How the camera's motion changes, from thumbnails. They are only compared after a miss.

A target's velocity in the picture already includes the camera's usual motion, so only what the
camera does differently has to be added to a prediction.
"""

from typing import NamedTuple

import numpy as np

from edge_tracker.flow import Still
from edge_tracker.geometry import Box, View

_THUMBNAIL_PX = (64, 48)
_LEAST_APART_S = 0.4
_MOST_APART_S = 1.0

Shift = tuple[float, float]


class _Thumbnail(NamedTuple):
    still: Still
    time_s: float

    def shift_to(self, later: "_Thumbnail", box: Box) -> Shift | None:
        """How far the scene at the box moves."""
        picture = self.still.window
        if later.time_s - self.time_s > _MOST_APART_S or not (
            moved := self.still.flow_to(later.still, picture)
        ):
            return None
        right, down = np.subtract(box.carried(picture, moved).centre, box.centre).tolist()
        return right, down


class CameraMotion:
    def __init__(self, picture: Box) -> None:
        self._picture = picture
        self._thumbnails: list[_Thumbnail] = []
        self._usual_px_s: Shift | None = None

    def note(self, view: View, time_s: float) -> None:
        """The target is in sight."""
        self._usual_px_s = None
        if not self._thumbnails or time_s - self._thumbnails[-1].time_s >= _LEAST_APART_S:
            self._thumbnails = [*self._thumbnails[-1:], self._thumbnail(view, time_s)]

    def surprise(self, view: View, box: Box, time_s: float) -> Shift:
        """How much further than usual the scene at the box has moved since the last thumbnail."""
        before, now = self._thumbnails, self._thumbnail(view, time_s)
        self._thumbnails = [now]
        if not before or (elapsed_s := time_s - before[-1].time_s) <= 0:
            return 0.0, 0.0
        if (
            self._usual_px_s is None
            and len(before) == 2
            and (usual := before[0].shift_to(before[1], box))
        ):
            apart_s = before[1].time_s - before[0].time_s
            self._usual_px_s = usual[0] / apart_s, usual[1] / apart_s
        if not (shift := before[-1].shift_to(now, box)):
            return 0.0, 0.0
        if self._usual_px_s is None:
            self._usual_px_s = shift[0] / elapsed_s, shift[1] / elapsed_s
        right, down = np.subtract(shift, np.multiply(self._usual_px_s, elapsed_s)).tolist()
        return right, down

    def _thumbnail(self, view: View, time_s: float) -> _Thumbnail:
        return _Thumbnail(Still.of(view, self._picture, _THUMBNAIL_PX), time_s)
