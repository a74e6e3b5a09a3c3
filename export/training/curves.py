"""A stage's figures over its steps, as JSON lines and as a picture."""

import json
from pathlib import Path

from matplotlib.figure import Figure


def log_figures(path: Path, step: int, figures: dict[str, float]) -> None:
    """Add a line to the .jsonl file at `path`, and draw its .png again."""
    earlier = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    # A run that was cut short may have logged steps that it now repeats.
    rows = [*(row for row in earlier if row["step"] < step), {"step": step, **figures}]
    partial = path.with_suffix(".partial")
    partial.write_text("".join(json.dumps(row) + "\n" for row in rows))
    partial.replace(path)

    figure = Figure(figsize=(3 * len(figures), 2.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(figures), squeeze=False)[0], figures, strict=True):
        axes.plot([row["step"] for row in rows], [row[name] for row in rows], ".-")
        axes.set(title=name, xlabel="step")
    figure.savefig(path.with_suffix(".png"), dpi=80)
