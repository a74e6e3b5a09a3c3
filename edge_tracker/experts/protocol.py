"""What the tracker asks of an expert."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from edge_tracker.geometry import Box
from edge_tracker.runtime.frame import Frame


class Finding(NamedTuple):
    box: Box
    score: float  # 0 to 1: the IoU with the target that the expert expects of the box
    likeness: float = 1.0  # to this very object, and not just its kind, on any positive scale
    descriptor: NDArray[np.float32] | None = None  # of unit length; alike objects have alike ones
    rival: "Finding | None" = None  # the best other object in the same look


@runtime_checkable
class Expert(Protocol):
    """A frame is only valid during the call that it is passed to."""

    def select(self, frame: Frame, box: Box) -> None:
        """Forget any earlier target and remember this one."""

    def look(self, frame: Frame, expected: Box, zoom_out: float) -> Finding:
        """The best candidate around `expected`. Above 1, `zoom_out` asks for a wider search."""

    def learn(self, frame: Frame, box: Box, frames: int) -> None:
        """The last look surely found the target, at `box`, after this many frames without one."""
