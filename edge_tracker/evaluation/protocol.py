"""Runs trackers over sequences: from one start or several, forwards and backwards."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge_tracker.errors import InputError
from edge_tracker.evaluation.annotations import Boxes
from edge_tracker.evaluation.datasets import Sequence
from edge_tracker.geometry import Box
from edge_tracker.result import Result, State
from edge_tracker.runtime.frame import Frame
from edge_tracker.video.files import ImageFolder, read_image
from edge_tracker.video.writers import writing_to

# Gives the frames with these numbers, each with its time in seconds.
Reader = Callable[[range], Iterable[tuple[Frame, float]]]


class Trackable(Protocol):
    """What can be scored: our tracker, or an adapter around another."""

    def init(self, frame: Frame, box: Box, timestamp: float) -> Result: ...

    def update(self, frame: Frame, timestamp: float) -> Result: ...


@dataclass(frozen=True)
class Run:
    """One tracker's pass from one start. Each array has a row a frame, the start included."""

    truth: Boxes
    boxes: Boxes
    claimed: NDArray[np.bool_]
    used_expert: NDArray[np.bool_]
    seconds: NDArray[np.float64]
    confidences: NDArray[np.float64]
    times_s: NDArray[np.float64]
    clip_to: tuple[int, int] | None = None


def plan_passes(boxes: Boxes, starts: int, reverse: bool) -> list[range]:
    """Starts are spread evenly over the frames that show the target. Each pass runs to the end."""
    present = np.flatnonzero(np.isfinite(boxes[:, 0]))
    places = np.unique(np.arange(starts) * len(present) // starts)
    passes = [range(first, len(boxes)) for first in present[places]]
    if reverse:
        passes += [range(first, -1, -1) for first in present[::-1][places]]
    return passes


@contextmanager
def open_reader(sequence: Sequence, passes: int = 1) -> Iterator[Reader]:
    """A refusal inside the block names the sequence."""
    try:
        with _reader(sequence, passes) as read:
            yield read
    except InputError as error:
        if str(error).startswith(f"{sequence.name} has "):
            raise
        raise InputError(f"in {sequence.name}, {error}") from None


@contextmanager
def _reader(sequence: Sequence, passes: int) -> Iterator[Reader]:
    recording = sequence.recording
    if isinstance(recording, ImageFolder):
        yield lambda numbers: (
            (read_image(recording.images[n]), n / recording.frames_per_second) for n in numbers
        )
        return

    def decode(numbers: range) -> Iterator[tuple[Frame, float]]:
        for frame, number, time_s, _ in recording.frames():
            if number in numbers:
                yield frame, time_s
        sequence.check_length(number + 1)

    if passes == 1:
        yield decode
        return
    # A video cannot be read backwards, and may not fit in memory.
    with tempfile.TemporaryFile() as spool:
        places = []
        for frame, time_s in decode(range(len(sequence.boxes))):
            pixels = frame.planes[0]
            places.append((spool.tell(), pixels.shape, pixels.dtype, time_s))
            with writing_to(f"decoded frames to {tempfile.gettempdir()}, which TMPDIR sets"):
                spool.write(pixels.data)
                spool.flush()

        def reread(numbers: range) -> Iterator[tuple[Frame, float]]:
            for number in numbers:
                start, shape, dtype, time_s = places[number]
                pixels = np.empty(shape, dtype)
                spool.seek(start)
                spool.readinto(pixels.data)
                yield Frame(pixels), time_s

        yield reread


def opening(sequence: Sequence, count: int) -> list[tuple[Frame, Box | None]]:
    """Up to `count` frames, each with its box, from the first that shows the target."""
    (numbers,) = plan_passes(sequence.boxes, starts=1, reverse=False)
    with open_reader(sequence) as read:
        return [
            (frame, Box(*row.tolist()) if np.isfinite(row[0]) else None)
            for row, (frame, _) in zip(sequence.boxes[numbers[:count]], read(numbers), strict=False)
        ]


def timed_step(
    tracker: Trackable, frame: Frame, timestamp: float, start: Box | None = None
) -> tuple[Result, float]:
    """An update, or an init if there is a box to start on, and the seconds that it took."""
    started_s = time.perf_counter()
    result = tracker.init(frame, start, timestamp) if start else tracker.update(frame, timestamp)
    return result, time.perf_counter() - started_s


def _one_pass(sequence: Sequence, numbers: range, read: Reader, tracker: Trackable) -> Run:
    truth = sequence.boxes[numbers]
    results: list[Result] = []
    seconds, times_s = [], []
    for frame, time_s in read(numbers):
        timestamp = time_s * numbers.step  # so that time also advances when played backwards
        start = None if results else Box(*truth[0].tolist())
        result, elapsed_s = timed_step(tracker, frame, timestamp, start)
        results.append(result)
        seconds.append(elapsed_s)
        times_s.append(timestamp)
    return Run(
        truth,
        np.array([truth[0], *(result.box or [np.nan] * 4 for result in results[1:])]),
        np.array([result.state == State.TRACKING for result in results]),
        np.array([result.used_expert for result in results]),
        np.array(seconds),
        np.array([result.confidence for result in results]),
        np.array(times_s),
        (frame.width, frame.height) if sequence.clip_to_frame else None,
    )


def run_sequence(
    sequence: Sequence, trackers: Mapping[str, Trackable], starts: int = 1, reverse: bool = False
) -> dict[str, list[Run]]:
    passes = plan_passes(sequence.boxes, starts, reverse)
    with open_reader(sequence, len(passes)) as read:
        return {
            name: [_one_pass(sequence, numbers, read, tracker) for numbers in passes]
            for name, tracker in trackers.items()
        }
