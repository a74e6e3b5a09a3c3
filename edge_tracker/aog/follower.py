"""`method="aog"`: tracking by parsing, with the spatial and the temporal DP."""

import itertools
from collections.abc import Callable, Iterator

from edge_tracker import confidence
from edge_tracker.aog.candidates import Candidate, distinct
from edge_tracker.aog.history import History
from edge_tracker.aog.part_model import Capacity, PartModel, wide_places
from edge_tracker.aog.temporal import ABSENT
from edge_tracker.flow import Still
from edge_tracker.geometry import Box, View
from edge_tracker.result import Result, State
from edge_tracker.runtime.frame import Frame
from edge_tracker.track import Track

CAPACITY = Capacity(bins_per_cell=3, positives=60, negatives=120, first_windows=12)

_CENTRE_LEVELS = (1.0, 0.87, 1.15)
_CENTRE_REACH_BINS = 7
_SURROUND_LEVELS = (1.0, 0.75, 1.0, 1.33, 1.0, 0.56, 1.0, 1.78)
_SURROUND_WINDOWS_PER_FRAME = 3
_MOST_CANDIDATES = 4
_CONFIDENT_SHARE = 0.5  # of the usual score
_CONFIDENT_SHARE_WHEN_MISSING = 0.85
_CANDIDATE_SHARE = 0.7  # of the confident score
_CLEAR_SHARE = 0.75
_SIZE_RATE = 0.8
_FLOW_SIZE_RATE = 0.2
_FLOW_CONTEXT_BOXES = 3.0
_FLOW_PX = (96, 96)
_STUDY_STEPS_PER_FRAME = 4
_CHANGES_FOR_A_LESSON = 3


class GraphFollower:
    """Follows the target in `box` from `frame` on."""

    def __init__(self, view_of: Callable[[Frame], View], frame: Frame, box: Box) -> None:
        self._view_of, self.track, view = view_of, Track(frame, box), view_of(frame)
        self.part_model = PartModel(view, box, self.track.picture, CAPACITY)
        self._history = History(self.part_model.examples)
        self._surround = self._pyramid_sweep()
        self._last = [(box, _still_around(view, box))]  # the last frame's candidates
        self._chosen = 0
        self.track.see(view)

    def follow(self, frame: Frame, elapsed_s: float) -> Result:
        view, track, model = self._view_of(frame), self.track, self.part_model
        expected = track.advance(frame, view, elapsed_s)
        flowed = [
            still.flow_to(Still.of(view, still.window, _FLOW_PX), box) for box, still in self._last
        ]
        if self._chosen != ABSENT and not track.was_resized and (box := flowed[self._chosen]):
            expected = track.motion.in_frame(_towards(expected, box, _FLOW_SIZE_RATE))

        was_tracking = track.state is State.TRACKING
        share = _CONFIDENT_SHARE if was_tracking else _CONFIDENT_SHARE_WHEN_MISSING
        confident = share * model.usual_score
        levels = [expected.grown(scale) for scale in _CENTRE_LEVELS]
        found = model.search(view, levels, _CENTRE_REACH_BINS, _MOST_CANDIDATES)
        is_sure = was_tracking and found[0].score >= confident
        if not is_sure:
            found = distinct(found + self._parse_surround(view, expected), _MOST_CANDIDATES)
        kept = [c for c in found if c.score >= _CANDIDATE_SHARE * confident]

        on_path = self._history.extend(kept, flowed, _CANDIDATE_SHARE * confident, confident)
        self._chosen = 0 if is_sure else on_path
        self._last = [(candidate.box, _still_around(view, candidate.box)) for candidate in kept]
        if self._chosen == ABSENT:
            if was_tracking:
                self._surround = self._pyramid_sweep()
            track.miss(view, elapsed_s)
            result = track.result(confidence.coasting(track.unseen_s, 0.0))
        else:
            result = self._accept(view, kept[self._chosen], expected, elapsed_s)
        if is_sure:
            model.teach_negatives(found[len(kept) :], found[0].box)
        model.study(_STUDY_STEPS_PER_FRAME, _CHANGES_FOR_A_LESSON)
        return result

    def _parse_surround(self, view: View, expected: Box) -> list[Candidate]:
        """The rest of the pyramid is too much for one frame, so each frame takes its share."""
        places = [expected, *itertools.islice(self._surround, _SURROUND_WINDOWS_PER_FRAME)]
        found = self.part_model.scan(view, places, _MOST_CANDIDATES)
        # What was found far away is looked for again, for the temporal DP to link.
        if again := [box for box, _ in self._last if box.overlap(expected) == 0][:2]:
            found += self.part_model.search(view, again, _CENTRE_REACH_BINS, len(again))
        return found

    def _pyramid_sweep(self) -> Iterator[Box]:
        motion = self.track.motion
        for scale in itertools.cycle(_SURROUND_LEVELS):
            yield from wide_places(motion.in_frame(motion.box.grown(scale)), self.track.picture)

    def _accept(self, view: View, found: Candidate, expected: Box, elapsed_s: float) -> Result:
        track, model = self.track, self.part_model
        if track.state is State.TRACKING:
            polished = model.polished(view, expected.centred_on(found.box))
            # A poor match, as when partly hidden, says little about the size.
            is_clear = found.score >= _CLEAR_SHARE * model.usual_score
            size = _towards(expected, polished, _SIZE_RATE) if is_clear else track.motion.box
            track.motion.move_to(size.centred_on(polished), elapsed_s)
            track.motion.note_size(elapsed_s)
            model.note_usual(found, elapsed_s)
        else:
            track.motion.jump_to(model.polished(view, found.box))
        track.see(view)
        self._last[self._chosen] = track.motion.box, self._last[self._chosen][1]
        clues = confidence.parsed(found.score, model.first_score(found), track.unbroken_s)
        parts = tuple(part.carried(found.box, track.motion.box) for part in model.parts(found))
        return track.result(clues, parts=parts)


def _towards(box: Box, other: Box, size_rate: float) -> Box:
    """At the other box's centre, and part of the way to its size."""
    return box.centred_on(other).grown((other.w / box.w) ** size_rate)


def _still_around(view: View, box: Box) -> Still:
    return Still.of(view, box.grown(_FLOW_CONTEXT_BOXES), _FLOW_PX)
