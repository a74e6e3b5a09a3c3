"""Gathers examples and lookalikes while tracking goes well, seldom enough to cost little."""

import itertools

from edge_tracker.aog.witness import Witness
from edge_tracker.experts.protocol import Finding
from edge_tracker.geometry import Box, View
from edge_tracker.judge import Judge
from edge_tracker.runtime.frame import Frame
from edge_tracker.search import Search, strong_rival
from edge_tracker.track import Track

# The frames before each time. The last gap is repeated.
_EXAMPLE_GAPS = (24, 32, 48, 64)
_SURVEY_GAPS = (0, 48, 96, 160)
_RIVAL_GAPS = (0, 16)
_MOST_LOOKS_PER_SURVEY = 2


class _Chore:
    def __init__(self, gaps: tuple[int, ...]) -> None:
        self._gaps = itertools.chain(gaps, itertools.repeat(gaps[-1]))
        self._due_frame = next(self._gaps)

    def begins(self, frame: int) -> bool:
        """Whether it is due. If so, it is taken to be done."""
        if is_due := frame >= self._due_frame:
            self._due_frame = frame + next(self._gaps)
        return is_due


class Upkeep:
    def __init__(self, witness: Witness, search: Search, judge: Judge, track: Track) -> None:
        self._witness, self._search, self._judge, self._track = witness, search, judge, track
        self._surveys, self._examples, self._rivals = map(
            _Chore, (_SURVEY_GAPS, _EXAMPLE_GAPS, _RIVAL_GAPS)
        )
        self._frames, self._example_s = 0, 0.0

    def after_sure_sighting(self, frame: Frame, view: View, found: Finding, frames: int) -> None:
        """The expert has just found the target, after this many frames without it."""
        track = self._track
        self._frames += frames
        if self._surveys.begins(self._frames):
            places = self._witness.survey(frame, view, track.motion.box)
            for place in places[:_MOST_LOOKS_PER_SURVEY]:
                self._inspect(frame, place)
        elif self._examples.begins(self._frames):
            self._witness.learn(frame, view, track.motion.box, track.time_s - self._example_s)
            self._example_s = track.time_s
        elif (rival := strong_rival(found)) and self._rivals.begins(self._frames):
            self._inspect(frame, rival.box)

    def _inspect(self, frame: Frame, place: Box) -> None:
        if other := self._search.beside_target(frame, place):
            self._judge.note_other(other)
