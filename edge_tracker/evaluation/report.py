"""Scores a set of trackers, and presents the result as a table, JSON and plots."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from edge_tracker.evaluation import metrics
from edge_tracker.evaluation.datasets import Sequence
from edge_tracker.evaluation.presentation import (
    COST_HEADINGS,
    Row,
    format_table,
    with_progress,
    write_report,
)
from edge_tracker.evaluation.protocol import Trackable, run_sequence

_HEADINGS = {
    "auc": "AUC",
    "precision": "P@20",
    "normalised_precision": "P-norm",
    "ao": "AO",
    "sr50": "SR.50",
    "sr75": "SR.75",
    "f": "F",
    "absent_admitted": "absent",
    "refound": "refound",
    **COST_HEADINGS,
}


@dataclass(frozen=True)
class Report:
    sequences: list[str]
    scores: dict[str, list[metrics.Score]]  # by tracker, in the order of `sequences`
    starts: int
    reverse: bool

    def _intervals(self, tracker: str) -> dict[str, tuple[float, float]]:
        if len(self.sequences) == 1 or (self.starts == 1 and not self.reverse):
            return {}
        return metrics.confidence_intervals(self.scores[tracker])

    def table(self) -> str:
        """Each sequence has a row too, if there is only one tracker."""
        rows: list[Row] = []
        for tracker, scores in self.scores.items():
            if len(self.scores) == 1:
                rows += [
                    (name, metrics.overall([one]))
                    for name, one in zip(self.sequences, scores, strict=True)
                ]
            rows.append((tracker if len(self.scores) > 1 else "overall", metrics.overall(scores)))
            if intervals := self._intervals(tracker):
                for end, label in enumerate(("  95% from", "  95% to")):
                    rows.append((label, {name: ends[end] for name, ends in intervals.items()}))
        return format_table(_HEADINGS, rows)

    def save(self, folder: Path) -> None:
        from edge_tracker.evaluation.plots import draw_plots  # matplotlib is slow to import

        trackers = {
            tracker: {
                "overall": metrics.overall(scores),
                "intervals": self._intervals(tracker),
                "sequences": [
                    {"name": name, **metrics.overall([one])}
                    for name, one in zip(self.sequences, scores, strict=True)
                ],
            }
            for tracker, scores in self.scores.items()
        }
        options = {"starts": self.starts, "reverse": self.reverse}
        write_report(folder, "one-pass", {**options, "trackers": trackers})
        draw_plots(self.scores, folder)


def evaluate(
    sequences: list[Sequence],
    trackers: Mapping[str, Trackable],
    starts: int = 1,
    reverse: bool = False,
) -> Report:
    scores: dict[str, list[metrics.Score]] = {name: [] for name in trackers}
    for sequence in with_progress(sequences):
        for name, runs in run_sequence(sequence, trackers, starts, reverse).items():
            scores[name].append(metrics.score(runs))
    return Report([sequence.name for sequence in sequences], scores, starts, reverse)
