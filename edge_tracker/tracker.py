"""The public tracker."""

import math
from collections.abc import Iterable
from pathlib import Path

from edge_tracker.errors import InputError
from edge_tracker.experts.protocol import Expert
from edge_tracker.geometry import selected_box
from edge_tracker.methods import Follower, choose_method
from edge_tracker.result import Result, State
from edge_tracker.runtime.backends import open_runtime
from edge_tracker.runtime.frame import Frame, Pixels
from edge_tracker.runtime.models import Models

_DEFAULT_INTERVAL_S = 1 / 30
_SHORTEST_INTERVAL_S = 1e-4


class Tracker:
    """Follows one target. Use a tracker from one thread at a time.

    Args:
        method: "pacnet" is the actor, the policy and the expert. "hybrid" is every part that
            edge-track has, which at present is the same.
        backend: "cpu", "tensorrt", or "auto" for TensorRT where it works.
        threads: how many threads the CPU backend's networks may use.
        effort: "fast", "balanced" or "accurate": how readily the expert is called.
        expert: "nanotrack:DIR", or any `Expert`, instead of ours.
        models: a folder written by `python -m export.train`, instead of the packaged models.

    Attributes:
        backend: "cpu" or "tensorrt", whichever was taken.
        backend_description: the same for people, with the GPU's name or the reason for the CPU.
    """

    def __init__(
        self,
        method: str = "hybrid",
        backend: str = "auto",
        threads: int = 1,
        *,
        effort: str = "balanced",
        expert: str | Expert | None = None,
        models: Path | str | None = None,
    ) -> None:
        if not isinstance(threads, int) or threads < 1:
            raise InputError(f"threads is {threads!r}: give a whole number, 1 or more")
        loaded = Models(models)
        prepare = choose_method(method, effort, expert, loaded)
        runtime, self.backend_description = open_runtime(backend, loaded, threads)
        self.backend = runtime.name
        self._select = prepare(runtime)
        self._follower: Follower | None = None
        self._last_timestamp: float | None = None

    def init(
        self, frame: Frame | Pixels, box: Iterable[float], timestamp: float | None = None
    ) -> Result:
        """Select the target by its x, y, w, h in pixels. Call again at any time to change it."""
        frame = _as_frame(frame)
        selection = selected_box(box, frame.width, frame.height)
        self._seconds_until(timestamp)
        self._follower = self._select(frame, selection)
        return Result(State.TRACKING, selection, 1.0)

    def update(self, frame: Frame | Pixels, timestamp: float | None = None) -> Result:
        """Find the target in the next frame, which is neither changed nor kept.

        Timestamps are seconds on any clock. Without them, 30 fps is assumed.
        """
        if self._follower is None:
            raise InputError("there is no target yet: call init(frame, box) before update(frame)")
        return self._follower.follow(_as_frame(frame), self._seconds_until(timestamp))

    def _seconds_until(self, timestamp: float | None) -> float:
        if timestamp is not None and not math.isfinite(timestamp):
            raise InputError(f"the timestamp is {timestamp}: give seconds, or None")
        last, self._last_timestamp = self._last_timestamp, timestamp
        # A clock that stands still or steps back, as after a seek, says nothing about motion.
        if timestamp is None or last is None or timestamp - last < _SHORTEST_INTERVAL_S:
            return _DEFAULT_INTERVAL_S
        return float(timestamp - last)


def _as_frame(frame: Frame | Pixels) -> Frame:
    return frame if isinstance(frame, Frame) else Frame(frame)
