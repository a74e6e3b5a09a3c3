"""What each precision costs in accuracy: python -m calib.int8_accuracy SEQUENCES

It fails if one costs more than it may.
"""

import sys
import tempfile
from pathlib import Path

from calib.int8 import NETWORK
from edge_tracker import EdgeTrackError, Tracker
from edge_tracker.cli import options as opt
from edge_tracker.evaluation import metrics
from edge_tracker.evaluation.datasets import find_sequences
from edge_tracker.evaluation.report import evaluate
from edge_tracker.runtime.backends import BACKENDS
from edge_tracker.runtime.models import Models, write_models

MOST_AUC_LOST = {"fp32": 0.0, "fp16": 0.005, "int8": 0.015}


def _trackers(backend: str, models: Models) -> dict[str, Tracker]:
    trackers = {
        precision: Tracker(backend=backend, precision=precision, models=models.folder)
        for precision in MOST_AUC_LOST
    }
    if trackers["int8"].backend == "cpu":
        networks = models.contents()
        networks[NETWORK].forms["uint8"] = networks[NETWORK].forms["int8"]
        with tempfile.TemporaryDirectory() as folder:
            write_models(Path(folder), models.actor_context, networks)
            trackers["int8, TensorRT's form"] = Tracker(
                backend="cpu", precision="int8", models=folder
            )
    return trackers


def main(arguments: list[str] | None = None) -> int:
    parser = opt.Parser("python -m calib.int8_accuracy", "Score each precision against FP32.")
    parser.add_argument("sequences", type=Path, help="a folder, as for edge-track eval")
    parser.add_argument(
        "--starts", type=opt.count, default=3, help="each is also run backwards (default: 3)"
    )
    parser.add_argument("--backend", choices=BACKENDS, default="auto")
    parser.add_argument("--models", type=Path, metavar="DIR", help="default: the packaged ones")
    options = parser.parse_args(arguments)
    try:
        trackers = _trackers(options.backend, Models(options.models))
        report = evaluate(find_sequences(options.sequences), trackers, options.starts, reverse=True)
    except (EdgeTrackError, OSError) as error:
        sys.exit(str(error))
    print(report.table(), f"\nbackend: {trackers['fp32'].backend_description}", sep="\n")
    aucs = {name: metrics.overall(scores)["auc"] or 0.0 for name, scores in report.scores.items()}
    reference, failures = aucs.pop("fp32"), 0
    for name, auc in aucs.items():
        allowed = MOST_AUC_LOST[trackers[name].precision]
        failures += (is_over := not reference - auc <= allowed)
        verdict = "OVER" if is_over else "within"
        print(f"{name}: {auc - reference:+.4f} AUC, {verdict} the {allowed} that it may lose")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
