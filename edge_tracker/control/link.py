"""How the tracking loop and the outside talk: commands go in, and each frame's outcome comes out.

Places are shares of the picture's width and height, 0 to 1 from its top left, so that a sender
need not know the frame's size.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge_tracker.errors import InputError
from edge_tracker.geometry import Box
from edge_tracker.result import Result
from edge_tracker.runtime.frame import Frame

MOST_WAITING_COMMANDS = 64


@dataclass(frozen=True, kw_only=True)
class Pick:
    replace: bool = True  # drop every other target, once this one is accepted
    frame_number: int | None = None  # the frame that the operator saw; None is the newest


@dataclass(frozen=True)
class PickBox(Pick):
    box: Box


@dataclass(frozen=True)
class PickPoint(Pick):
    """The object under the point, whose extent the loop finds."""

    x: float
    y: float


@dataclass(frozen=True)
class Drop:
    id: int


@dataclass(frozen=True)
class DropAll:
    pass


Command = PickBox | PickPoint | Drop | DropAll
Reply = Future[int | None]


class Commands:
    """Any thread may send. The tracking loop obeys between frames."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Command, Reply]] = deque()

    def send(self, command: Command) -> Reply:
        """Never blocks. The reply is a new target's id, None after a drop, or an InputError.

        Its callbacks run on the tracking thread, so they must not block.
        """
        reply = Reply()
        if len(self._waiting) < MOST_WAITING_COMMANDS:
            self._waiting.append((command, reply))
        else:
            reply.set_exception(InputError("too many commands are waiting: send fewer"))
        return reply

    def take(self) -> Iterator[tuple[Command, Reply]]:
        """Those that are waiting now, less any whose reply was cancelled."""
        for _ in range(len(self._waiting)):
            command, reply = self._waiting.popleft()
            if reply.set_running_or_notify_cancel():
                yield command, reply


@dataclass(frozen=True)
class Moment:
    """One frame's outcome. `frame` and `sample` may be used only during `publish`."""

    frame: Frame
    number: int  # from 0, counting dropped frames
    time_s: float  # since the first frame
    results: Mapping[int, Result]  # by id, oldest first; empty while there is no target
    latency_s: float  # from the frame's arrival to its results
    frames_per_second: float  # what the source states
    sample: Callable[[Frame, Box, tuple[int, int], int], NDArray[np.uint8]]  # `Tracker.sample`

    @cached_property
    def kept(self) -> Frame:
        """A copy on the host, for any thread at any time once it was asked for in `publish`.

        It is made once and shared by all links, so do not draw on it.
        """
        frame = self.frame
        if frame.on_gpu:
            size = frame.width, frame.height
            return Frame(self.sample(frame, Box(0, 0, *size), size, 1))
        copy = Frame([plane.copy() for plane in frame.planes], frame.format)
        copy.colour_matrix = frame.colour_matrix
        return copy


class Link(Protocol):
    """Its constructor opens what it needs, or raises InputError."""

    def publish(self, moment: Moment) -> None:
        """Called on the tracking thread once a frame, so it must never wait.

        No call comes while the source is down: a link that steers must notice the silence.
        """

    def close(self) -> None: ...
