"""The table, the JSON file and the progress bar that every protocol shares."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from tqdm import tqdm

from edge_tracker.evaluation.datasets import Sequence

REPORT_FORMAT = 1
COST_HEADINGS = {"expert_share": "expert", "update_ms": "ms"}

Row = tuple[str, Mapping[str, float | None]]


def with_progress(sequences: list[Sequence]) -> Iterable[Sequence]:
    return tqdm(sequences, unit="sequence", leave=False, disable=None)


def _cell(value: float | None) -> str:
    if value is None:
        return "-"
    return str(value) if isinstance(value, int) else f"{value:.3f}"


def format_table(headings: Mapping[str, str], rows: list[Row]) -> str:
    """`headings` holds each column's heading, by the name of its measure."""
    lines = [("", list(headings.values()))]
    lines += [(label, [_cell(values.get(name)) for name in headings]) for label, values in rows]
    width = max(len(label) for label, _ in lines)
    return "\n".join(
        label.ljust(width) + "".join(f" {cell:>7}" for cell in cells) for label, cells in lines
    )


def write_report(folder: Path, protocol: str, fields: Mapping[str, object]) -> None:
    report = {"format": REPORT_FORMAT, "protocol": protocol, **fields}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.json").write_text(json.dumps(report, indent=1) + "\n")
