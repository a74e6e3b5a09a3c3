"""Shows 16-bit frames in 8 bits, steadily.

A thermal scene may span a few hundred counts, which drift, and jump when the camera recalibrates.
Stretching each frame by itself would flicker whenever something hot came into view.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from edge_tracker.geometry import Box
from edge_tracker.runtime.frame import Frame

Sample = Callable[[Frame, Box, tuple[int, int], int], NDArray[np.uint8]]

_PROBES_A_SIDE = 48
_NARROWEST_COUNTS = 128  # any more gain would only show an empty sky's noise
_MARGIN = 0.1  # of the span, beyond the 1st and 99th percentiles
_SHORTEST_TAIL_COUNTS = 512
_EASING = 0.05  # of the way to the wanted levels, each frame
_LARGEST_STEP = 0.005  # of the span, each frame
_FLATTEST = 8  # a picture with this many times too little contrast is a new scene


def _percentiles(ordered: NDArray[np.int32], *percents: int) -> list[int]:
    return [int(ordered[len(ordered) * percent // 100]) for percent in percents]


def _wanted_levels(ordered: NDArray[np.int32]) -> tuple[float, float]:
    lowest, low, high, highest = _percentiles(ordered, 1, 10, 90, 99)
    # A fire or the sun is left to saturate, or it would flatten everything else.
    tail = max(2 * (high - low), _SHORTEST_TAIL_COUNTS)
    black, white = max(lowest, low - tail), min(highest, high + tail)
    half_span = max((white - black) * (0.5 + _MARGIN), _NARROWEST_COUNTS / 2)
    return (black + white) / 2 - half_span, (black + white) / 2 + half_span


class AutoGain:
    """For one stream of frames. `sample` is the backend's, which can read frames on the GPU."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._probes = np.empty(0, np.int32)
        self._levels = 0.0, 0.0

    def adjusted(self, frame: Frame) -> Frame:
        """The same frame, with its `levels` set. Showing a frame again changes nothing."""
        if frame.is_deep:
            probes = self._probe(frame)
            if not np.array_equal(probes, self._probes):
                self._levels, self._probes = self._next_levels(probes), probes
            frame.levels = self._levels
        return frame

    def _probe(self, frame: Frame) -> NDArray[np.int32]:
        down, across = (math.ceil(side / _PROBES_A_SIDE) for side in (frame.height, frame.width))
        grid = frame.planes[0][::down, ::across]
        if not frame.on_gpu:
            return np.asarray(np.atleast_3d(grid)[..., :3], np.int32).ravel()  # without alpha
        size = grid.shape[1], grid.shape[0]
        low, high = (
            self._sample(Frame(grid.byte(index)), Box(0, 0, *size), size, 1)[..., 0].astype(
                np.int32
            )
            for index in (0, 1)
        )
        return (low + 256 * high).ravel()

    def _next_levels(self, probes: NDArray[np.int32]) -> tuple[float, float]:
        ordered = np.sort(probes)
        wanted = _wanted_levels(ordered)
        if len(probes) != len(self._probes):
            return wanted
        span = self._levels[1] - self._levels[0]
        lower, upper = _percentiles(ordered, 25, 75)
        if upper - lower > span or _FLATTEST * (wanted[1] - wanted[0]) < span:
            return wanted
        # What most of the picture has in common is drift, and is cancelled at once.
        changes = np.sort(probes - self._probes)
        quarter = len(changes) // 4
        drift = float(changes[quarter : len(changes) - quarter].mean())

        def eased(level: float, goal: float) -> float:
            step, limit = _EASING * (goal - level - drift), _LARGEST_STEP * span
            return level + drift + min(max(step, -limit), limit)

        return eased(self._levels[0], wanted[0]), eased(self._levels[1], wanted[1])
