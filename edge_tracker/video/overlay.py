"""Draws results on a picture."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.geometry import Box
from edge_tracker.result import Result, State

Colour = tuple[int, int, int]

_COLOURS_BGR = {
    State.TRACKING: (80, 230, 60),
    State.COASTING: (0, 190, 255),
    State.LOST: (70, 70, 255),
}
_PART_BGR = (255, 210, 90)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class Outline(NamedTuple):
    box: Box
    colour_bgr: Colour
    is_part: bool  # drawn thinner


def outlines(results: Mapping[int, Result]) -> Iterator[Outline]:
    """In drawing order: each target's box goes over its parts."""
    for result in results.values():
        yield from (Outline(part, _PART_BGR, True) for part in result.parts)
        if result.box:
            yield Outline(result.box, _COLOURS_BGR[result.state], False)


def draw_results(
    picture: NDArray[np.uint8], results: Mapping[int, Result], scale: float = 1.0
) -> None:
    """`scale` is the picture's size over the tracked frame's."""
    text_scale = max(0.4, len(picture) / 1000)
    thickness, margin = max(1, round(text_scale * 2.5)), round(12 * text_scale)
    line_px = max(2, thickness)  # 4:2:0 video takes the colour out of a thinner line
    for (x, y, w, h), colour, is_part in outlines(results):
        corners = [(round(a * scale), round(b * scale)) for a, b in ((x, y), (x + w, y + h))]
        cv2.rectangle(picture, corners[0], corners[1], colour, 1 if is_part else line_px)

    def write(text: str, left: int, baseline: int, colour: Colour) -> None:
        cv2.putText(
            picture, text, (left, baseline), _FONT, text_scale, colour, thickness, cv2.LINE_AA
        )

    # Captions stay in a corner, where they cannot hide a small target.
    top = 0
    for id, result in results.items():
        colour = _COLOURS_BGR[result.state]
        caption = f"{result.state} {result.confidence:.2f}" if result.box else str(result.state)
        if len(results) > 1:
            caption = f"{id} {caption}"
            if result.box:
                x, y = round(result.box.x * scale), round(result.box.y * scale)
                write(str(id), x, y - margin // 2, colour)
        (width, height), _ = cv2.getTextSize(caption, _FONT, text_scale, thickness)
        bottom = top + height + 2 * margin
        cv2.rectangle(picture, (0, top), (width + 2 * margin, bottom), (30, 30, 30), -1)
        write(caption, margin, bottom - margin, colour)
        top = bottom
