"""Draws a result on a picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.result import Result, State

_COLOURS_BGR = {
    State.TRACKING: (80, 230, 60),
    State.COASTING: (0, 190, 255),
    State.LOST: (70, 70, 255),
}


def draw_result(picture: NDArray[np.uint8], result: Result) -> None:
    colour = _COLOURS_BGR[result.state]
    scale = max(0.4, len(picture) / 1000)
    thickness = max(1, round(scale * 2.5))
    caption = f"{result.state} {result.confidence:.2f}" if result.box else str(result.state)
    if result.box:
        x, y, w, h = result.box
        cv2.rectangle(
            picture, (round(x), round(y)), (round(x + w), round(y + h)), colour, thickness
        )
    # The caption stays in a corner, where it cannot hide a small target.
    font, margin = cv2.FONT_HERSHEY_SIMPLEX, round(12 * scale)
    (width, height), _ = cv2.getTextSize(caption, font, scale, thickness)
    cv2.rectangle(picture, (0, 0), (width + 2 * margin, height + 2 * margin), (30, 30, 30), -1)
    cv2.putText(
        picture, caption, (margin, height + margin), font, scale, colour, thickness, cv2.LINE_AA
    )
