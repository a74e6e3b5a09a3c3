"""A fixed rule in place of the actor and the policy, for the learned ones to beat."""

import cv2
import numpy as np

from edge_tracker import Action, Box, Frame, sample_bgr
from edge_tracker.agents import Step

_PATCH_PX = 20
_WINDOW_PX = 40


def certain(box: Box, action: Action) -> Step:
    return Step(box, [float(each is action) for each in Action], 1.0)


class CorrelationRule:
    """Cross-correlates with the expert's last box. A weak match calls the expert."""

    def __init__(self, least_match: float) -> None:
        self._least_match = least_match

    def anchor(self, frame: Frame, box: Box) -> None:
        self._patch = sample_bgr(frame, box, (_PATCH_PX, _PATCH_PX), 4)

    def step(
        self, frame: Frame, box: Box, number: int, frames_since_anchor: int, price: float
    ) -> Step:
        window = sample_bgr(frame, box.grown(_WINDOW_PX / _PATCH_PX), (_WINDOW_PX, _WINDOW_PX), 4)
        matches = cv2.matchTemplate(window, self._patch, cv2.TM_CCOEFF_NORMED)
        _, match, _, peak = cv2.minMaxLoc(matches)
        if match < self._least_match:
            return certain(box, Action.REINIT)
        column, row = peak
        right = (column + _vertex(matches[row, column - 1 : column + 2])) / _PATCH_PX - 0.5
        down = (row + _vertex(matches[row - 1 : row + 2, column])) / _PATCH_PX - 0.5
        return certain(box._replace(x=box.x + right * box.w, y=box.y + down * box.h), Action.STOP)


def _vertex(values: np.ndarray) -> float:
    """Where a parabola through three values peaks, from the middle one."""
    if len(values) < 3:
        return 0.0
    before, at, after = values.tolist()
    return float((after - before) / max(2 * (2 * at - before - after), 1e-6))
