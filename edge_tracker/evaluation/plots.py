"""Success, precision, normalised precision, reliability and expected overlap plots."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge_tracker.evaluation import metrics

# Each curve's horizontal axis, and the measure that ranks it.
_PLOTS = {
    "success": ("IoU above", "auc"),
    "precision": ("Centre error up to (px)", "precision"),
    "normalised_precision": ("Centre error up to (target sizes)", "normalised_precision"),
}


@contextmanager
def _plot(folder: Path, name: str, x_label: str, y_label: str, x_end: float) -> Iterator[Axes]:
    figure = Figure(figsize=(6, 4.5), layout="constrained")
    axes = figure.subplots()
    yield axes
    title = name.replace("_", " ").capitalize()
    axes.set(title=title, xlabel=x_label, ylabel=y_label, xlim=(0, x_end), ylim=(0, 1))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(folder / f"{name}.png", dpi=120)


def draw_plots(scores: Mapping[str, Sequence[metrics.Score]], folder: Path) -> None:
    for curve, (x_label, measure) in _PLOTS.items():
        thresholds = metrics.THRESHOLDS[curve]
        with _plot(folder, curve, x_label, "Share of frames", thresholds[-1]) as axes:
            for tracker, own in scores.items():
                mean = np.mean([score.curves[curve] for score in own], 0)
                label = f"{tracker} [{metrics.overall(own)[measure]:.3f}]"
                axes.plot(thresholds, mean, label=label)
    _draw_reliability(scores, folder)


def _draw_reliability(scores: Mapping[str, Sequence[metrics.Score]], folder: Path) -> None:
    correct_label = f"Share of boxes with IoU of {metrics.CORRECT_IOU} or more"
    with _plot(folder, "reliability", "Confidence", correct_label, 1) as axes:
        axes.plot((0, 1), (0, 1), "--", color="grey", linewidth=1)
        for tracker, own in scores.items():
            bands = np.sum([score.reliability for score in own], 0)
            counts, confidences, correct = bands[:, bands[0] > 0]
            label = f"{tracker} [error {metrics.calibration_error(bands):.3f}]"
            axes.plot(confidences / counts, correct / counts, label=label)
            axes.scatter(confidences / counts, correct / counts, 8 + 300 * counts / counts.sum())


def draw_expected_overlap(
    tracker: str,
    curve: metrics.Values,
    eao: float | None,
    eao_range: tuple[int, int] | None,
    folder: Path,
) -> None:
    labels = "Frames after a start", "Average overlap"
    with _plot(folder, "expected_overlap", *labels, max(len(curve), 1)) as axes:
        label = tracker if eao is None else f"{tracker} [{eao:.3f}]"
        axes.plot(np.arange(1, len(curve) + 1), curve, label=label)
        if eao_range:
            axes.axvspan(*eao_range, color="grey", alpha=0.15, label="EAO interval")
