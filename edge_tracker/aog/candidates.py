"""From maps of scores to a few boxes that do not overlap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_tracker.aog.features import Floats
from edge_tracker.aog.pyramid import Windows
from edge_tracker.geometry import Box

OTHER_OBJECT_IOU = 0.3


@dataclass(frozen=True, eq=False)
class Candidate:
    box: Box
    score: float  # 1 for what the graph was taught is the object, 0 for its hardest negatives
    example: Floats


def score_of(margin: float) -> float:
    return (float(margin) + 1) / 2


def candidate_at(windows: Windows, place: Sequence[int], margin: float = -1.0) -> Candidate:
    return Candidate(windows.box_at(*place), score_of(margin), windows.example_at(*place))


def distinct(candidates: Iterable[Candidate], most: int) -> list[Candidate]:
    """The best first."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda c: -c.score):
        if all(candidate.box.overlap(other.box) < OTHER_OBJECT_IOU for other in kept):
            kept.append(candidate)
    return kept[:most]


def peaks(windows: Windows, margins: Floats, most: int) -> list[Candidate]:
    """`margins` has a value for each place, and is used up."""
    found: list[Candidate] = []
    down, across = (bins // 2 for bins in windows.layout.bins)
    for _ in range(most + len(margins) - 1):  # windows can overlap, and find the same thing
        place = window, row, column = tuple(
            map(int, np.unravel_index(margins.argmax(), margins.shape))
        )
        if margins[place] == -np.inf:
            break
        found.append(candidate_at(windows, place, margins[place]))
        top, left = max(row - down, 0), max(column - across, 0)
        margins[window, top : row + down + 1, left : column + across + 1] = -np.inf
    return distinct(found, most)
