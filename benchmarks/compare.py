"""Accuracy and speed beside the peers, in one process and on one thread.

python -m benchmarks.compare SEQUENCES --peers DIR [--only PEER ...] [--also SETTING ...]
"""

import argparse
from pathlib import Path

import cv2

from benchmarks.peers import make_peers
from edge_tracker.cli import options as opt
from edge_tracker.cli.evaluate import add_protocol_options
from edge_tracker.effort import EFFORTS
from edge_tracker.evaluation.datasets import find_sequences
from edge_tracker.evaluation.protocol import Trackable
from edge_tracker.evaluation.report import evaluate
from edge_tracker.methods import METHODS
from edge_tracker.video.files import silence_opencv


def main() -> None:
    parser = opt.Parser("python -m benchmarks.compare", "Score edge-track beside other trackers.")
    add_protocol_options(parser)
    parser.add_argument("--peers", type=Path, required=True, metavar="DIR", help="their models")
    parser.add_argument(
        "--only", nargs="+", choices=make_peers(Path()), help="default: all of them"
    )
    parser.add_argument(
        "--also", nargs="+", choices=[*METHODS, *EFFORTS], default=[], help="our other settings"
    )
    opt.add_tracker_options(parser)
    options = parser.parse_args()

    cv2.setNumThreads(1)
    silence_opencv()
    peers = make_peers(options.peers)
    trackers: dict[str, Trackable] = {"edge-track": opt.make_tracker(options)}
    for setting in options.also:
        changed = vars(options) | {"method" if setting in METHODS else "effort": setting}
        trackers[f"edge-track {setting}"] = opt.make_tracker(argparse.Namespace(**changed))
    trackers |= {name: peers[name]() for name in options.only or peers}
    report = evaluate(find_sequences(options.folder), trackers, options.starts, options.reverse)
    print(report.table())
    report.save(options.output)


if __name__ == "__main__":
    main()
