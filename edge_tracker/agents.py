"""PACNet's two cheap agents: the actor moves the box, and the policy says what to do next.

They run as one program, so that an easy frame on a GPU is one launch and one wait.
"""

from typing import NamedTuple, Protocol

from edge_tracker.geometry import Box
from edge_tracker.result import Action
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.program import Copy, Crop, Infer, Program, Runtime

# The most that one action can do, in box sizes.
LARGEST_SHIFT = 0.6
LARGEST_GROWTH = 0.15

_MOST_TAPS = 4
_ACTIONS = tuple(Action)


class Step(NamedTuple):
    box: Box
    odds: dict[Action, float]
    holding: float  # the chance that the box is still on what the expert last chose


class Agents(Protocol):
    def anchor(self, frame: Frame, box: Box) -> None:
        """Start afresh from a box that the user or the expert chose."""

    def step(
        self, frame: Frame, box: Box, number: int, frames_since_anchor: int, price: float
    ) -> Step:
        """Take this frame's step `number`, from 1. `price` is that of calling the expert."""


class LearnedAgents:
    def __init__(self, runtime: Runtime, context: float) -> None:
        self._tensors = runtime.host
        self._reach = context * (1 + LARGEST_GROWTH) + 2 * LARGEST_SHIFT
        look_again = Crop("moved_box", "policy_crop", context, _MOST_TAPS)
        act_and_judge = (
            Crop("box", "actor_crop", context, _MOST_TAPS),
            Infer("actor"),
            Copy("next_lstm_state", "lstm_state"),
            look_again,
            Infer("policy"),
        )
        sends, returns = ("box", "progress"), ("moved_box", "decision")
        first_step = (Copy("current_features", "previous_features"), *act_and_judge)
        self._first_step = runtime.prepare(Program(first_step, sends, returns, turn=-1))
        self._further_step = runtime.prepare(Program(act_and_judge, sends, returns, turn=-1))
        anchor = (look_again, Infer("anchor"), Copy("current_features", "anchor_features"))
        # Sending the LSTM state clears it: the host's copy is zeroed first.
        self._anchor = runtime.prepare(Program(anchor, ("moved_box", "lstm_state"), turn=1))

    def anchor(self, frame: Frame, box: Box) -> None:
        self._tensors["moved_box"][0] = box.centre_and_size
        self._tensors["lstm_state"].fill(0)
        self._anchor(frame, box.grown(self._reach))

    def step(
        self, frame: Frame, box: Box, number: int, frames_since_anchor: int, price: float
    ) -> Step:
        self._tensors["box"][0] = box.centre_and_size
        self._tensors["progress"][0] = number, frames_since_anchor, price
        (self._first_step if number == 1 else self._further_step)(frame, box.grown(self._reach))
        *odds, holding = self._tensors["decision"][0].tolist()
        moved = Box.around(*self._tensors["moved_box"][0].tolist())
        return Step(moved, dict(zip(_ACTIONS, odds, strict=True)), holding)
