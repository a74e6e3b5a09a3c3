"""The last frames' candidates, the best path through them, and what that path says to learn."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_tracker.aog import temporal
from edge_tracker.aog.candidates import Candidate
from edge_tracker.aog.examples import Examples
from edge_tracker.geometry import Box

_LINK_IOU = 0.35


class _Moment(NamedTuple):
    candidates: Sequence[Candidate]
    column: temporal.Column
    confident_score: float
    labels: list[bool | None]  # what each candidate was last taught as


class History:
    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        self._moments: deque[_Moment] = deque(maxlen=temporal.FRAMES)

    def extend(
        self,
        candidates: Sequence[Candidate],
        flowed: Sequence[Box | None],
        absent_score: float,
        confident_score: float,
    ) -> int:
        """Add a frame, and return its candidate on the best path, or `temporal.ABSENT`.

        `flowed` is where the flow has taken each of the last frame's candidates.
        """
        follows = np.zeros((len(flowed), len(candidates)), bool)
        for row, box in zip(follows, flowed, strict=True):
            row[:] = [bool(box and box.overlap(c.box) > _LINK_IOU) for c in candidates]
        column = temporal.Column(np.array([c.score - absent_score for c in candidates]), follows)
        self._moments.append(_Moment(candidates, column, confident_score, [None] * len(candidates)))
        path = temporal.best_path([moment.column for moment in self._moments])
        self._relabel(path)
        return path[-1]

    def _relabel(self, path: list[int]) -> None:
        """A doubtful frame is only learned from once the path has led from it to a sure one."""
        is_vouched_for = False
        for moment, chosen in zip(reversed(self._moments), reversed(path), strict=True):
            is_vouched_for = chosen != temporal.ABSENT and (
                is_vouched_for or moment.candidates[chosen].score >= moment.confident_score
            )
            for index, candidate in enumerate(moment.candidates):
                label = index == chosen if is_vouched_for else None
                if label is not moment.labels[index]:
                    moment.labels[index] = label
                    self._examples.label(candidate, candidate.example, label)
