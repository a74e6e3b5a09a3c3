"""PACNet's two cheap agents: the actor moves the box, and the policy says what to do next.

They are one network over one crop, so that an easy frame is one launch and one wait.
"""

from typing import NamedTuple, Protocol

from edge_tracker.confidence import logistic
from edge_tracker.geometry import Box
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.program import Copy, Crop, Infer, Program, Runtime

# The most that one action can do, in box sizes.
LARGEST_SHIFT = 0.6
LARGEST_GROWTH = 0.15

_MOST_TAPS = 4
# The actor's changes of size are noisy, and the expert soon corrects what is left.
_GROWTH_SHARE = 0.3


class Step(NamedTuple):
    box: Box
    merits: list[float]  # of each action, in their order: the policy chooses the highest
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
        self._context = context
        self._box, self._progress, self._decision, self._lstm_state = (
            runtime.host[name][0] for name in ("box", "progress", "decision", "lstm_state")
        )
        see = Crop("box", "agents_crop", context, _MOST_TAPS)
        step = see, Infer("agents"), Copy("next_lstm_state", "lstm_state")
        self._step = runtime.prepare(Program(step, ("box", "progress"), ("decision",), turn=-1))
        # Sending the LSTM state clears it: the host's copy is zeroed first.
        anchor = Program((see, Infer("anchor")), ("box", "lstm_state"), turn=1)
        self._anchor = runtime.prepare(anchor)

    def anchor(self, frame: Frame, box: Box) -> None:
        self._box[:] = box.centre_and_size
        self._lstm_state.fill(0)
        self._anchor(frame, box.grown(self._context))

    def step(
        self, frame: Frame, box: Box, number: int, frames_since_anchor: int, price: float
    ) -> Step:
        self._box[:] = box.centre_and_size
        self._progress[:] = number, frames_since_anchor, price
        self._step(frame, box.grown(self._context))
        x, y, w, h, *merits, holding = self._decision.tolist()
        w, h = box.w + _GROWTH_SHARE * (w - box.w), box.h + _GROWTH_SHARE * (h - box.h)
        return Step(Box.around(x, y, w, h), merits, logistic(holding))
