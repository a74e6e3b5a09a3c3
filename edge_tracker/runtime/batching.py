"""Lets code that is written for one target share its programs' runs with other targets.

Each target's work runs in a greenlet, which a program's call parks. When all are parked, those that
wait for the same program are run as one batch, and resume.
"""

from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar

from greenlet import getcurrent, greenlet

from edge_tracker.geometry import Box
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.program import Outcome

Target = TypeVar("Target")


class Shared(Protocol[Target]):
    """A program that can run for many targets at once."""

    order: tuple[int, int]  # the lowest runs first

    def run(self, frame: Frame, targets: list[Target], reaches: list[Box]) -> None: ...


class Batcher(Generic[Target]):
    def __init__(self) -> None:
        self._scheduler: Any = None
        self._parked: dict[tuple[Shared[Target], Frame], list[tuple[Any, Target, Box]]] = {}

    def call(self, program: Shared[Target], target: Target, frame: Frame, reach: Box) -> None:
        """Returns once the program has run for this target."""
        if self._scheduler is None:
            program.run(frame, [target], [reach])
        else:
            self._parked.setdefault((program, frame), []).append((getcurrent(), target, reach))
            self._scheduler.switch()

    def run_together(self, jobs: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
        self._scheduler = getcurrent()
        try:
            # A switch gives what the job returns, if it ran to its end.
            outcomes = {(task := greenlet(job)): task.switch() for job in jobs}
            while self._parked:
                program, frame = min(self._parked, key=lambda key: key[0].order)
                tasks, targets, reaches = zip(*self._parked.pop((program, frame)), strict=True)
                program.run(frame, list(targets), list(reaches))
                for task in tasks:
                    outcomes[task] = task.switch()
            return list(outcomes.values())
        finally:
            self._scheduler = None
            self._parked.clear()
