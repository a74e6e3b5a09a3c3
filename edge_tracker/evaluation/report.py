"""Scores a set of trackers, and presents the result as a table, JSON and plots."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from edge_tracker.evaluation import metrics
from edge_tracker.evaluation.datasets import Sequence
from edge_tracker.evaluation.protocol import Trackable, run_sequence

REPORT_FORMAT = 1

_HEADINGS = {
    "auc": "AUC",
    "precision": "P@20",
    "normalised_precision": "P-norm",
    "ao": "AO",
    "sr50": "SR.50",
    "sr75": "SR.75",
    "f": "F",
    "absent_admitted": "absent",
    "expert_share": "expert",
    "update_ms": "ms",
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
        rows: list[tuple[str, Mapping[str, float | None]]] = []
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
        width = max(len(label) for label, _ in rows)
        lines = [" " * width + "".join(f"{heading:>8}" for heading in _HEADINGS.values())]
        for label, values in rows:
            cells = (
                "-" if values.get(name) is None else f"{values[name]:.3f}" for name in _HEADINGS
            )
            lines.append(label.ljust(width) + "".join(f"{cell:>8}" for cell in cells))
        return "\n".join(lines)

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
        report = {
            "format": REPORT_FORMAT,
            "starts": self.starts,
            "reverse": self.reverse,
            "trackers": trackers,
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.json").write_text(json.dumps(report, indent=1) + "\n")
        draw_plots(self.scores, folder)


def evaluate(
    sequences: list[Sequence],
    trackers: Mapping[str, Trackable],
    starts: int = 1,
    reverse: bool = False,
) -> Report:
    scores: dict[str, list[metrics.Score]] = {name: [] for name in trackers}
    for sequence in tqdm(sequences, unit="sequence", leave=False, disable=None):
        for name, runs in run_sequence(sequence, trackers, starts, reverse).items():
            scores[name].append(metrics.score(runs))
    return Report([sequence.name for sequence in sequences], scores, starts, reverse)
