"""Keeps a camera or a stream going through failures."""

import logging
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing

from edge_tracker.errors import InputError
from edge_tracker.video.source import Captured, Source, SourceLost

_PAUSE_S = 0.5  # between attempts

_log = logging.getLogger(__name__)


class Reconnecting:
    """Opens a live source again whenever it fails, until `stop` is set.

    A source that fails before its first frame was probably mistyped, so that is an error.
    Frame numbers carry on after an outage, and times include it.
    """

    def __init__(self, open_source: Callable[[], Source], stop: threading.Event) -> None:
        self._open, self._stop = open_source, stop
        self._source = open_source()

    @property
    def frames_per_second(self) -> float:
        return self._source.frames_per_second

    @property
    def frame_count(self) -> int | None:
        return self._source.frame_count

    @property
    def is_live(self) -> bool:
        return self._source.is_live

    def frames(self) -> Generator[Captured, None, None]:
        last: tuple[int, float, float] | None = None  # the number, time and arrival
        first_number, first_time_s, is_down = 0, 0.0, False
        while True:
            try:
                if is_down:
                    self._source = self._open()
                with closing(self._source.frames()) as frames:
                    for frame, number, time_s, arrived_s in frames:
                        seen_s = arrived_s or time.perf_counter()
                        if is_down and last:
                            outage_s, is_down = seen_s - last[2], False
                            first_number, first_time_s = last[0] + 1, last[1] + outage_s
                            _log.info("the video is back after %.1f s", outage_s)
                        last = first_number + number, first_time_s + time_s, seen_s
                        yield Captured(frame, last[0], last[1], arrived_s)
                return
            except InputError as error:
                is_outage = isinstance(error, SourceLost) and self.is_live
                if last is None or not (is_down or is_outage):
                    raise
                if not is_down:
                    _log.warning("%s; reopening it", error)
                is_down = True
            if self._stop.wait(_PAUSE_S):
                return
