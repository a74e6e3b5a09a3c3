"""The closing summary of a run, kept in constant memory."""

import math
import time
from collections import Counter

from edge_tracker.result import State
from edge_tracker.video.writers import Row

_BIN_RATIO = 1.01  # latencies are counted in bins 1% wide


class Summary:
    def __init__(self) -> None:
        self._started_s = time.perf_counter()
        self._states = Counter[State]()
        self._latency_bins = Counter[int]()
        self._dropped = self._expert_frames = 0

    def add(self, row: Row, update_s: float | None) -> None:
        """`update_s` is None on the frame where the target was selected."""
        self._states[row.result.state] += 1
        self._dropped += row.dropped_before
        self._expert_frames += row.result.used_expert
        if update_s is not None:
            self._latency_bins[round(math.log(update_s * 1000, _BIN_RATIO))] += 1

    def _percentile_ms(self, percent: int) -> float:
        remaining = self._latency_bins.total() * percent / 100
        for index in sorted(self._latency_bins):
            remaining -= self._latency_bins[index]
            if remaining <= 0:
                break
        return _BIN_RATIO**index

    def __str__(self) -> str:
        frames, seconds = self._states.total(), time.perf_counter() - self._started_s
        states = ", ".join(f"{self._states[state]} {state}" for state in State)
        pace = f"{frames} frames in {seconds:.1f} s, {frames / seconds:.1f} fps"
        text = f"{pace}, {self._dropped} dropped; {states}"
        if updates := self._latency_bins.total():
            latencies = ", ".join(f"p{p} {self._percentile_ms(p):.2f} ms" for p in (50, 95, 99))
            expert_share = self._expert_frames / updates
            text += f"\nupdate latency: {latencies}; expert on {expert_share:.0%} of frames"
        return text
