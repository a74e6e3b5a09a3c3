"""Accuracy against time, from reports: python -m benchmarks.plot PICTURE.png FOLDER ..."""

import json
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from edge_tracker.cli.options import Parser


def main() -> None:
    parser = Parser("python -m benchmarks.plot", "Plot each folder's report.json, side by side.")
    parser.add_argument("picture", type=Path)
    parser.add_argument("folders", type=Path, nargs="+", help="from compare or ablation")
    options = parser.parse_args()
    figure = Figure(figsize=(5 * len(options.folders), 3.8), layout="constrained")
    panels = figure.subplots(1, len(options.folders), squeeze=False)[0]
    for axes, folder in zip(panels, options.folders, strict=True):
        for name, tracker in json.loads((folder / "report.json").read_bytes())["trackers"].items():
            point = tracker["overall"]["update_ms"], tracker["overall"]["auc"]
            axes.plot(*point, "o", color="tab:blue" if name.startswith("edge-track") else "grey")
            label = name.removeprefix("edge-track ")
            offset = (5, -11) if name == "edge-track" else (5, 3)  # its variants crowd around it
            axes.annotate(label, point, offset, textcoords="offset points", fontsize=8)
        axes.set(title=folder.name, xlabel="Mean time in update (ms)", ylabel="AUC", xscale="log")
        axes.set_xticks([0.5, 1, 2, 5])
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        axes.margins(0.2, 0.15)
        axes.grid(alpha=0.3)
    figure.savefig(options.picture, dpi=100)


if __name__ == "__main__":
    main()
