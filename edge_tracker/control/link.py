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

from edge_tracker.errors import InputError
from edge_tracker.geometry import Box
from edge_tracker.result import Result
from edge_tracker.runtime.frame import Frame
from edge_tracker.video.pictures import Picture, size_within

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
    """One frame's outcome. The frame's pixels may be read only during `publish`."""

    frame: Frame
    number: int  # from 0, counting dropped frames
    time_s: float  # since the first frame
    results: Mapping[int, Result]  # by id, oldest first; empty while there is no target
    latency_s: float  # from the frame's arrival to its results
    frames_per_second: float  # what the source states
    sample: Callable[[Frame, Box, tuple[int, int], int], Picture]  # `Tracker.sample`

    def kept(self, largest: tuple[int, int] | None = None) -> Frame:
        """A frame on the host that outlasts `publish`. Links share it, so do not draw on it.

        A frame on the GPU is shrunk to `largest` before it comes down.
        """
        if not self.frame.on_gpu:
            return self.frame if self.frame.is_lasting else self._copy
        whole = Box(0, 0, self.frame.width, self.frame.height)
        return Frame(self.sample(self.frame, whole, size_within(self.frame, largest), 1))

    @cached_property
    def _copy(self) -> Frame:
        return self.frame.copied()


class Link(Protocol):
    """Its constructor opens what it needs, or raises InputError."""

    def publish(self, moment: Moment) -> None:
        """Called on the tracking thread once a frame, so it must never wait.

        No call comes while the source is down: a link that steers must notice the silence.
        """

    def close(self) -> None: ...
