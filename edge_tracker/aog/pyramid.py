"""Windows of the feature pyramid. Only the windows that a search asks for are ever computed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_tracker.aog.features import BIN_PX, Floats, features_of
from edge_tracker.aog.layout import SLACK_BINS, Layout
from edge_tracker.geometry import Box, View

BORDER_BINS = SLACK_BINS + 1  # room for parts to move, and the ring that normalises


@dataclass(frozen=True)
class Windows:
    """The features around some boxes, each at the level at which that box fills the template.

    A place is (window, row, column). The box itself is at (reach, reach).
    """

    layout: Layout
    boxes: Sequence[Box]
    reach: int
    features: Floats

    def box_at(self, window: int, row: float, column: float) -> Box:
        x, y, w, h = self.boxes[window]
        rows, columns = self.layout.bins
        return Box(x + (column - self.reach) * w / columns, y + (row - self.reach) * h / rows, w, h)

    def example_at(self, window: int, row: int, column: int) -> Floats:
        """All the features that a parse at this place can read."""
        rows, columns = (bins + 2 * SLACK_BINS for bins in self.layout.bins)
        return self.features[window, row : row + rows, column : column + columns].copy()


def picture_around(view: View, layout: Layout, box: Box, margin_bins: int) -> NDArray[np.uint8]:
    rows, columns = layout.bins
    down, across = rows + 2 * margin_bins, columns + 2 * margin_bins
    window = Box.around(*box.centre, box.w * across / columns, box.h * down / rows)
    return view(window, (across * BIN_PX, down * BIN_PX))


def windows_around(view: View, layout: Layout, boxes: Sequence[Box], reach: int) -> Windows:
    """`reach` is how many bins the object may be from each box."""
    pictures = [picture_around(view, layout, box, reach + BORDER_BINS) for box in boxes]
    return Windows(layout, boxes, reach, features_of(np.stack(pictures)))
