"""What the tracker says about one frame."""

from dataclasses import dataclass
from enum import Enum

from edge_tracker.geometry import Box


class _Word(str, Enum):
    """Prints as its value on every Python version, like 3.11's StrEnum."""

    __str__ = str.__str__


class State(_Word):
    TRACKING = "tracking"
    COASTING = "coasting"  # hidden: the box is a prediction
    LOST = "lost"  # there is no box


class Action(_Word):
    """The policy's choices, in the order of its outputs."""

    SEARCH = "search"  # let the actor step again
    STOP = "stop"  # accept the actor's box
    UPDATE = "update"  # let the expert correct the actor's box
    REINIT = "reinit"  # drop the actor's box, and let the expert look for the target


@dataclass(frozen=True, slots=True)
class Result:
    state: State
    box: Box | None
    confidence: float
    actions: tuple[Action, ...] = ()
    parts: tuple[Box, ...] = ()

    @property
    def used_expert(self) -> bool:
        return Action.UPDATE in self.actions or Action.REINIT in self.actions
