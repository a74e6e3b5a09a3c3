"""PACNet's Algorithm 1, and what happens when even the expert cannot see the target."""

import math
from collections.abc import Iterator

from edge_tracker.agents import Agents, Step
from edge_tracker.effort import Effort
from edge_tracker.experts.protocol import Expert, Finding
from edge_tracker.geometry import Box, search_window
from edge_tracker.motion import Motion
from edge_tracker.result import Action, Result, State
from edge_tracker.runtime.frame import Frame
from edge_tracker.sweep import sweep

MOST_STEPS = 3
LOST_AFTER_S = 2.0

# Scores of the expert. The further a candidate is from the last sighting, the more it must show.
_SCORE_OF_A_TRACE = 0.2
_SCORE_TO_TRUST = 0.6  # enough to learn from, to leave to the actor, or to adopt far away
_SCORE_NEEDED = {State.TRACKING: 0.4, State.COASTING: 0.5}
# As shares of what the target itself usually gets.
_SCORE_TO_JUMP = 0.85
_LIKENESS_TO_JUMP = 0.6
_LIKENESS_TO_LEARN = 0.7

_LEAST_HOLDING = 0.5  # below this, the actor is taken to have let go of the target
_PATIENCE_S = 0.5  # how long a trace of the target keeps the search from going elsewhere
_OFF_CENTRE_WINDOWS = 0.2
_WIDE_ZOOM = 1.7
_SWEEP_SPACING_WINDOWS = 0.7
_SIZE_RATE_PER_FRAME = 0.7
_USUAL_RATE = 0.1


class Controller:
    """Follows the target in `box` from `frame` on."""

    def __init__(
        self, agents: Agents, expert: Expert, effort: Effort, frame: Frame, box: Box
    ) -> None:
        self._agents, self._expert, self._effort = agents, expert, effort
        self._motion = Motion(box, frame.width, frame.height)
        self._state = State.TRACKING
        self._places: Iterator[Box] = iter(())
        expert.select(frame, box)
        _, self._usual_score, self._usual_likeness = expert.look(frame, box, 1.0)
        self._anchor(frame, 1.0)

    def follow(self, frame: Frame, elapsed_s: float) -> Result:
        if self._motion.fit_frame(frame.width, frame.height):
            self._restart_sweep(frame)
        expected = self._motion.predict(elapsed_s)
        actions, is_held = [Action.REINIT], False
        if self._state is State.TRACKING:
            step, actions = self._search(frame, expected)
            if actions[-1] is Action.STOP:
                self._motion.move_to(step.box, elapsed_s)
                return self._result(frame, self._anchor_score * step.holding, actions)
            if actions[-1] is Action.UPDATE:
                expected, is_held = step.box, step.holding >= _LEAST_HOLDING
        confidence = self._consult_expert(frame, expected, is_held, elapsed_s)
        return self._result(frame, confidence, actions)

    def _search(self, frame: Frame, box: Box) -> tuple[Step, list[Action]]:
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
        is_due = (
            self._frames_since_anchor >= self._effort.most_frames_unchecked
            or self._anchor_score < _SCORE_TO_TRUST
        )
        return Action.UPDATE if action is Action.STOP and is_due else action

    def _consult_expert(
        self, frame: Frame, expected: Box, is_held: bool, elapsed_s: float
    ) -> float:
        """Returns the confidence."""
        found = self._expert.look(frame, expected, 1.0)
        is_far = found.box.distance_to(expected) > _OFF_CENTRE_WINDOWS * search_window(expected).w
        if is_far and found.score > _SCORE_OF_A_TRACE:
            # Near the window's edge, part of the target or of its surroundings is out of view.
            found = self._expert.look(frame, expected.centred_on(found.box), 1.0)
        is_followed = is_held and not is_far
        if not self._convinces(found, is_followed):
            self._miss(frame, elapsed_s)
            if not is_far and found.score > _SCORE_OF_A_TRACE and self._state is State.COASTING:
                self._motion.correct_to(self._motion.box.centred_on(found.box))
                if self._unseen_s < _PATIENCE_S:
                    return found.score
            if (elsewhere := self._look_elsewhere(frame, found)) is None:
                return found.score
            found = elsewhere
        self._accept(frame, expected, found, is_followed, elapsed_s)
        return found.score

    def _convinces(self, found: Finding, is_followed: bool) -> bool:
        """What the actor has not followed there may be another object, so it must be alike too."""
        if self._state is State.LOST:
            return self._is_certain(found)
        is_same = is_followed or self._is_like(found, _LIKENESS_TO_JUMP)
        return is_same and found.score >= _SCORE_NEEDED[self._state]

    def _is_certain(self, found: Finding) -> bool:
        """Enough for a candidate whose place says nothing for it."""
        needed = max(_SCORE_TO_TRUST, _SCORE_TO_JUMP * self._usual_score)
        return found.score >= needed and self._is_like(found, _LIKENESS_TO_JUMP)

    def _is_like(self, found: Finding, share: float) -> bool:
        return found.likeness >= share * self._usual_likeness

    def _look_elsewhere(self, frame: Frame, rejected: Finding) -> Finding | None:
        """A wide look at the sweep's next place, and a close one at anything new in it."""
        place = next(self._places)
        glimpse = self._expert.look(frame, place, _WIDE_ZOOM)
        is_new = glimpse.box.distance_to(rejected.box) > math.sqrt(place.w * place.h) / 2
        if glimpse.score <= _SCORE_OF_A_TRACE or not is_new:
            return None
        found = self._expert.look(frame, place.centred_on(glimpse.box), 1.0)
        return found if self._is_certain(found) else None

    def _accept(
        self, frame: Frame, expected: Box, found: Finding, is_followed: bool, elapsed_s: float
    ) -> None:
        rate = 1 - (1 - _SIZE_RATE_PER_FRAME * found.score) ** max(1, self._frames_since_anchor)
        w = expected.w + rate * (found.box.w - expected.w)
        h = expected.h + rate * (found.box.h - expected.h)
        box = Box.around(*found.box.centre, w, h)
        if self._state is not State.TRACKING:
            self._motion.jump_to(box)
        else:
            # A correction of the actor's box is not motion, and must not be predicted to go on.
            self._motion.move_to(expected if is_followed else box, elapsed_s)
            self._motion.correct_to(box)
            if found.score >= _SCORE_TO_TRUST and self._is_like(found, _LIKENESS_TO_LEARN):
                self._expert.learn(frame, self._motion.box, self._frames_since_anchor)
                self._motion.note_size(self._frames_since_anchor * elapsed_s)
            self._usual_score += _USUAL_RATE * (found.score - self._usual_score)
            self._usual_likeness += _USUAL_RATE * (found.likeness - self._usual_likeness)
        self._anchor(frame, found.score)

    def _anchor(self, frame: Frame, score: float) -> None:
        self._agents.anchor(frame, self._motion.box)
        self._state, self._anchor_score = State.TRACKING, score
        self._frames_since_anchor, self._unseen_s = 0, 0.0

    def _miss(self, frame: Frame, elapsed_s: float) -> None:
        self._motion.coast(elapsed_s)
        self._unseen_s += elapsed_s
        state = State.LOST if self._unseen_s > LOST_AFTER_S else State.COASTING
        if state is not self._state:
            self._state = state
            self._restart_sweep(frame)

    def _restart_sweep(self, frame: Frame) -> None:
        box = self._motion.box
        spacing_px = search_window(box).w * _WIDE_ZOOM * _SWEEP_SPACING_WINDOWS
        rings = 1 if self._state is State.COASTING else None
        self._places = sweep(box, spacing_px, frame.width, frame.height, rings)

    def _result(self, frame: Frame, confidence: float, actions: list[Action]) -> Result:
        if self._state is State.LOST:
            return Result(State.LOST, None, 0.0, tuple(actions))
        box = self._motion.box.clipped(frame.width, frame.height)
        return Result(self._state, box, confidence, tuple(actions))
