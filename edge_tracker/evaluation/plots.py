"""Success, precision and normalised precision plots."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edge_tracker.evaluation import metrics

# Each curve's horizontal axis, and the measure that ranks it.
_PLOTS = {
    "success": ("IoU above", "auc"),
    "precision": ("Centre error up to (px)", "precision"),
    "normalised_precision": ("Centre error up to (target sizes)", "normalised_precision"),
}


def draw_plots(scores: Mapping[str, Sequence[metrics.Score]], folder: Path) -> None:
    for curve, (axis_label, measure) in _PLOTS.items():
        figure = Figure(figsize=(6, 4.5), layout="constrained")
        axes = figure.subplots()
        thresholds = metrics.THRESHOLDS[curve]
        for tracker, own in scores.items():
            mean = np.mean([score.curves[curve] for score in own], 0)
            axes.plot(thresholds, mean, label=f"{tracker} [{metrics.overall(own)[measure]:.3f}]")
        title = curve.replace("_", " ").capitalize()
        axes.set(
            title=title,
            xlabel=axis_label,
            ylabel="Share of frames",
            xlim=(0, thresholds[-1]),
            ylim=(0, 1),
        )
        axes.grid(alpha=0.3)
        axes.legend()
        figure.savefig(folder / f"{curve}.png", dpi=120)
