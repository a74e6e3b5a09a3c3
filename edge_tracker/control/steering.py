"""Obeys commands in the time left between frames, one at a time and in order."""

import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

from edge_tracker.control.extent import extent_at
from edge_tracker.control.history import LARGEST_PICTURE, History
from edge_tracker.control.link import (
    Command,
    Commands,
    Drop,
    DropAll,
    Moment,
    PickBox,
    PickPoint,
    Reply,
)
from edge_tracker.errors import InputError
from edge_tracker.geometry import Box, selected_box
from edge_tracker.runtime.frame import Frame
from edge_tracker.tracker import Tracker

_CATCH_UP_STRIDE_S = 0.06  # every second frame at 30 fps
_CATCH_UP_SHARE = 0.5  # of the time between frames
_LEAST_CATCH_UP_STEPS = 2  # for each new frame, so that the present is always reached


class Steering:
    """A command is a generator, which yields whenever the loop should go on to its next frame."""

    def __init__(self, tracker: Tracker, commands: Commands, history: History) -> None:
        self._tracker, self._commands, self._history = tracker, commands, history
        self._worker = ThreadPoolExecutor(1, "extent")
        self._task: Generator[None, None, None] | None = None
        self._behind_id: int | None = None

    @property
    def present_ids(self) -> list[int]:
        """The targets that are ready for the newest frame."""
        return [id for id in self._tracker.ids if id != self._behind_id]

    def obey(self, now: Moment) -> None:
        self._now = now
        if self._task is None and (waiting := next(self._commands.take(), None)):
            self._task = self._answer(*waiting)
        if self._task:
            try:
                next(self._task)
            except StopIteration:
                self._task = None

    def _answer(self, command: Command, reply: Reply) -> Generator[None, None, None]:
        try:
            if isinstance(command, Drop | DropAll):
                self._drop(command)
                reply.set_result(None)
            else:
                reply.set_result((yield from self._pick(command)))
        except InputError as error:
            reply.set_exception(error)

    def _drop(self, command: Drop | DropAll) -> None:
        for id in [command.id] if isinstance(command, Drop) else list(self._tracker.ids):
            self._tracker.remove(id)

    def _pick(self, pick: PickBox | PickPoint) -> Generator[None, None, int]:
        frame, time_s = self._now.frame, self._now.time_s
        if pick.frame_number is not None:
            still = self._history.numbered(pick.frame_number)
            frame, time_s = still.decoded(), still.time_s
        elif isinstance(pick, PickPoint):
            frame = self._now.kept(LARGEST_PICTURE)
        box = yield from self._box_for(pick, frame)
        if pick.replace:
            self._drop(DropAll())
        id = self._behind_id = self._tracker.add(frame, box, time_s)
        try:
            yield from self._catch_up(id, time_s)
        finally:
            self._behind_id = None
        return id

    def _box_for(self, pick: PickBox | PickPoint, frame: Frame) -> Generator[None, None, Box]:
        width, height = frame.width, frame.height
        if isinstance(pick, PickBox):
            x, y, w, h = pick.box
            return selected_box((x * width, y * height, w * width, h * height), width, height)
        if not (0 <= pick.x <= 1 and 0 <= pick.y <= 1):
            raise InputError(f"point {pick.x:g},{pick.y:g} is outside the picture: give 0 to 1")
        finding = self._worker.submit(extent_at, frame, pick.x * width, pick.y * height)
        while not finding.done():
            yield
        return finding.result()

    def _catch_up(self, id: int, time_s: float) -> Iterator[None]:
        steps, started_s = 0, time.perf_counter()
        while still := self._history.first_from(time_s + _CATCH_UP_STRIDE_S):
            spare_s = _CATCH_UP_SHARE / self._now.frames_per_second - self._now.latency_s
            if steps >= _LEAST_CATCH_UP_STEPS and time.perf_counter() - started_s > spare_s:
                yield
                steps, started_s = 0, time.perf_counter()
            self._tracker.update_all(still.decoded(), still.time_s, [id])
            steps, time_s = steps + 1, still.time_s

    def close(self) -> None:
        self._worker.shutdown()
