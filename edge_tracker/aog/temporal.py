"""The temporal DP: the best path through the candidates of the last frames."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_tracker.aog.graph import Flags

FRAMES = 20
ABSENT = -1
# Motion that the flow does not confirm is forbidden. The way round is a frame of absence, and this.
RETURN_COST = 0.15


class Column(NamedTuple):
    """One frame."""

    gains: NDArray[np.float64]  # each candidate's score, less what an absence scores
    follows: Flags  # last frame's candidates, this frame's: whether the flow links them


def best_path(columns: Sequence[Column]) -> list[int]:
    """A candidate's index, or ABSENT, for each frame."""
    totals = np.append(columns[0].gains, 0.0)
    came_from = []
    for gains, follows in columns[1:]:
        costs = np.zeros((len(totals), len(gains) + 1))
        costs[:-1, :-1] = np.where(follows, 0, np.inf)
        costs[-1, :-1] = RETURN_COST
        ways = totals[:, None] - costs
        came_from.append(ways.argmax(0))
        totals = ways.max(0) + np.append(gains, 0.0)
    path = [int(totals.argmax())]
    for origins in reversed(came_from):
        path.append(int(origins[path[-1]]))
    return [
        index if index < len(column.gains) else ABSENT
        for index, column in zip(reversed(path), columns, strict=True)
    ]
