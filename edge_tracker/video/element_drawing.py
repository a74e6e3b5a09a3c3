"""Draws outlines on a frame in its own pixel format."""

from collections.abc import Iterable

import numpy as np

from edge_tracker.runtime.frame import Frame
from edge_tracker.video.overlay import Colour, Outline

_ROWS_FOR_EACH_PIXEL_OF_LINE = 360
_THINNEST_PX = 2  # a thinner line has no chroma of its own


def draw_outlines(frame: Frame, outlines: Iterable[Outline]) -> None:
    thickness_px = max(_THINNEST_PX, round(frame.height / _ROWS_FOR_EACH_PIXEL_OF_LINE))
    for box, colour_bgr, is_part in outlines:
        x, y, w, h = box.clipped(frame.width, frame.height)
        if min(w, h) <= 0:
            continue
        line_px = _THINNEST_PX if is_part else thickness_px
        for (plane, value), level in _levels(frame, colour_bgr).items():
            _, across, down = frame.layout.planes[plane]
            rows, top, bottom = _spans(y, h, line_px, down)
            columns, left, right = _spans(x, w, line_px, across)
            samples = frame.planes[plane][..., value]
            samples[top, columns] = samples[bottom, columns] = level
            samples[rows, left] = samples[rows, right] = level


def _spans(start_px: float, length_px: float, line_px: int, sample_px: int) -> list[slice]:
    """The samples that a side touches, and those that the line at each of its ends does."""
    low, high = round(start_px), round(start_px + length_px)
    ends = (low, high), (low, min(low + line_px, high)), (max(high - line_px, low), high)
    return [slice(first // sample_px, -(-last // sample_px)) for first, last in ends]


def _levels(frame: Frame, colour_bgr: Colour) -> dict[tuple[int, int], int]:
    """By the plane and value that hold each channel."""
    channels = frame.layout.channels
    if len(set(channels)) == 1:
        # A thermal frame fills little of its range: pure white would blind a later gain control.
        return {channels[0]: frame.planes[0].max() if frame.is_deep else 255}
    mix, offset = frame.colour_matrix[:, :3], frame.colour_matrix[:, 3]
    levels = np.linalg.solve(mix, np.subtract(colour_bgr, offset)).round().clip(0, 255)
    return dict(zip(channels, map(int, levels), strict=True))
