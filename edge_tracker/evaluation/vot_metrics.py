"""VOT's accuracy, robustness and expected average overlap. docs/evaluation.md defines each."""

from collections.abc import Sequence

import numpy as np

from edge_tracker.evaluation import metrics
from edge_tracker.evaluation.vot_protocol import ResetRun

VOT2019_EAO_RANGE = (46, 291)
_BURN_IN_FRAMES = 10  # the start is the first of them


def _failures(run: ResetRun) -> int:
    return sum(fragment.failed for fragment in run.fragments)


def _score(run: ResetRun) -> metrics.Score:
    settled = np.concatenate([part.overlaps[_BURN_IN_FRAMES - 1 :] for part in run.fragments])
    accuracy, counted_frames = metrics.pooled([settled[np.isfinite(settled)]])
    measures = {
        "accuracy": (accuracy, run.frames if counted_frames else 0),
        "failures_per_100_frames": (100 * _failures(run) / run.frames, run.frames),
        **metrics.costs([np.array(run.used_expert)], [np.array(run.seconds)]),
    }
    return metrics.Score({}, measures)


def overall(runs: Sequence[ResetRun]) -> dict[str, float | None]:
    """All but EAO. Each sequence weighs as much as it has frames."""
    return {"failures": sum(map(_failures, runs)), **metrics.overall(list(map(_score, runs)))}


def expected_overlaps(runs: Sequence[ResetRun]) -> metrics.Values:
    """The average overlap to expect over the 1, 2, 3, ... frames that follow a start.

    The curve ends with the longest sequence: past that, only failures would be left to count.
    """
    longest = max(run.target_frames for run in runs) - 1
    totals, counts = np.zeros(longest), np.zeros(longest)
    for fragment in (fragment for run in runs for fragment in run.fragments):
        overlaps = np.array(fragment.overlaps)
        overlaps = overlaps[np.isfinite(overlaps)]
        # A failure scores zero from then on. An unfinished fragment says nothing past its end.
        if fragment.failed:
            overlaps = np.pad(overlaps, (0, longest - len(overlaps)))
        totals[: len(overlaps)] += overlaps.cumsum()
        counts[: len(overlaps)] += 1
    return totals / counts / np.arange(1, longest + 1)


def covered_range(curve: metrics.Values, eao_range: tuple[int, int]) -> tuple[int, int] | None:
    """The part of the interval that the sequences are long enough for."""
    low, high = eao_range
    return (low, min(high, len(curve))) if low <= len(curve) else None


def expected_average_overlap(curve: metrics.Values, eao_range: tuple[int, int]) -> float | None:
    covered = covered_range(curve, eao_range)
    return float(curve[covered[0] - 1 : covered[1]].mean()) if covered else None
