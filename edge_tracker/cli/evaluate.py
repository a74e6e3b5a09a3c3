"""`edge-track eval`"""

import argparse
import logging
import re
from pathlib import Path

from edge_tracker.cli import options as opt
from edge_tracker.errors import InputError
from edge_tracker.evaluation.datasets import find_sequences, read_got10k_split
from edge_tracker.evaluation.report import Report, evaluate
from edge_tracker.evaluation.submission import write_submission
from edge_tracker.evaluation.vot_metrics import VOT2019_EAO_RANGE
from edge_tracker.evaluation.vot_report import VotReport, evaluate_with_resets
from edge_tracker.video.writers import writing_to

_TRACKER_NAME = "edge-track"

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


def _eao_range(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*[-,:]\s*([0-9]{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a range of lengths in frames: write it like 46-291, from 1 up"
        )
    return int(match[1]), int(match[2])


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = opt.Parser("edge-track eval", "Score the tracker on a folder of labelled sequences.")
    add_protocol_options(parser)
    parser.add_argument(
        "--protocol",
        choices=("one-pass", "vot", "got10k-submission"),
        default="one-pass",
        help="vot restarts the tracker after each failure; got10k-submission writes the zip for "
        "GOT-10k's server into --output (default: %(default)s)",
    )
    parser.add_argument(
        "--eao-range",
        type=_eao_range,
        metavar="LOW-HIGH",
        help="the lengths in frames that vot's EAO averages over "
        "(default: {}-{}, as in VOT2019)".format(*VOT2019_EAO_RANGE),
    )
    opt.add_tracker_options(parser)
    options = parser.parse_args(arguments)
    for option, given, protocol in (
        ("--starts", options.starts != 1, "one-pass"),
        ("--reverse", options.reverse, "one-pass"),
        ("--eao-range", options.eao_range, "vot"),
    ):
        if given and options.protocol != protocol:
            parser.error(
                f"{option} does not apply to --protocol {options.protocol}: "
                f"leave it out, or use --protocol {protocol}"
            )
    return options


def run(arguments: list[str]) -> int:
    options = _parse(arguments)
    submitting = options.protocol == "got10k-submission"
    sequences = (read_got10k_split if submitting else find_sequences)(options.folder)
    tracker = opt.make_tracker(options)
    try:
        options.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make the folder {options.output} ({error.strerror}): give another --output"
        ) from None
    _log.info("backend: %s", tracker.backend_description)
    if submitting:
        path = write_submission(sequences, tracker, options.output)
        _log.info("wrote %s: upload it to GOT-10k's evaluation server", path)
        return 0
    report: Report | VotReport
    if options.protocol == "vot":
        eao_range = options.eao_range or VOT2019_EAO_RANGE
        report = evaluate_with_resets(sequences, _TRACKER_NAME, tracker, eao_range)
    else:
        report = evaluate(sequences, {_TRACKER_NAME: tracker}, options.starts, options.reverse)
    # An hour's scores must survive the failure of either way out.
    try:
        with writing_to("stdout"):
            print(report.table().encode(errors="replace").decode(), flush=True)
    finally:
        with writing_to(options.output):
            report.save(options.output)
    _log.info("wrote report.json and the plots to %s", options.output)
    return 0
