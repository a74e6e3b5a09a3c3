"""One object's And-Or graph: what it finds in a frame, and what it is taught."""

import itertools
import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edge_tracker.aog import parsing
from edge_tracker.aog.candidates import OTHER_OBJECT_IOU, Candidate, candidate_at, peaks, score_of
from edge_tracker.aog.examples import Examples, warped_copies
from edge_tracker.aog.features import HOG_CHANNELS, Floats, features_of
from edge_tracker.aog.layout import Layout, unshifted
from edge_tracker.aog.learning import Learned, finish, fit_whole_object, learn
from edge_tracker.aog.one_thread import one_thread
from edge_tracker.aog.pyramid import BORDER_BINS, Windows, picture_around, windows_around
from edge_tracker.aog.scheduling import scheduled_scores
from edge_tracker.geometry import Box, View
from edge_tracker.sweep import sweep

_WARPED_POSITIVES = 20
_WRONG_SCALES = (0.5, 1.9)
_WRONG_SCALE_REACH_BINS = 3
_MINING_ROUNDS = 2
_MINED_PER_WINDOW = 14
_EASY_NEGATIVE_SCORE = 0.0
_WIDE_SPACING_BOXES = 3.6
_LEVEL_STEP = 1.1
_FIRST_USUAL_SCORE = 0.8
_LEAST_USUAL_SCORE = 0.5
_USUAL_MEMORY_S = 1.5
_SEEN_SHARE = 0.65  # of the usual score: a part that does worse is taken to be hidden
_OWN_STANDARD = 1.3
_PORTRAIT_BIN_PX = 10


class Capacity(NamedTuple):
    bins_per_cell: int
    positives: int
    negatives: int
    first_windows: int  # how many wide windows of the first frame are mined for negatives


def wide_places(box: Box, picture: Box) -> Iterator[Box]:
    """Boxes whose wide windows cover the picture, nearest first."""
    return sweep(box, (_WIDE_SPACING_BOXES * box.w, _WIDE_SPACING_BOXES * box.h), picture)


class PartModel:
    def __init__(self, view: View, box: Box, picture: Box, capacity: Capacity) -> None:
        """Learn the first graph. `picture` is the whole frame."""
        self.layout = layout = Layout.for_box(box, capacity.bins_per_cell)
        self.examples = Examples(capacity.positives, capacity.negatives)
        self.portrait = view(
            box, (layout.bins[1] * _PORTRAIT_BIN_PX, layout.bins[0] * _PORTRAIT_BIN_PX)
        )
        self.usual_score = _FIRST_USUAL_SCORE
        copies = warped_copies(picture_around(view, layout, box, BORDER_BINS), _WARPED_POSITIVES)
        for number, example in enumerate(features_of(copies)):
            self.examples.label(number, example, True)
        with one_thread():
            self._mine_first_frame(view, box, picture, capacity)
            whole = finish(fit_whole_object(layout, self.examples))
            self.learned = finish(learn(whole, None, self.examples))
        self._lesson: Generator[None, None, Learned] | None = None
        self._changes_learned = self.examples.changes

    def _mine_first_frame(self, view: View, box: Box, picture: Box, capacity: Capacity) -> None:
        """Start from a few plain negatives, and add the worst mistakes of each template so far."""
        places = itertools.islice(wide_places(box, picture), capacity.first_windows)
        mines = [
            windows_around(view, self.layout, [box.grown(scale)], _WRONG_SCALE_REACH_BINS)
            for scale in _WRONG_SCALES
        ]
        mines += [self.wide_windows(view, [place]) for place in places]
        for windows in mines[: len(_WRONG_SCALES) + 1]:
            spots = itertools.product(range(0, 2 * windows.reach + 1, windows.reach), repeat=2)
            self.teach_negatives((candidate_at(windows, (0, *at), 0.0) for at in spots), box)
        for _ in range(_MINING_ROUNDS):
            whole = finish(fit_whole_object(self.layout, self.examples))
            found = [
                candidate
                for windows in mines
                for candidate in peaks(
                    windows, parsing.parse(whole, windows.features).scores, _MINED_PER_WINDOW
                )
            ]
            found.sort(key=lambda candidate: -candidate.score)
            self.teach_negatives(found[: capacity.negatives // (_MINING_ROUNDS + 1)], box)

    def wide_windows(self, view: View, boxes: Sequence[Box]) -> Windows:
        """They reach about two boxes each way."""
        return windows_around(view, self.layout, boxes, sum(self.layout.bins))

    def search(
        self, view: View, boxes: Sequence[Box], reach_bins: int, most: int
    ) -> list[Candidate]:
        """The best candidates, from a full parse of every place near the boxes."""
        return peaks(*self._parse_near(view, boxes, reach_bins), most)

    def best_at(self, view: View, boxes: Sequence[Box], reach_bins: int) -> list[Candidate]:
        """The best parse near each box."""
        windows, margins = self._parse_near(view, boxes, reach_bins)
        return [
            candidate_at(windows, (index, *divmod(int(own.argmax()), len(own))), own.max())
            for index, own in enumerate(margins)
        ]

    def _parse_near(
        self, view: View, boxes: Sequence[Box], reach_bins: int
    ) -> tuple[Windows, Floats]:
        windows = windows_around(view, self.layout, boxes, reach_bins)
        with one_thread():
            return windows, parsing.parse(self.learned.model, windows.features).scores

    def scan(self, view: View, boxes: Sequence[Box], most: int) -> list[Candidate]:
        """`search` in wide windows, parsing only what the schedule lets through."""
        windows, learned = self.wide_windows(view, boxes), self.learned
        with one_thread():
            return peaks(
                windows, scheduled_scores(learned.model, learned.schedule, windows.features), most
            )

    def polished(self, view: View, box: Box) -> Box:
        """The whole object's template places a box to a fraction of a bin, and of a level."""
        levels = [box.grown(_LEVEL_STEP**step) for step in (-1, 0, 1)]
        windows = windows_around(view, self.layout, levels, 1)
        patches = parsing.patches_of(windows.features, *self.layout.bins)
        scores = np.einsum("lyxrcf,rcf->lyx", patches, self.learned.model.templates[:, 0].mean(0))
        row, column = divmod(int(scores[1, 1:-1, 1:-1].argmax()), 3)
        down, across = scores[1, row : row + 3, column + 1], scores[1, row + 1, column : column + 3]
        place = windows.box_at(1, row + _summit(down), column + _summit(across))
        return place.grown(_LEVEL_STEP ** _summit(scores[:, row + 1, column + 1]))

    def parts(self, candidate: Candidate, is_target: bool = True) -> tuple[Box, ...]:
        """The leaves of the candidate's parse tree that are in view.

        If it is known to be the target, a poor match all over is a change of looks, not of view.
        """
        model, (_, floors, rises) = self.learned.model, self.learned.schedule
        standard = min(self.usual_score, _OWN_STANDARD * candidate.score if is_target else 1.0)
        seen_from = floors + _SEEN_SHARE * standard * rises
        with one_thread():
            bins = parsing.seen_parts(model, seen_from, candidate.example)
        whole = Box(0, 0, *self.layout.bins[::-1])
        return tuple(
            Box(left, top, columns, rows).carried(whole, candidate.box)
            for top, left, rows, columns in bins.tolist()
        )

    def first_score(self, candidate: Candidate) -> float:
        """What the first frame's template of the whole object makes of the candidate."""
        first = self.learned.first
        return score_of(
            (first.templates[0, 0] * unshifted(candidate.example)).sum() + first.biases[0, 0]
        )

    def colour_match(self, candidate: Candidate) -> float:
        """The cosine between the candidate's colours and those of the nearest positive."""
        _, examples, is_positive = self.examples.snapshot()
        own, *known = (
            unshifted(example)[..., HOG_CHANNELS:]
            for example in (candidate.example, *itertools.compress(examples, is_positive))
        )
        return float((np.stack(known) * own).sum((1, 2, 3)).max() / np.square(own).sum())

    def note_usual(self, candidate: Candidate, elapsed_s: float) -> None:
        """The candidate is the target."""
        rate = 1 - math.exp(-elapsed_s / _USUAL_MEMORY_S)
        self.usual_score += rate * (max(candidate.score, _LEAST_USUAL_SCORE) - self.usual_score)

    def teach_negatives(self, candidates: Iterable[Candidate], target: Box) -> None:
        for candidate in candidates:
            is_hard = candidate.score > _EASY_NEGATIVE_SCORE
            if is_hard and candidate.box.overlap(target) < OTHER_OBJECT_IOU:
                self.examples.label(candidate, candidate.example, False)

    def study(self, steps: int, least_changes: int) -> None:
        """Go on with the lesson in hand, or begin one if the examples have changed enough."""
        if self._lesson is None:
            if self.examples.changes - self._changes_learned < least_changes:
                return
            self._changes_learned = self.examples.changes
            self._lesson = learn(self.learned.present, self.learned.first, self.examples)
        try:
            with one_thread():
                for _ in range(steps):
                    next(self._lesson)
        except StopIteration as finished:
            self.learned, self._lesson = finished.value, None


def _summit(scores: Floats) -> float:
    """Where a parabola through three scores peaks, from -1 to 1."""
    before, middle, after = scores.tolist()
    return float(np.clip((after - before) / 2 / max(2 * middle - before - after, 1e-3), -1, 1))
