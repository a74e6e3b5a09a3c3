"""The public tracker."""

import math
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from pathlib import Path

from edge_tracker.aog.drawing import draw_graph
from edge_tracker.errors import InputError
from edge_tracker.experts.protocol import Expert
from edge_tracker.geometry import Box, selected_box
from edge_tracker.methods import Follower, Select, choose_method
from edge_tracker.result import Result, State
from edge_tracker.runtime.auto_gain import AutoGain
from edge_tracker.runtime.backends import open_backend
from edge_tracker.runtime.frame import Frame, Pixels, PlainFrames
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.program import Image
from edge_tracker.watching import Watcher

MOST_TARGETS = 256
LARGEST_ID = 2**31 - 1
LARGEST_SAMPLE_PX = 16_384  # a side, with every tap counted

_DEFAULT_INTERVAL_S = 1 / 30
_SHORTEST_INTERVAL_S = 1e-4


@dataclass(slots=True)
class _Target:
    select: Select  # owns tensors, which a later target takes over
    follower: Follower
    result: Result
    timestamp: float | None

    def follow(self, frame: Frame, timestamp: float | None) -> Result:
        last, self.timestamp = self.timestamp, timestamp
        # A clock that stands still or steps back, as after a seek, says nothing about motion.
        if timestamp is None or last is None or timestamp - last < _SHORTEST_INTERVAL_S:
            elapsed_s = _DEFAULT_INTERVAL_S
        else:
            elapsed_s = timestamp - last
        self.result = self.follower.follow(frame, elapsed_s)
        return self.result


class Tracker:
    """Follows one target, or up to 256. Use a tracker from one thread at a time.

    Args:
        method: "pacnet" is the actor, the policy and the expert. "aog" is the And-Or graph
            alone. "hybrid" is all four.
        backend: "cpu", "tensorrt", or "auto" for TensorRT where it works.
        threads: how many threads the CPU backend's networks may use, up to one for each core.
        effort: "fast", "balanced" or "accurate": how readily the expert is called.
        precision: "fp32", "fp16", "int8", or "auto" for what suits the backend and the processor.
        expert: "nanotrack:DIR", or any `Expert`, instead of ours. An object serves one target.
        models: a folder written by `python -m export.train`, instead of the packaged models.

    Attributes:
        backend: "cpu" or "tensorrt", whichever was taken.
        backend_description: the same for people, with the GPU's name or the reason for the CPU.
        precision: the one that was taken.
    """

    def __init__(
        self,
        method: str = "hybrid",
        backend: str = "auto",
        threads: int = 1,
        *,
        effort: str = "balanced",
        precision: str = "auto",
        expert: str | Expert | None = None,
        models: Path | str | None = None,
    ) -> None:
        if not isinstance(threads, int) or threads < 1:
            raise InputError(f"threads is {threads!r}: give a whole number, 1 or more")
        threads = min(threads, os.cpu_count() or 1)  # any more would only spin
        loaded = Models(models)
        self._prepare = choose_method(method, effort, expert, loaded)
        self._backend, self.backend_description = open_backend(backend, precision, loaded, threads)
        self.backend, self.precision = self._backend.name, self._backend.precision
        self._frames, self._gain = PlainFrames(), AutoGain(self._backend.sample)
        self._has_expert_object = isinstance(expert, Expert)
        self._targets: dict[int, _Target] = {}
        self._spares = [self._prepare(self._backend.open_target())]
        self._next_id = 1

    @property
    def ids(self) -> tuple[int, ...]:
        """The targets, oldest first."""
        return tuple(self._targets)

    @property
    def results(self) -> dict[int, Result]:
        """Each target's latest result. That of a new target is its selection."""
        return {id: target.result for id, target in self._targets.items()}

    @property
    def copied_bytes(self) -> int:
        """Of pixels so far, between the host and the GPU."""
        return self._backend.copied_bytes

    def init(
        self, frame: Frame | Pixels, box: Iterable[float], timestamp: float | None = None
    ) -> Result:
        """Select target 1 by its x, y, w, h in pixels, and drop all others. Call it at any time."""
        target = self._select(frame, box, timestamp)
        for id in self.ids:
            self.remove(id)
        self._targets[1], self._next_id = target, 2
        return target.result

    def add(
        self,
        frame: Frame | Pixels,
        box: Iterable[float],
        timestamp: float | None = None,
        id: int | None = None,
    ) -> int:
        """Select one more target and return its id: `id`, or else one that has not been used."""
        if id is None:
            id = self._next_id
        if not isinstance(id, Integral) or not 0 <= id <= LARGEST_ID:
            raise InputError(f"the id is {id!r}: give a whole number from 0 to {LARGEST_ID}")
        if id in self._targets:
            raise InputError(f"there is already a target {id}: remove it, or give another id")
        if self._targets and self._has_expert_object:
            raise InputError("an expert object remembers one target: give each its own Tracker")
        if len(self._targets) == MOST_TARGETS:
            raise InputError(f"a tracker follows at most {MOST_TARGETS} targets: remove one first")
        id = int(id)
        self._targets[id] = self._select(frame, box, timestamp)
        self._next_id = max(self._next_id, id + 1)
        return id

    def remove(self, id: int) -> None:
        self._spares.append(self._target(id).select)
        del self._targets[id]

    def update(self, frame: Frame | Pixels, timestamp: float | None = None) -> Result:
        """`update_all`, for the result of the only target, or else of the oldest."""
        if not self._targets:
            raise InputError("there is no target yet: call init(frame, box) before update(frame)")
        return self._follow(self._targets.values(), frame, timestamp)[0]

    def update_all(
        self,
        frame: Frame | Pixels,
        timestamp: float | None = None,
        ids: Iterable[int] | None = None,
    ) -> dict[int, Result]:
        """Find every target, or those in `ids`, in a frame, which is neither changed nor kept.

        Timestamps are seconds on any clock. Without them, 30 fps is assumed.
        """
        targets = self._targets if ids is None else {id: self._target(id) for id in ids}
        return dict(zip(targets, self._follow(targets.values(), frame, timestamp), strict=True))

    def sample(
        self,
        frame: Frame | Pixels,
        window: Iterable[float],
        size: tuple[int, int],
        most_taps: int = 1,
    ) -> Image:
        """The window x, y, w, h as a new BGR image of `size` (width, height), on the host.

        Each of its pixels averages up to `most_taps` samples a side.
        """
        if most_taps not in (1, 2, 4, 8, 16):
            raise InputError(f"most_taps is {most_taps!r}: give 1, 2, 4, 8 or 16")
        longest_px = LARGEST_SAMPLE_PX // most_taps
        if len(size) != 2 or not all(isinstance(n, Integral) and 0 < n <= longest_px for n in size):
            raise InputError(f"the size is {size!r}: give a width and height of 1 to {longest_px}")
        values = tuple(map(float, window))
        if len(values) != 4 or not all(map(math.isfinite, values)) or min(values[2:]) <= 0:
            raise InputError(f"the window is {values}: give x, y and a positive w, h in pixels")
        return self._backend.sample(self._as_frame(frame), Box(*values), size, most_taps)

    def watch(self, watcher: Watcher) -> None:
        """For tools that time or record the networks' runs. It drops every target."""
        prepare = self._prepare
        self._prepare = lambda runtime: prepare(watcher.around(runtime))
        self._targets, self._spares = {}, []

    def draw_graph(self, id: int | None = None) -> Image:
        """A BGR picture of the And-Or graph that has been learned of a target, or of the oldest."""
        target = self._target(next(iter(self._targets), 1) if id is None else id)
        if (model := target.follower.part_model) is None:
            raise InputError("the pacnet method learns no graph: use hybrid or aog")
        return draw_graph(model)

    def _select(
        self, frame: Frame | Pixels, box: Iterable[float], timestamp: float | None
    ) -> _Target:
        """It uses spare tensors, so a failure harms no target."""
        frame, timestamp = self._as_frame(frame), _as_seconds(timestamp)
        selection = selected_box(box, frame.width, frame.height)
        if not self._spares:
            self._spares.append(self._prepare(self._backend.open_target()))
        follower = self._spares[-1](frame, selection)
        result = Result(State.TRACKING, selection, 1.0)
        return _Target(self._spares.pop(), follower, result, timestamp)

    def _target(self, id: int) -> _Target:
        if id not in self._targets:
            raise InputError(f"there is no target {id!r}: the ids are {list(self._targets)}")
        return self._targets[id]

    def _follow(
        self, targets: Collection[_Target], frame: Frame | Pixels, timestamp: float | None
    ) -> list[Result]:
        frame, timestamp = self._as_frame(frame), _as_seconds(timestamp)
        if len(targets) < 2:
            return [target.follow(frame, timestamp) for target in targets]
        return self._backend.run_together([partial(t.follow, frame, timestamp) for t in targets])

    def _as_frame(self, frame: Frame | Pixels) -> Frame:
        return self._gain.adjusted(frame if isinstance(frame, Frame) else self._frames.of(frame))


def _as_seconds(timestamp: float | None) -> float | None:
    if timestamp is None:
        return None
    if not isinstance(timestamp, (float, Real)) or not math.isfinite(timestamp):
        raise InputError(f"the timestamp is {timestamp!r}: give seconds, or None")
    return float(timestamp)
