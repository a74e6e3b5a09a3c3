"""PACNet's Algorithm 1, and what happens when even the expert cannot see the target."""

import math
from collections.abc import Iterator

from edge_tracker.actor import Actor, Step
from edge_tracker.expert import Expert, Finding
from edge_tracker.geometry import Box, search_side
from edge_tracker.motion import Motion
from edge_tracker.result import Action, Result, State
from edge_tracker.runtime.frame import Frame
from edge_tracker.sweep import sweep

MOST_STEPS = 3
LOST_AFTER_S = 2.0

# The expert has to see the target this often, to keep its memory and the box's size fresh.
_MOST_FRAMES_UNCHECKED = 4
_LEAST_STOP_ODDS = 0.6

# Scores of the expert. The further a candidate is from the last sighting, the more it must show.
_SCORE_WORTH_A_CLOSER_LOOK = 0.2
_SCORE_TO_KEEP = 0.4
_SCORE_TO_REGAIN = 0.5
_SCORE_TO_TRUST = 0.6  # enough to learn from, to leave to the actor, or to adopt far away

_TRUST_IN_PLACE = 0.5
_OFF_CENTRE_WINDOWS = 0.2
_WIDE_ZOOM = 1.7
_SWEEP_SPACING_WINDOWS = 0.7
_SIZE_RATE = 0.6
_TEMPLATE_RATE = 0.1
_CLASSIFIER_RATE = 0.04


def _moved(box: Box, to: Box) -> Box:
    return Box.around(*to.centre, box.w, box.h)


class Controller:
    """Follows the target in `box` from `frame` on."""

    def __init__(self, actor: Actor, expert: Expert, frame: Frame, box: Box) -> None:
        self._actor, self._expert = actor, expert
        self._motion = Motion(box, frame.width, frame.height)
        self._state = State.TRACKING
        self._places: Iterator[Box] = iter(())
        expert.select(frame, box)
        self._anchor(frame, 1.0)

    def follow(self, frame: Frame, elapsed_s: float) -> Result:
        self._motion.fit_frame(frame.width, frame.height)
        expected = self._motion.predict(elapsed_s)
        actions = [Action.REINIT]
        if self._state is State.TRACKING:
            step, actions = self._search(frame, expected)
            if actions[-1] is Action.STOP:
                self._motion.move_to(step.box, elapsed_s)
                return self._result(frame, self._anchor_score * step.holding, actions)
            if actions[-1] is Action.UPDATE:
                expected = step.box
        return self._result(frame, self._consult_expert(frame, expected, elapsed_s), actions)

    def _search(self, frame: Frame, box: Box) -> tuple[Step, list[Action]]:
        """Let the actor step until the policy chooses something else."""
        self._frames_since_anchor += 1
        actions: list[Action] = []
        while not actions or actions[-1] is Action.SEARCH:
            number = len(actions) + 1
            step = self._actor.step(frame, box, number, self._frames_since_anchor)
            box = step.box
            actions.append(self._choose(step, number))
        return step, actions

    def _choose(self, step: Step, number: int) -> Action:
        """The policy's choice, unless that is out of steps or leaves the actor alone too long."""
        action = max(step.odds, key=step.odds.__getitem__)
        may_stop = (
            step.odds[Action.STOP] >= _LEAST_STOP_ODDS
            and self._frames_since_anchor < _MOST_FRAMES_UNCHECKED
            and self._anchor_score >= _SCORE_TO_TRUST
        )
        if (action is Action.STOP and not may_stop) or (
            action is Action.SEARCH and number == MOST_STEPS
        ):
            return Action.UPDATE
        return action

    def _consult_expert(self, frame: Frame, expected: Box, elapsed_s: float) -> float:
        """Returns the confidence."""
        needed = {State.TRACKING: _SCORE_TO_KEEP, State.COASTING: _SCORE_TO_REGAIN}.get(
            self._state, _SCORE_TO_TRUST
        )
        found = self._look_near(frame, expected)
        if found.score >= needed:
            self._accept(
                frame, expected, found, elapsed_s if self._state is State.TRACKING else None
            )
            return found.score
        self._miss(frame, elapsed_s)
        elsewhere = self._look_wide(frame, found)
        if elsewhere and elsewhere.score >= _SCORE_TO_TRUST:
            self._accept(frame, expected, elsewhere, None)
            return elsewhere.score
        return found.score

    def _look_near(self, frame: Frame, expected: Box) -> Finding:
        found = self._expert.look(frame, expected, _TRUST_IN_PLACE)
        shift_px = math.dist(found.box.centre, expected.centre)
        # Near the window's edge, part of the target or of its surroundings is out of view.
        if (
            found.score > _SCORE_WORTH_A_CLOSER_LOOK
            and shift_px > _OFF_CENTRE_WINDOWS * search_side(expected.w, expected.h)
        ):
            return self._expert.look(frame, _moved(expected, found.box), _TRUST_IN_PLACE)
        return found

    def _look_wide(self, frame: Frame, rejected: Finding) -> Finding | None:
        place = next(self._places)
        glimpse = self._expert.look(frame, place, zoom_out=_WIDE_ZOOM)
        is_new = (
            math.dist(glimpse.box.centre, rejected.box.centre) > math.sqrt(place.w * place.h) / 2
        )
        if glimpse.score > _SCORE_WORTH_A_CLOSER_LOOK and is_new:
            return self._expert.look(frame, _moved(place, glimpse.box), _TRUST_IN_PLACE)
        return None

    def _accept(self, frame: Frame, expected: Box, found: Finding, elapsed_s: float | None) -> None:
        """`elapsed_s` is None if the target was not followed all the way there."""
        rate = _SIZE_RATE * found.score
        w, h = (
            expected.w + rate * (found.box.w - expected.w),
            expected.h + rate * (found.box.h - expected.h),
        )
        box = Box.around(*found.box.centre, w, h)
        if elapsed_s is None:
            self._motion.jump_to(box)
        else:
            self._motion.move_to(box, elapsed_s)
            if found.score >= _SCORE_TO_TRUST:
                # By the frames covered, so that a hard stretch does not fill the memory.
                share = self._frames_since_anchor / _MOST_FRAMES_UNCHECKED
                self._expert.learn(
                    frame, self._motion.box, _TEMPLATE_RATE * share, _CLASSIFIER_RATE * share
                )
        self._anchor(frame, found.score)

    def _anchor(self, frame: Frame, score: float) -> None:
        self._actor.anchor(frame, self._motion.box)
        self._state, self._anchor_score = State.TRACKING, score
        self._frames_since_anchor, self._unseen_s = 0, 0.0

    def _miss(self, frame: Frame, elapsed_s: float) -> None:
        self._motion.coast(elapsed_s)
        self._unseen_s += elapsed_s
        state = State.LOST if self._unseen_s > LOST_AFTER_S else State.COASTING
        if state is not self._state:
            box = self._motion.box
            spacing_px = search_side(box.w, box.h) * _WIDE_ZOOM * _SWEEP_SPACING_WINDOWS
            rings = 1 if state is State.COASTING else None
            self._state, self._places = (
                state,
                sweep(box, spacing_px, frame.width, frame.height, rings),
            )

    def _result(self, frame: Frame, confidence: float, actions: list[Action]) -> Result:
        if self._state is State.LOST:
            return Result(State.LOST, None, 0.0, tuple(actions))
        box = self._motion.box.clipped(frame.width, frame.height)
        return Result(self._state, box, confidence, tuple(actions))
