"""The contract between the tracker and a backend.

Each target has one float32 tensor for each name that the networks mention, so a network reads what
an earlier one wrote under the same name. The tracker describes its work as short fixed programs
over those tensors. The CPU runs them step by step, and the GPU replays each as one CUDA graph.
Targets that wait for the same program may share a run.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from edge_tracker.geometry import Box
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.models import Network

Tensor = NDArray[np.float32]
Image = NDArray[np.uint8]
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Crop:
    """Sample the frame as planar BGR, over `context` times a centre-and-size tensor.

    The crop may be gone when its program ends, and cannot be returned.
    """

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
    # Of the programs that targets wait for, the lowest turn runs first, and then the one that was
    # prepared first. Following the order within a frame lets stragglers join the next batch.
    turn: int = 0

    @property
    def has_crops(self) -> bool:
        return any(isinstance(step, Crop) for step in self.steps)

    @property
    def networks(self) -> list[str]:
        return [step.network for step in self.steps if isinstance(step, Infer)]

    def reads_and_writes(self, networks: Mapping[str, Network]) -> tuple[set[str], set[str]]:
        """The tensors that it needs from before it runs, and those that it leaves for later."""
        read, written, crops = set[str](), set[str](), set[str]()
        for step in self.steps:
            if isinstance(step, Crop):
                sources, results = {step.box}, {step.into}
                crops.add(step.into)
            elif isinstance(step, Copy):
                sources, results = {step.source}, {step.into}
            else:
                network = networks[step.network]
                sources, results = set(network.inputs), set(network.outputs)
            read |= sources - written
            written |= results
        return read | (set(self.returns) - written), written - crops


# Takes the frame, and the part of it beyond which no crop of the program can reach.
Runner = Callable[[Frame, Box], None]


class Sample(Protocol):
    """Gives the window as a new BGR image of `size` (width, height), wherever the frame is."""

    def __call__(
        self, frame: Frame, window: Box, size: tuple[int, int], most_taps: int = 1
    ) -> Image: ...


@dataclass(frozen=True)
class Runtime:
    """One target's view of a backend."""

    # Where callers write what a program sends and read what it returns. Reused by each run.
    host: Mapping[str, Tensor]
    prepare: Callable[[Program], Runner]
    sample: Sample


class Backend(Protocol):
    name: str
    precision: str

    @property
    def copied_bytes(self) -> int:
        """Of pixels so far, between the host and the GPU."""

    @property
    def sample(self) -> Sample: ...

    def open_target(self) -> Runtime:
        """New tensors, which last as long as the backend does."""

    def run_together(self, jobs: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
        """Do each target's work on one frame. Their programs may be run in batches."""
