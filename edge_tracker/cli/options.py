"""Options that several commands share, and the reading of what people type into them."""

import argparse
import math
import re
import sys
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any, NoReturn

from edge_tracker.effort import EFFORTS
from edge_tracker.errors import InputError
from edge_tracker.geometry import Box, typed_box
from edge_tracker.methods import METHODS
from edge_tracker.runtime.backends import BACKENDS, PRECISIONS
from edge_tracker.tracker import Tracker
from edge_tracker.video.source import without_passwords

# As v4l2-ctl and FFmpeg spell them.
_FORMAT_SPELLINGS = {
    "MJPG": "MJPEG",
    "JPEG": "MJPEG",
    "YUYV": "YUY2",
    "GREY": "GRAY8",
    "GRAY": "GRAY8",
    "Y16": "GRAY16_LE",
    "GRAY16": "GRAY16_LE",
    "YU12": "I420",
    "HEVC": "H265",
}


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, epilog: str | None = None) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(
            command,
            description=description,
            epilog=epilog,
            formatter_class=formatter,
            allow_abbrev=False,
        )
        # A box that starts left of the frame, -5,10,40,40, is a value and not an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """A box may be typed with spaces and no quotes, which a shell splits into words."""
        words: list[str] = []
        for word in sys.argv[1:] if args is None else args:
            if words[-2:-1] == ["--box"] and re.fullmatch(r"[-\d.,;()\[\]{}]+", word):
                words[-1] += f" {word}"
            else:
                words.append(word)
        return super().parse_known_args(words, namespace)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {without_passwords(message)} (see {self.prog} --help)\n")


def box(text: str) -> Box:
    try:
        return typed_box(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(error) from None


def size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*([1-9]\d{0,4})\s*[xX,*]\s*([1-9]\d{0,4})\s*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size: write it like 1280x720")
    return int(match[1]), int(match[2])


def _number(text: str) -> float:
    """A decimal or a fraction, or else NaN."""
    try:
        return float(Fraction(text.replace(",", ".")))
    except (ValueError, ZeroDivisionError, OverflowError):
        return math.nan


def rate(text: str) -> float:
    if not 0.001 <= (value := _number(text)) <= 10_000:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a frame rate: write it like 30, 29.97 or 30000/1001"
        )
    return value


def whole(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (re.fullmatch("[0-9]{1,9}", text) and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a whole number from {least} to {most}"
            )
        return int(text)

    return read


count = whole(1, 9999)


def angle(text: str) -> float:
    if not 0 < (degrees := _number(text)) < 180:
        raise argparse.ArgumentTypeError(f"{text!r} is not an angle: give degrees, under 180")
    return degrees


def video_format(text: str) -> str:
    name = text.upper().replace(".", "")
    return _FORMAT_SPELLINGS.get(name, name)


def add_output_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="write the results as .jsonl, .csv or OTB-style .txt; may be repeated",
    )


def add_network_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--models", type=Path, metavar="DIR", help="your own exported networks")
    parser.add_argument(
        "--expert",
        metavar="nanotrack:DIR",
        help="NanoTrack v3's two ONNX files, instead of our expert",
    )


def add_tracker_options(parser: Parser) -> None:
    group = parser.add_argument_group("tracker")
    group.add_argument("--method", choices=METHODS, default="hybrid", help="default: hybrid")
    group.add_argument("--effort", choices=EFFORTS, default="balanced", help="default: balanced")
    group.add_argument(
        "--backend", choices=BACKENDS, default="auto", help="default: auto, TensorRT where it works"
    )
    group.add_argument("--precision", choices=PRECISIONS, default="auto", help="default: auto")
    group.add_argument(
        "--threads",
        type=count,
        default=1,
        metavar="N",
        help="for the networks on the CPU (default: 1)",
    )
    add_network_options(group)


def make_tracker(options: argparse.Namespace) -> Tracker:
    return Tracker(
        options.method,
        options.backend,
        options.threads,
        effort=options.effort,
        precision=options.precision,
        expert=options.expert,
        models=options.models,
    )
