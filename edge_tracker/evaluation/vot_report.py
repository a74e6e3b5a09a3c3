"""Scores a tracker by VOT's reset protocol, and presents the result."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edge_tracker.evaluation import vot_metrics
from edge_tracker.evaluation.datasets import Sequence
from edge_tracker.evaluation.metrics import Values
from edge_tracker.evaluation.presentation import (
    COST_HEADINGS,
    Row,
    format_table,
    with_progress,
    write_report,
)
from edge_tracker.evaluation.protocol import Trackable
from edge_tracker.evaluation.vot_protocol import ResetRun, run_with_resets

_HEADINGS = {
    "accuracy": "A",
    "failures": "fails",
    "failures_per_100_frames": "R",
    "eao": "EAO",
    **COST_HEADINGS,
}


@dataclass(frozen=True)
class VotReport:
    tracker: str
    sequences: list[str]
    runs: list[ResetRun]  # in the order of `sequences`
    eao_range: tuple[int, int]

    @cached_property
    def curve(self) -> Values:
        return vot_metrics.expected_overlaps(self.runs)

    @property
    def covered_range(self) -> tuple[int, int] | None:
        return vot_metrics.covered_range(self.curve, self.eao_range)

    def overall(self) -> dict[str, float | None]:
        eao = vot_metrics.expected_average_overlap(self.curve, self.eao_range)
        return {"eao": eao, **vot_metrics.overall(self.runs)}

    def _sequence_rows(self) -> list[Row]:
        return [
            (name, vot_metrics.overall([run]))
            for name, run in zip(self.sequences, self.runs, strict=True)
        ]

    def _eao_note(self) -> str:
        asked = "{}-{}".format(*self.eao_range)
        if self.covered_range == self.eao_range:
            return f"EAO is over lengths {asked}"
        outcome = "no EAO"
        if self.covered_range:
            outcome = "EAO is over lengths {}-{} only".format(*self.covered_range)
        return (
            f"{outcome}: no sequence runs more than {len(self.curve)} frames past its start, "
            f"so give an --eao-range that ends there, or longer sequences for {asked}"
        )

    def table(self) -> str:
        rows = [*self._sequence_rows(), ("overall", self.overall())]
        return f"{format_table(_HEADINGS, rows)}\n{self._eao_note()}"

    def save(self, folder: Path) -> None:
        # matplotlib is slow to import.
        from edge_tracker.evaluation.plots import draw_expected_overlap

        overall = self.overall()
        scores = {
            "overall": overall,
            "sequences": [{"name": name, **values} for name, values in self._sequence_rows()],
            "expected_overlaps": self.curve.tolist(),
        }
        ranges = {"eao_range": self.eao_range, "eao_range_covered": self.covered_range}
        write_report(folder, "vot", {**ranges, "trackers": {self.tracker: scores}})
        draw_expected_overlap(self.tracker, self.curve, overall["eao"], self.covered_range, folder)


def evaluate_with_resets(
    sequences: list[Sequence],
    name: str,
    tracker: Trackable,
    eao_range: tuple[int, int] = vot_metrics.VOT2019_EAO_RANGE,
) -> VotReport:
    runs = [run_with_resets(sequence, tracker) for sequence in with_progress(sequences)]
    return VotReport(name, [sequence.name for sequence in sequences], runs, eao_range)
