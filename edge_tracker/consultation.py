"""One frame with the expert: it corrects the box, or the target is missed and searched for."""

from typing import NamedTuple

from edge_tracker.aog.witness import Witness
from edge_tracker.confidence import Sighting
from edge_tracker.experts.protocol import Expert, Finding
from edge_tracker.geometry import Box, View, search_side
from edge_tracker.judge import SCORE_OF_A_TRACE, Judge, Link, Verdict
from edge_tracker.result import State
from edge_tracker.runtime.frame import Frame
from edge_tracker.search import Search, is_off_centre, strong_rival
from edge_tracker.track import Track
from edge_tracker.upkeep import Upkeep

_PATIENCE_S = 0.4  # how long a trace of the target keeps the search from going elsewhere
_SCORE_TO_STEER_BY = 0.35
_LONGEST_TRACE_S = 1.5
_ONE_MOVE_S = 0.15  # a target that is found again this soon has simply outrun the prediction
_NEAR_SIDES = 0.5
_SIZE_RATE_PER_FRAME = 0.7
_WHOLE_SHARE = 0.75
_TRACED_SIZE_RATE = 0.5
# In evidence.
_CONTESTED_BELOW = -1.5
_CLEARLY_BETTER = 1.0


class Moment(NamedTuple):
    frame: Frame
    view: View
    elapsed_s: float
    frames: int  # since the expert last found the target


def _corrected(expected: Box, found: Finding, frames: int) -> Box:
    """At the finding's place, and part of the way to its size and shape."""
    sized = expected.towards(found.box, 1 - (1 - _SIZE_RATE_PER_FRAME * found.score) ** frames)
    return sized.centred_on(found.box)


class Consultant:
    sighting: Sighting  # what the expert last made of the target
    is_sure: bool  # whether that was enough to leave the target to the actor
    trace_score = 0.0  # of what was seen in the target's place at the last miss

    def __init__(self, expert: Expert, witness: Witness | None, track: Track, frame: Frame) -> None:
        self._expert, self._track = expert, track
        expert.select(frame, track.motion.box)
        first = expert.look(frame, track.motion.box, 1.0)
        self._judge = Judge(first, track, witness)
        self._search = Search(expert, track, witness, self._judge.lookalikes)
        self._upkeep = Upkeep(witness, self._search, self._judge, track) if witness else None
        self._note(first, Verdict(True, 0.0, is_sure=True))

    def finds(self, now: Moment, expected: Box, is_followed: bool) -> bool:
        """Move the track to the target, or let it miss. `is_followed`: the actor led here."""
        track, was = self._track, self._track.state
        if any(track.panned_px):
            self._judge.lookalikes.pan(*track.panned_px)
        found = trace = None
        if was is not State.LOST:
            found, link = self._look(now.frame, expected, is_followed)
            if (verdict := self._try(now, expected, found, link)).is_target:
                return True
            if verdict.is_trace and not is_off_centre(found.box, expected):
                trace = found
        if was is State.TRACKING and self._takes(
            now, self._search.widely(now.frame, expected, found)
        ):
            return True
        self._miss(now, trace)
        if trace and track.unseen_s < _PATIENCE_S:
            return False
        if was is not State.TRACKING:
            return self._takes(
                now, self._search.elsewhere(now.frame, now.view, found, now.elapsed_s)
            )
        has_camera_jerked = is_off_centre(track.motion.box, expected)
        return has_camera_jerked and self._takes(
            now, self._search.closely(now.frame, track.motion.box)
        )

    def _look(self, frame: Frame, expected: Box, is_followed: bool) -> tuple[Finding, Link]:
        found = self._expert.look(frame, expected, 1.0)
        if is_off_centre(found.box, expected) and found.score > SCORE_OF_A_TRACE:
            # Near the window's edge, part of the target or of its surroundings is out of view.
            return self._expert.look(frame, expected.centred_on(found.box), 1.0), Link.NEAR
        return (
            found,
            Link.FOLLOWED if is_followed else Link.TRACED if self._is_traced else Link.NEAR,
        )

    def _miss(self, now: Moment, trace: Finding | None) -> None:
        track, motion, was = self._track, self._track.motion, self._track.state
        self.trace_score = trace.score if trace else 0.0
        if not trace or trace.score < _SCORE_TO_STEER_BY or track.unseen_s > _LONGEST_TRACE_S:
            self._is_traced = False
        elif self._is_traced:
            motion.steer(motion.box.centred_on(trace.box), now.elapsed_s)
        before = motion.box
        track.miss(now.view, now.elapsed_s)
        if trace:
            sized = motion.box
            if self._is_traced:
                sized = before.towards(trace.box, _TRACED_SIZE_RATE * trace.score)
            motion.correct_to(sized.centred_on(trace.box))
        if track.state is not was:
            self._search.restart()

    def _takes(self, now: Moment, found: Finding | None) -> bool:
        """Try something that was found away from the expected place."""
        if not found:
            return False
        box, state = self._track.motion.box, self._track.state
        is_close = found.box.distance_to(box) < _NEAR_SIDES * search_side(box.w, box.h)
        is_near = state is State.TRACKING or (is_close and state is State.COASTING)
        return self._try(now, box, found, Link.NEAR if is_near else Link.NONE).is_target

    def _try(self, now: Moment, expected: Box, found: Finding, link: Link) -> Verdict:
        """Take the finding for the target, if the judge agrees."""
        verdict = self._judge.weigh(now.view, found, link)
        if not verdict.is_target:
            return verdict
        track, motion = self._track, self._track.motion
        # A part says little about the size of the whole.
        box = _corrected(expected, found, 0 if verdict.is_partly_hidden else now.frames)
        if track.state is State.TRACKING:
            # A correction of the actor's box is not motion, and must not be predicted to go on.
            motion.move_to(expected if link is Link.FOLLOWED else box, now.elapsed_s)
            motion.correct_to(box)
        elif link is Link.TRACED:
            motion.correct_to(box)
        elif (apart_s := track.unseen_s + now.elapsed_s) < _ONE_MOVE_S:
            motion.catch_up(box, apart_s)
        else:
            motion.jump_to(found.box if link is Link.NONE else box)
        self._note(found, verdict)
        if track.state is State.TRACKING:
            self._learn_or_challenge(now, found, verdict)
        return verdict

    def _learn_or_challenge(self, now: Moment, found: Finding, verdict: Verdict) -> None:
        judge, motion = self._judge, self._track.motion
        if (rival := strong_rival(found)) and verdict.evidence < _CONTESTED_BELOW:
            # Two objects have met, and the wrong one may have been followed out.
            self._switch_if_better(self._search.beside_target(now.frame, rival.box))
            return
        if verdict.is_sure:
            # A box that has just shrunk may be half behind something, which must not be learned.
            if motion.share_of_usual_area > _WHOLE_SHARE:
                self._expert.learn(now.frame, motion.box, now.frames)
            motion.note_size(now.frames * now.elapsed_s)
            judge.note_sighting(found)
            if self._upkeep:
                self._upkeep.after_sure_sighting(now.frame, now.view, found, now.frames)
        elif judge.is_on_probation:
            self._switch_if_better(self._search.elsewhere(now.frame, now.view, None, now.elapsed_s))
        judge.identity.note_usual(found)

    def _switch_if_better(self, other: Finding | None) -> None:
        if other and not other.box.meets(self._track.motion.box):
            evidence = self._judge.identity.evidence(other)
            if evidence > self.sighting.evidence + _CLEARLY_BETTER:
                self._track.motion.jump_to(other.box)
                self._note(other, Verdict(True, evidence))

    def _note(self, found: Finding, verdict: Verdict) -> None:
        misfit = 1 - self._track.motion.box.overlap(found.box)
        first_resemblance = self._judge.identity.first_resemblance(found)
        self.sighting = Sighting(found.score, verdict.evidence, first_resemblance, misfit)
        self.is_sure, self._is_traced = verdict.is_sure, True
