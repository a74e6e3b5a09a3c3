"""The graph's structure: every way to cut a grid into rectangles, and the ways that are kept."""

from collections import deque
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]


class Region(NamedTuple):
    """A rectangle of the grid's cells."""

    top: int
    left: int
    rows: int
    columns: int

    def cuts(self) -> list[tuple["Region", "Region"]]:
        top, left, rows, columns = self
        across = [
            (Region(top, left, n, columns), Region(top + n, left, rows - n, columns))
            for n in range(1, rows)
        ]
        down = [
            (Region(top, left, rows, n), Region(top, left + n, rows, columns - n))
            for n in range(1, columns)
        ]
        return across + down


@dataclass(frozen=True, eq=False)
class Graph:
    """Each region has an Or-node, which chooses between the region's terminal and its And-nodes.

    Regions are named by their index, largest first, so 0 is the whole object and a node's children
    always come after it.
    """

    regions: tuple[Region, ...]
    terminals: tuple[int, ...]
    and_nodes: dict[int, tuple[tuple[int, int], ...]]  # for each Or-node in the graph, in order

    @cached_property
    def coverage(self) -> NDArray[np.float32]:
        """1 where a region holds a cell of the grid: regions, cells."""
        mask = np.zeros((len(self.regions), *self.regions[0][2:]), np.float32)
        for index, (top, left, rows, columns) in enumerate(self.regions):
            mask[index, top : top + rows, left : left + columns] = 1
        return mask.reshape(len(mask), -1)

    @cached_property
    def area_shares(self) -> NDArray[np.float32]:
        return np.asarray(self.coverage.mean(1))

    def pruned(self, terminal_is_on: Flags) -> "Graph":
        """An And-node needs all of its children, and an Or-node any one."""
        is_on = terminal_is_on.copy()
        whole_cuts = {}
        for index, cuts in reversed(self.and_nodes.items()):
            whole_cuts[index] = tuple(cut for cut in cuts if is_on[cut[0]] and is_on[cut[1]])
            is_on[index] |= bool(whole_cuts[index])
        reached, kept = {0}, {}
        for index in self.and_nodes:
            if index in reached:
                kept[index] = whole_cuts[index]
                reached.update(*kept[index])
        return Graph(self.regions, tuple(i for i in kept if terminal_is_on[i]), kept)


@cache
def full_graph(rows: int, columns: int) -> Graph:
    found: set[Region] = set()
    waiting = deque([Region(0, 0, rows, columns)])
    while waiting:
        if (region := waiting.popleft()) not in found:
            found.add(region)
            waiting.extend(half for cut in region.cuts() for half in cut)
    regions = tuple(sorted(found, key=lambda r: (-r.rows * r.columns, r)))
    and_nodes = {
        index: tuple((regions.index(one), regions.index(other)) for one, other in region.cuts())
        for index, region in enumerate(regions)
    }
    return Graph(regions, tuple(and_nodes), and_nodes)
