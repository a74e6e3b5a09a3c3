"""Watches programs as they run, to time them or to see their tensors."""

from collections.abc import Callable, Mapping

from edge_tracker.geometry import Box
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.program import Image, Program, Runner, Runtime, Tensor


class Watcher:
    """Each method returns what is called in place of the function that it is given."""

    def program(self, program: Program, run: Runner, tensors: Mapping[str, Tensor]) -> Runner:
        return run

    def sample(self, sample: Callable[..., Image]) -> Callable[..., Image]:
        return sample


class WatchedRuntime:
    def __init__(self, runtime: Runtime, watcher: Watcher) -> None:
        self._runtime, self._watcher, self.host = runtime, watcher, runtime.host
        self._sample = watcher.sample(runtime.sample)

    def prepare(self, program: Program) -> Runner:
        return self._watcher.program(program, self._runtime.prepare(program), self.host)

    def sample(self, frame: Frame, window: Box, size: tuple[int, int], most_taps: int = 1) -> Image:
        return self._sample(frame, window, size, most_taps)
