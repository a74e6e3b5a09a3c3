"""`edge-track eval`"""

import logging
from pathlib import Path

from edge_tracker.cli import options as opt
from edge_tracker.evaluation.datasets import find_sequences
from edge_tracker.evaluation.report import evaluate

_log = logging.getLogger(__name__)


def add_protocol_options(parser: opt.Parser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        help="sequences in our layout, or OTB's, UAV123's, LaSOT's, GOT-10k's or VOT's",
    )
    parser.add_argument(
        "--starts",
        type=opt.count,
        default=1,
        metavar="N",
        help="start each sequence at N evenly spread frames (default: 1)",
    )
    parser.add_argument("--reverse", action="store_true", help="also run each sequence backwards")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("edge-track-eval"),
        metavar="DIR",
        help="for report.json and the plots (default: %(default)s)",
    )


def run(arguments: list[str]) -> int:
    parser = opt.Parser("edge-track eval", "Score the tracker on a folder of labelled sequences.")
    add_protocol_options(parser)
    opt.add_tracker_options(parser)
    options = parser.parse_args(arguments)
    sequences = find_sequences(options.folder)
    options.output.mkdir(parents=True, exist_ok=True)
    report = evaluate(
        sequences, {"edge-track": opt.make_tracker(options)}, options.starts, options.reverse
    )
    print(report.table())
    report.save(options.output)
    _log.info("wrote report.json and the plots to %s", options.output)
    return 0
