"""Gathers examples and lookalikes while tracking goes well, seldom enough to cost little."""

from edge_tracker.aog.witness import Witness
from edge_tracker.experts.protocol import Finding
from edge_tracker.geometry import Box, View
from edge_tracker.judge import Judge
from edge_tracker.runtime.frame import Frame
from edge_tracker.search import Search, strong_rival
from edge_tracker.track import Track

_FRAMES_BETWEEN_EXAMPLES = 24
_FIRST_FRAMES_BETWEEN_SURVEYS = 16
_MOST_FRAMES_BETWEEN_SURVEYS = 80
_MOST_LOOKS_PER_SURVEY = 2
_LEAST_FRAMES_BETWEEN_RIVALS = 8


class Upkeep:
    def __init__(self, witness: Witness, search: Search, judge: Judge, track: Track) -> None:
        self._witness, self._search, self._judge, self._track = witness, search, judge, track
        self._frames_to_example, self._example_s = _FRAMES_BETWEEN_EXAMPLES, 0.0
        self._frames_to_rival = 0
        self._frames_to_survey, self._survey_gap = 0, _FIRST_FRAMES_BETWEEN_SURVEYS

    def after_sure_sighting(self, frame: Frame, view: View, found: Finding, frames: int) -> None:
        """The expert has just found the target, after this many frames without it."""
        track = self._track
        self._frames_to_example -= frames
        self._frames_to_survey -= frames
        self._frames_to_rival -= frames
        if self._frames_to_survey <= 0:
            self._survey(frame, view)
        elif self._frames_to_example <= 0:
            self._witness.learn(frame, view, track.motion.box, track.time_s - self._example_s)
            self._frames_to_example, self._example_s = _FRAMES_BETWEEN_EXAMPLES, track.time_s
        elif self._frames_to_rival <= 0 and (rival := strong_rival(found)):
            self._frames_to_rival = _LEAST_FRAMES_BETWEEN_RIVALS
            self._inspect(frame, rival.box)

    def _survey(self, frame: Frame, view: View) -> None:
        self._frames_to_survey = self._survey_gap
        self._survey_gap = min(2 * self._survey_gap, _MOST_FRAMES_BETWEEN_SURVEYS)
        places = self._witness.survey(frame, view, self._track.motion.box)
        for place in places[:_MOST_LOOKS_PER_SURVEY]:
            self._inspect(frame, place)

    def _inspect(self, frame: Frame, place: Box) -> None:
        if other := self._search.beside_target(frame, place):
            self._judge.note_other(other)
