"""The contract between the tracker and a backend.

A backend owns one float32 tensor for each name that the networks mention, so a network reads what
an earlier one wrote under the same name. The tracker describes its work as short fixed programs
over those tensors. The CPU runs them step by step, and the GPU replays each as one CUDA graph.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge_tracker.geometry import Box
from edge_tracker.runtime.frame import Frame

Tensor = NDArray[np.float32]


@dataclass(frozen=True)
class Crop:
    """Sample the frame as planar BGR, over `context` times a centre-and-size tensor."""

    box: str
    into: str
    context: float = 1.0
    most_taps: int = 2  # a power of two: samples a side that one output pixel may average
    normalised: bool = True  # to -1..1, from 0..255


@dataclass(frozen=True)
class Infer:
    network: str


@dataclass(frozen=True)
class Copy:
    source: str
    into: str


Step = Crop | Infer | Copy


@dataclass(frozen=True)
class Program:
    steps: tuple[Step, ...]
    sends: tuple[str, ...] = ()  # tensors that the caller fills in first
    returns: tuple[str, ...] = ()  # tensors that the caller reads afterwards


# Takes the frame, and the part of it beyond which no crop of the program can reach.
Runner = Callable[[Frame, Box], None]


class Runtime(Protocol):
    name: str

    @property
    def host(self) -> Mapping[str, Tensor]:
        """Where callers write what a program sends and read what it returns. Reused by each run."""

    def prepare(self, program: Program) -> Runner: ...
