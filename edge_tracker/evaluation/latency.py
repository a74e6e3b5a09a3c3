"""Times a tracker: its updates, the stages within them, and several targets at once."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import ParamSpec, TypeVar

import cv2
import numpy as np

from edge_tracker.errors import InputError
from edge_tracker.geometry import Box
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.program import Program, Runner, Sample, Tensor
from edge_tracker.tracker import Tracker
from edge_tracker.video import demo_scene
from edge_tracker.watching import Watcher

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

UPDATE = "update"
WARM_UP_FRAMES = 16

_DEMO_FRAMES_IN_VIEW = 110


class Demo:
    """The demo's car in plain view, played there and back without end."""

    def __init__(self, size: tuple[int, int]) -> None:
        scene = list(itertools.islice(demo_scene.aerial_scene(), _DEMO_FRAMES_IN_VIEW))
        self._size, self._pictures = size, [picture for picture, _ in scene]
        scale = np.tile(np.divide(size, demo_scene.SIZE), 2)
        self.box = Box(*(scale * np.array(scene[0][1])).tolist())

    def frames(self) -> Iterator[Frame]:
        """Each is made anew, which empties the processor's caches as decoding would."""
        pictures = self._pictures + self._pictures[-2:0:-1]
        return (Frame(cv2.resize(picture, self._size)) for picture in itertools.cycle(pictures))


class _Stopwatch(Watcher):
    def __init__(self) -> None:
        self.seconds = defaultdict[str, float](float)

    def program(self, program: Program, run: Runner, tensors: Mapping[str, Tensor]) -> Runner:
        return self._timed(" and ".join(program.networks), run) if program.networks else run

    def sample(self, sample: Sample) -> Sample:
        return self._timed("sampling", sample)

    def _timed(
        self, stage: str, function: Callable[Arguments, Outcome]
    ) -> Callable[Arguments, Outcome]:
        def timed(*arguments: Arguments.args, **options: Arguments.kwargs) -> Outcome:
            started_s = time.perf_counter()
            outcome = function(*arguments, **options)
            self.seconds[stage] += time.perf_counter() - started_s
            return outcome

        return timed


def update_seconds(
    tracker: Tracker, frames: Iterable[Frame], box: Box, count: int, targets: int = 1
) -> Iterator[float]:
    """The time of each of `count` updates, after a warm-up.

    Further targets are the same object, selected on later frames: each is then as much work as
    the first, but calls on the expert at other times.
    """
    frames = iter(frames)
    for number, frame in enumerate(itertools.islice(frames, WARM_UP_FRAMES)):
        result = tracker.update(frame) if number else tracker.init(frame, box)
        while len(tracker.ids) < targets * (number + 1) / WARM_UP_FRAMES:
            tracker.add(frame, result.box or box)
    elapsed_s = None
    for frame in itertools.islice(frames, count):
        started_s = time.perf_counter()
        tracker.update(frame)
        yield (elapsed_s := time.perf_counter() - started_s)
    if elapsed_s is None:
        raise InputError(f"the video is too short: give one of over {WARM_UP_FRAMES} frames")


def stage_seconds(
    tracker: Tracker, frames: Iterable[Frame], box: Box, count: int
) -> dict[str, list[float]]:
    """For one target: each stage's time on the frames where it ran. A stage includes its crops."""
    stopwatch, stages = _Stopwatch(), defaultdict[str, list[float]](list)
    tracker.watch(stopwatch)

    def restarting() -> Iterator[Frame]:
        for frame in frames:
            stopwatch.seconds.clear()
            yield frame

    updates: dict[str, list[float]] = {UPDATE: [], "  easy": [], "  with the expert": []}
    for elapsed_s in update_seconds(tracker, restarting(), box, count):
        updates[UPDATE].append(elapsed_s)
        is_easy = not tracker.results[1].used_expert
        updates["  easy" if is_easy else "  with the expert"].append(elapsed_s)
        rest = {"all else": elapsed_s - sum(stopwatch.seconds.values())}
        for stage, seconds in (stopwatch.seconds | rest).items():
            stages[stage].append(seconds)
    stages["all else"] = stages.pop("all else")
    return {name: times for name, times in (updates | stages).items() if times}
