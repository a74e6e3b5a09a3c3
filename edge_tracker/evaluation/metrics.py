"""The field's measures of a tracker. docs/evaluation.md defines each."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edge_tracker.evaluation.annotations import Boxes
from edge_tracker.evaluation.protocol import Run

Values = NDArray[np.float64]

THRESHOLDS = {
    "success": np.linspace(0, 1, 21),
    "precision": np.arange(51.0),
    "normalised_precision": np.linspace(0, 0.5, 51),
}
_PRECISION_INDEX = 20  # 20 px, and 0.2 of the target's size
_BOOTSTRAP_DRAWS = 2000
CORRECT_IOU = 0.5  # confidence is the chance of at least this
_CONFIDENCE_BINS = 10
_FOUND_IOU = 0.3
_FOUND_WITHIN_S = 1.0
_SHORTEST_ABSENCE_S = 0.5


def overlaps(boxes: Boxes, truth: Boxes, clip_to: tuple[int, int] | None = None) -> Values:
    """IoU of each pair of rows: 0 where either is NaN."""
    corners = np.array([(b[:, :2], b[:, :2] + b[:, 2:]) for b in (boxes, truth)])
    if clip_to:
        # As GOT-10k's toolkit does: slide a box in from the top and left, and cut off the rest.
        corners = (corners - corners[:, :1].clip(max=0)).clip(0, clip_to)
    lows, highs = corners[:, 0], corners[:, 1]
    shared = (highs.min(0) - lows.max(0)).clip(0).prod(1)
    union = (highs - lows).prod(2).sum(0) - shared
    return np.asarray(np.nan_to_num(shared / np.maximum(union, 1e-12)).clip(0, 1))


@dataclass(frozen=True)
class Score:
    """One sequence, over all of its passes."""

    curves: dict[str, Values]
    # Each measure's value, and its weight beside other sequences: 1, or the frames it covers.
    measures: dict[str, tuple[float, float]]
    # For each band of confidence: its boxes, their summed confidence, and how many were correct.
    reliability: Values = field(default_factory=lambda: np.zeros((3, _CONFIDENCE_BINS)))


def _curves(run: Run, iou: Values) -> dict[str, Values]:
    present = np.isfinite(run.truth[:, 0])
    boxes, truth = run.boxes[present], run.truth[present]
    offsets = boxes[:, :2] - truth[:, :2] + (boxes[:, 2:] - truth[:, 2:]) / 2
    # A missing box gives NaN, which is within no threshold.
    errors = {
        "precision": np.hypot(*offsets.T),
        "normalised_precision": np.hypot(*(offsets / truth[:, 2:]).T),
    }
    curves = {name: (error[:, None] <= THRESHOLDS[name]).mean(0) for name, error in errors.items()}
    return {"success": (iou[present, None] > THRESHOLDS["success"]).mean(0), **curves}


def _long_term_f(run: Run, iou: Values) -> float:
    """The harmonic mean of credit / claimed frames and credit / present frames."""
    credit = iou[run.claimed].sum()
    return float(2 * credit / (run.claimed.sum() + np.isfinite(run.truth[:, 0]).sum()))


def _returns_found(run: Run, iou: Values) -> NDArray[np.bool_]:
    """For each time that the target comes back, whether it is soon tracked again."""
    present_s = run.times_s[np.isfinite(run.truth[:, 0])]
    returns_s = present_s[1:][
        np.diff(present_s) > _SHORTEST_ABSENCE_S + np.diff(run.times_s).min(initial=np.inf)
    ]
    delays_s = run.times_s[run.claimed & (iou > _FOUND_IOU)] - returns_s[:, None]
    return np.asarray(((delays_s >= 0) & (delays_s <= _FOUND_WITHIN_S + 1e-6)).any(1))


def _reliability(run: Run, iou: Values) -> Values:
    has_box = np.isfinite(run.boxes[1:, 0])
    confidences, is_correct = run.confidences[1:][has_box], iou[1:][has_box] >= CORRECT_IOU
    bands = (confidences * _CONFIDENCE_BINS).astype(int).clip(0, _CONFIDENCE_BINS - 1)
    return np.array(
        [np.bincount(bands, w, _CONFIDENCE_BINS) for w in (None, confidences, is_correct)], float
    )


def calibration_error(reliability: Values) -> float:
    """The mean gap between confidence and the share that is correct, over the bands."""
    counts, confidences, correct = reliability
    return float(np.abs(confidences - correct).sum() / max(counts.sum(), 1))


def pooled(values: Sequence[NDArray[np.generic]]) -> tuple[float, float]:
    """The mean over all frames, and how many there are."""
    joined = np.concatenate(values)
    return float(joined.mean()) if len(joined) else 0.0, len(joined)


def costs(
    used_expert: Sequence[NDArray[np.bool_]], seconds: Sequence[Values]
) -> dict[str, tuple[float, float]]:
    """Each array has a value for every update of one pass."""
    return {
        "expert_share": pooled(used_expert),
        "update_ms": pooled([values * 1000 for values in seconds]),
    }


def score(runs: Sequence[Run]) -> Score:
    ious = [overlaps(run.boxes, run.truth, run.clip_to) for run in runs]
    each = [_curves(run, iou) for run, iou in zip(runs, ious, strict=True)]
    curves = {name: np.mean([curves[name] for curves in each], 0) for name in THRESHOLDS}
    # GOT-10k's measures leave out the first frame, whose box is given.
    later = [iou[1:][np.isfinite(run.truth[1:, 0])] for run, iou in zip(runs, ious, strict=True)]
    measures = {
        "auc": (curves["success"].mean(), 1.0),
        "precision": (curves["precision"][_PRECISION_INDEX], 1.0),
        "normalised_precision": (curves["normalised_precision"][_PRECISION_INDEX], 1.0),
        "ao": pooled(later),
        "sr50": pooled([iou > 0.5 for iou in later]),
        "sr75": pooled([iou > 0.75 for iou in later]),
        "f": (np.mean(list(map(_long_term_f, runs, ious))), 1.0),
        "absent_admitted": pooled([~run.claimed[np.isnan(run.truth[:, 0])] for run in runs]),
        "refound": pooled(list(map(_returns_found, runs, ious))),
        **costs([run.used_expert[1:] for run in runs], [run.seconds[1:] for run in runs]),
    }
    return Score(curves, measures, np.sum(list(map(_reliability, runs, ious)), 0))


def overall(scores: Sequence[Score]) -> dict[str, float | None]:
    """Each measure over all sequences. None where no frame bears on it."""
    totals: dict[str, float | None] = {}
    for name in scores[0].measures:
        values, weights = np.array([score.measures[name] for score in scores]).T
        totals[name] = float(np.average(values, weights=weights)) if weights.any() else None
    return totals


def confidence_intervals(scores: Sequence[Score]) -> dict[str, tuple[float, float]]:
    """95% intervals, from drawing whole sequences: the passes over one are not independent."""
    draws = np.random.default_rng(0).integers(len(scores), size=(_BOOTSTRAP_DRAWS, len(scores)))
    intervals = {}
    for name in scores[0].measures:
        values, weights = np.array([score.measures[name] for score in scores]).T
        if weights.any():
            counted = draws[weights[draws].any(1)]
            low, high = np.percentile(np.average(values[counted], 1, weights[counted]), (2.5, 97.5))
            intervals[name] = float(low), float(high)
    return intervals
