"""How a box is divided into the graph's cells and the features' bins."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edge_tracker.aog.features import Floats
from edge_tracker.aog.graph import Graph, full_graph
from edge_tracker.geometry import Box

SLACK_BINS = 1  # the furthest that any part may move

_SLACK_PER_SIDE = 0.14
_LONG_ASPECT = 1.7
_THIN_ASPECT = 5.0


def unshifted(examples: Floats) -> Floats:
    """Without the bins that only a part that has moved can read."""
    return examples[..., SLACK_BINS:-SLACK_BINS, SLACK_BINS:-SLACK_BINS, :]


@dataclass(frozen=True)
class Layout:
    """Sizes are (down, across). A box is stretched to fill the bins exactly."""

    grid: tuple[int, int]
    cell_bins: tuple[int, int]

    @classmethod
    def for_box(cls, box: Box, bins_per_cell: int) -> "Layout":
        aspect = max(box.w / box.h, box.h / box.w)
        if aspect < _LONG_ASPECT:
            return cls((3, 3), (bins_per_cell, bins_per_cell))
        long = 3, bins_per_cell + 1
        short = (2, bins_per_cell) if aspect < _THIN_ASPECT else (1, bins_per_cell + 1)
        down, across = (long, short) if box.h > box.w else (short, long)
        return cls((down[0], across[0]), (down[1], across[1]))

    @cached_property
    def bins(self) -> tuple[int, int]:
        return self.grid[0] * self.cell_bins[0], self.grid[1] * self.cell_bins[1]

    @cached_property
    def full_graph(self) -> Graph:
        return full_graph(*self.grid)

    @cached_property
    def region_bins(self) -> NDArray[np.intp]:
        """Each region's top, left, rows and columns, in bins."""
        return np.asarray(np.array(self.full_graph.regions) * np.tile(self.cell_bins, 2))

    @cached_property
    def slack(self) -> NDArray[np.intp]:
        """How many bins each region may move down and across. The whole object is the anchor."""
        slack = np.minimum((self.region_bins[:, 2:] * _SLACK_PER_SIDE).round(), SLACK_BINS)
        slack[0] = 0
        return np.asarray(slack, np.intp)
