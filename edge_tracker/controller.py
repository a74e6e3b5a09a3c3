"""PACNet's Algorithm 1: the actor steps, and the policy says when to consult the expert."""

import math
from collections.abc import Callable
from typing import NamedTuple

from edge_tracker import confidence
from edge_tracker.agents import Agents, Step
from edge_tracker.aog.witness import Witness
from edge_tracker.consultation import Consultant, Moment
from edge_tracker.effort import Effort
from edge_tracker.experts.protocol import Expert
from edge_tracker.geometry import Box, View
from edge_tracker.result import Action, Result, State
from edge_tracker.runtime.frame import Frame
from edge_tracker.scout import Scout
from edge_tracker.track import Track

MOST_STEPS = 3

_ACTIONS = tuple(Action)
_LEAST_HOLDING = 0.5  # below this, the actor is taken to have let go of the target
_LONGEST_STEP_S = 0.5  # after a longer gap in the video, the actor has nothing to follow


class Team(NamedTuple):
    """What a controller works with. Without a scout there is no graph, and it is PACNet alone."""

    agents: Agents
    expert: Expert
    effort: Effort
    view_of: Callable[[Frame], View]
    scout: Scout | None


class Controller:
    """Follows the target in `box` from `frame` on."""

    def __init__(self, team: Team, frame: Frame, box: Box) -> None:
        self._agents, expert, self._effort, self._view_of, scout = team
        view, self.track = self._view_of(frame), Track(frame, box)
        self._witness = Witness(scout, frame, view, box) if scout else None
        self.part_model = self._witness.model if self._witness else None
        self._consultant = Consultant(expert, self._witness, self.track, frame)
        self._anchor(frame, view)

    def follow(self, frame: Frame, elapsed_s: float) -> Result:
        track, view = self.track, self._view_of(frame)
        expected = track.advance(frame, view, elapsed_s)
        actions, is_followed = [Action.REINIT], False
        if track.state is State.TRACKING and elapsed_s <= _LONGEST_STEP_S:
            step, actions = self._act(frame, expected)
            if actions[-1] is Action.STOP:
                track.motion.move_to(step.box, elapsed_s)
                if self._witness:
                    self._witness.study(is_urgent=False)
                return self._tracking(actions, step.holding)
            if actions[-1] is Action.UPDATE:
                expected, is_followed = step.box, step.holding >= _LEAST_HOLDING
        now = Moment(frame, view, elapsed_s, max(1, self._frames_since_anchor))
        if self._consultant.finds(now, expected, is_followed):
            self._anchor(frame, view)
            return self._tracking(actions, 1.0)
        clues = confidence.coasting(track.unseen_s, self._consultant.trace_score)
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
        first = 0 if number < MOST_STEPS else 1  # search is the first action
        action = _ACTIONS[step.merits.index(max(step.merits[first:]), first)]
        is_due = (
            self._frames_since_anchor >= self._effort.most_frames_unchecked
            or not self._consultant.is_sure
        )
        return Action.UPDATE if action is Action.STOP and is_due else action

    def _anchor(self, frame: Frame, view: View) -> None:
        self._agents.anchor(frame, self.track.motion.box)
        self.track.see(view)
        self._frames_since_anchor = 0

    def _tracking(self, actions: list[Action], holding: float) -> Result:
        track, box = self.track, self.track.motion.box
        size_px = math.sqrt(box.w * box.h)
        clues = confidence.tracked(self._consultant.sighting, holding, size_px, track.unbroken_s)
        parts = self._witness.parts_of(box) if self._witness else ()
        return track.result(clues, tuple(actions), parts)
