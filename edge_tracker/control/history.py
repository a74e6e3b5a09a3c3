"""The last seconds of video as the page showed them, so that a target can be picked in the past."""

import threading
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from edge_tracker.errors import InputError
from edge_tracker.runtime.frame import Frame

LARGEST_PICTURE = (1920, 1080)
SHORTEST_S, LONGEST_S = 1.0, 20.0
MOST_BYTES = 48_000_000


class Still(NamedTuple):
    number: int
    time_s: float
    jpeg: bytes

    def decoded(self) -> Frame:
        return Frame(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR))


class History:
    """One thread may add while another reads."""

    def __init__(self) -> None:
        self._stills: deque[Still] = deque()
        self._bytes = 0
        self._lock = threading.Lock()

    def add(self, still: Still) -> None:
        with self._lock:
            self._stills.append(still)
            self._bytes += len(still.jpeg)
            while self._bytes > MOST_BYTES or still.time_s - self._stills[0].time_s > LONGEST_S:
                self._drop_oldest()

    def forget_before(self, time_s: float) -> None:
        """The last `SHORTEST_S` are kept whatever the time."""
        with self._lock:
            time_s = min(time_s, self._stills[-1].time_s - SHORTEST_S)
            while self._stills[0].time_s < time_s:
                self._drop_oldest()

    def _drop_oldest(self) -> None:
        self._bytes -= len(self._stills.popleft().jpeg)

    def numbered(self, number: int) -> Still:
        with self._lock:
            for still in self._stills:
                if still.number == number:
                    return still
        raise InputError("that picture is too old to pick from: pick again")

    def first_from(self, time_s: float) -> Still | None:
        with self._lock:
            return next((still for still in self._stills if still.time_s >= time_s), None)
