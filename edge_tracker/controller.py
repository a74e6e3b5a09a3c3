"""PACNet's Algorithm 1, and what happens when even the expert cannot see the target."""

import math
from collections.abc import Callable
from typing import NamedTuple

from edge_tracker import confidence
from edge_tracker.agents import Agents, Step
from edge_tracker.aog.witness import Witness
from edge_tracker.effort import Effort
from edge_tracker.experts.protocol import Expert, Finding
from edge_tracker.geometry import Box, View, search_side
from edge_tracker.judge import SCORE_OF_A_TRACE, Judge, Link, Verdict
from edge_tracker.result import Action, Result, State
from edge_tracker.runtime.frame import Frame
from edge_tracker.scout import Scout
from edge_tracker.search import RIVAL_SCORE, Search, is_off_centre
from edge_tracker.track import Track
from edge_tracker.upkeep import Upkeep

MOST_STEPS = 3

_LEAST_HOLDING = 0.5  # below this, the actor is taken to have let go of the target
_LONGEST_STEP_S = 0.5  # after a longer gap in the video, the actor has nothing to follow
_PATIENCE_S = 0.4  # how long a trace of the target keeps the search from going elsewhere
_SCORE_TO_STEER_BY = 0.35
_LONGEST_TRACE_S = 0.7
_CLEARLY_BETTER = 1.0  # in evidence
_CONTESTED_BELOW = -1.5
_SAME_OBJECT_IOU = 0.2
_ONE_MOVE_S = 0.15  # a target that is found again this soon has simply outrun the prediction
_NEAR_SIDES = 0.5
_SIZE_RATE_PER_FRAME = 0.7


class Team(NamedTuple):
    """What a controller works with. Without a scout there is no graph, and it is PACNet alone."""

    agents: Agents
    expert: Expert
    effort: Effort
    view_of: Callable[[Frame], View]
    scout: Scout | None


class _Moment(NamedTuple):
    frame: Frame
    view: View
    elapsed_s: float


class Controller:
    """Follows the target in `box` from `frame` on."""

    def __init__(self, team: Team, frame: Frame, box: Box) -> None:
        self._agents, self._expert, self._effort, self._view_of, scout = team
        view, self.track = self._view_of(frame), Track(frame, box)
        self._witness = witness = Witness(scout, frame, view, box) if scout else None
        self.part_model = witness.model if witness else None
        self._expert.select(frame, box)
        first = self._expert.look(frame, box, 1.0)
        self._judge = Judge(first, self.track, witness)
        self._search = Search(self._expert, self.track, witness, self._judge.lookalikes)
        self._upkeep = Upkeep(witness, self._search, self._judge, self.track) if witness else None
        self._anchor(frame, view, first, Verdict(True, 0.0, is_sure=True))

    def follow(self, frame: Frame, elapsed_s: float) -> Result:
        track, now = self.track, _Moment(frame, self._view_of(frame), elapsed_s)
        expected = track.advance(frame, now.view, elapsed_s)
        if any(track.panned_px):
            self._judge.lookalikes.pan(*track.panned_px)
        actions, link = [Action.REINIT], Link.TRACED if self._is_traced else Link.NEAR
        if track.state is State.TRACKING and elapsed_s <= _LONGEST_STEP_S:
            step, actions = self._act(frame, expected)
            if actions[-1] is Action.STOP:
                track.motion.move_to(step.box, elapsed_s)
                if self._upkeep:
                    self._upkeep.on_easy_frame()
                return self._tracking(actions, step.holding)
            if actions[-1] is Action.UPDATE:
                expected, link = step.box, Link.FOLLOWED if step.holding >= _LEAST_HOLDING else link
        was_tracking = track.state is State.TRACKING
        trace = self._consult_expert(now, expected, link)
        if track.state is State.TRACKING:
            if self._judge.is_on_probation and was_tracking:
                other = self._search.elsewhere(frame, now.view, None, elapsed_s)
                self._switch_if_better(now, other, self._sighting.evidence)
            return self._tracking(actions, 1.0)
        clues = confidence.coasting(track.unseen_s, trace.score if trace else 0.0)
        return track.result(clues, tuple(actions))

    def _act(self, frame: Frame, box: Box) -> tuple[Step, list[Action]]:
        """Let the actor step until the policy chooses something else."""
        self._frames_since_anchor += 1
        actions: list[Action] = []
        while not actions or actions[-1] is Action.SEARCH:
            number = len(actions) + 1
            step = self._agents.step(
                frame, box, number, self._frames_since_anchor, self._effort.price
            )
            box = step.box
            actions.append(self._choose(step, number))
        return step, actions

    def _choose(self, step: Step, number: int) -> Action:
        """The policy's choice, within the steps left, unless the expert is due."""
        open_to_it = (a for a in Action if a is not Action.SEARCH or number < MOST_STEPS)
        action = max(open_to_it, key=step.odds.__getitem__)
        is_due = self._frames_since_anchor >= self._effort.most_frames_unchecked
        return Action.UPDATE if action is Action.STOP and (is_due or not self._is_sure) else action

    def _consult_expert(self, now: _Moment, expected: Box, link: Link) -> Finding | None:
        """Find the target, or miss it. Returns any trace of it where it was expected."""
        track, was = self.track, self.track.state
        found = trace = None
        if was is not State.LOST:
            found = self._expert.look(now.frame, expected, 1.0)
            if is_off_centre(found.box, expected) and found.score > SCORE_OF_A_TRACE:
                # Near the window's edge, part of the target or of its surroundings is out of view.
                found, link = (
                    self._expert.look(now.frame, expected.centred_on(found.box), 1.0),
                    Link.NEAR,
                )
            if (verdict := self._try(now, expected, found, link)).is_target:
                return None
            if verdict.is_trace and not is_off_centre(found.box, expected):
                trace = found
            if was is State.TRACKING and self._try_elsewhere(
                now, self._search.widely(now.frame, expected, found)
            ):
                return None
        self._miss(now, trace)
        if trace and track.unseen_s < _PATIENCE_S:
            if self._witness:
                self._witness.study(is_urgent=True)
        elif was is not State.TRACKING:
            self._try_elsewhere(
                now, self._search.elsewhere(now.frame, now.view, found, now.elapsed_s)
            )
        elif is_off_centre(track.motion.box, expected):  # the camera has jerked
            self._try_elsewhere(now, self._search.closely(now.frame, track.motion.box))
        return trace

    def _switch_if_better(self, now: _Moment, other: Finding | None, evidence: float) -> bool:
        if not other or other.box.overlap(self.track.motion.box) > _SAME_OBJECT_IOU:
            return False
        others = self._judge.identity.evidence(other)
        if is_better := others > evidence + _CLEARLY_BETTER:
            self.track.motion.jump_to(other.box)
            self._anchor(now.frame, now.view, other, Verdict(True, others))
        return is_better

    def _miss(self, now: _Moment, trace: Finding | None) -> None:
        track, motion, was = self.track, self.track.motion, self.track.state
        if not trace or trace.score < _SCORE_TO_STEER_BY or track.unseen_s > _LONGEST_TRACE_S:
            self._is_traced = False
        elif self._is_traced:
            motion.steer(motion.box.centred_on(trace.box), now.elapsed_s)
        track.miss(now.view, now.elapsed_s)
        if trace:
            motion.correct_to(motion.box.centred_on(trace.box))
        if track.state is not was:
            self._search.restart()

    def _try_elsewhere(self, now: _Moment, found: Finding | None) -> bool:
        if not found:
            return False
        box = self.track.motion.box
        is_near = found.box.distance_to(box) < _NEAR_SIDES * search_side(box.w, box.h)
        state = self.track.state
        link = (
            Link.NEAR
            if state is State.TRACKING or (is_near and state is State.COASTING)
            else Link.NONE
        )
        return self._try(now, box, found, link).is_target

    def _try(self, now: _Moment, expected: Box, found: Finding, link: Link) -> Verdict:
        """Take the finding for the target, if the judge agrees."""
        verdict = self._judge.weigh(now.view, found, link)
        if not verdict.is_target:
            return verdict
        motion, frames = self.track.motion, max(1, self._frames_since_anchor)
        # A part says little about the size of the whole.
        rate = 0.0 if verdict.is_partly_hidden else _SIZE_RATE_PER_FRAME * found.score
        box = expected.towards(found.box, 1 - (1 - rate) ** frames).centred_on(found.box)
        if self.track.state is State.TRACKING:
            # A correction of the actor's box is not motion, and must not be predicted to go on.
            motion.move_to(expected if link is Link.FOLLOWED else box, now.elapsed_s)
            motion.correct_to(box)
            if (
                found.rival
                and found.rival.score > RIVAL_SCORE
                and verdict.evidence < _CONTESTED_BELOW
            ):
                # Two objects have met, and the wrong one may have been followed out.
                rival = self._search.beside_target(now.frame, found.rival.box)
                if self._switch_if_better(now, rival, verdict.evidence):
                    return verdict
            else:
                self._learn(now, found, verdict, frames)
        elif link is Link.TRACED:
            motion.correct_to(box)
        elif (apart_s := self.track.unseen_s + now.elapsed_s) < _ONE_MOVE_S:
            motion.catch_up(box, apart_s)
        else:
            motion.jump_to(found.box if link is Link.NONE else box)
        self._anchor(now.frame, now.view, found, verdict)
        return verdict

    def _learn(self, now: _Moment, found: Finding, verdict: Verdict, frames: int) -> None:
        if verdict.is_sure:
            self._expert.learn(now.frame, self.track.motion.box, frames)
            self.track.motion.note_size(frames * now.elapsed_s)
            self._judge.note_sighting(found)
            if self._upkeep:
                self._upkeep.after_sure_sighting(now.frame, now.view, found, frames)
        self._judge.identity.note_usual(found)

    def _anchor(self, frame: Frame, view: View, found: Finding, verdict: Verdict) -> None:
        box = self.track.motion.box
        self._agents.anchor(frame, box)
        self.track.see(view)
        self._sighting = confidence.Sighting(
            found.score,
            verdict.evidence,
            self._judge.identity.first_resemblance(found),
            1 - box.overlap(found.box),
        )
        self._is_sure, self._is_traced, self._frames_since_anchor = verdict.is_sure, True, 0

    def _tracking(self, actions: list[Action], holding: float) -> Result:
        track, box = self.track, self.track.motion.box
        clues = confidence.tracked(
            self._sighting, holding, math.sqrt(box.w * box.h), track.unbroken_s
        )
        return track.result(
            clues, tuple(actions), self._witness.parts_of(box) if self._witness else ()
        )
