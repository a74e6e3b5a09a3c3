"""The closing summary of a run, kept in constant memory."""

import math
import time
from collections import Counter

from edge_tracker.control.link import Moment
from edge_tracker.result import State
from edge_tracker.tracker import Tracker

_BIN_RATIO = 1.01  # latencies are counted in bins 1% wide


class Summary:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._memory = tracker, ""
        self._started_s = time.perf_counter()
        self._states = Counter[State]()
        self._latency_bins = Counter[int]()
        self._frames = self._dropped = self._updates = self._expert_updates = 0

    def add(self, moment: Moment) -> None:
        self._states.update(result.state for result in moment.results.values())
        # On the first frame, targets are only selected.
        if self._frames and moment.results:
            self._updates += len(moment.results)
            self._expert_updates += sum(result.used_expert for result in moment.results.values())
            self._latency_bins[round(math.log(moment.latency_s * 1000, _BIN_RATIO))] += 1
        self._dropped = moment.number - self._frames
        self._frames += 1
        self._memory = moment.frame.memory

    def _percentile_ms(self, percent: int) -> float:
        remaining = self._latency_bins.total() * percent / 100
        for index in sorted(self._latency_bins):
            remaining -= self._latency_bins[index]
            if remaining <= 0:
                break
        return _BIN_RATIO**index

    def __str__(self) -> str:
        frames, seconds = self._frames, time.perf_counter() - self._started_s
        states = ", ".join(f"{self._states[state]} {state}" for state in State)
        pace = f"{frames} frames in {seconds:.1f} s, {frames / seconds:.1f} fps"
        text = f"{pace}, {self._dropped} dropped; {states}"
        if self._updates:
            latencies = ", ".join(f"p{p} {self._percentile_ms(p):.2f} ms" for p in (50, 95, 99))
            expert_share = self._expert_updates / self._updates
            text += f"\nlatency: {latencies}; expert on {expert_share:.0%} of updates"
        copied = self._tracker.copied_bytes / max(1, self._frames)
        return (
            f"{text}\nframes in {self._memory} memory; "
            f"{copied:,.0f} bytes a frame copied to and from the GPU"
        )
