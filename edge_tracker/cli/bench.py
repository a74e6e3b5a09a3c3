"""`edge-track bench`"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge_tracker.cli import options as opt
from edge_tracker.evaluation.latency import UPDATE, Demo, stage_seconds, update_seconds
from edge_tracker.runtime.board import Board
from edge_tracker.runtime.frame import LARGEST_SIDE_PX, Frame
from edge_tracker.tracker import MOST_TARGETS
from edge_tracker.video.files import VideoFile

_PERCENTILES = (50, 90, 99)
_USUAL_SIZE = (1920, 1080)


def _machine() -> str:
    board = Board()
    clocks = board.gpu_clocks_mhz
    facts = (
        board.model,
        board.power_mode and f"power mode {board.power_mode}",
        clocks and f"GPU at {clocks[0]} to {clocks[1]} MHz",
    )
    return ", ".join(fact for fact in facts if fact)


def _table(stages: dict[str, list[float]]) -> Iterator[str]:
    width = max(map(len, stages)) + 2
    headings = ("frames", "mean", *(f"p{percent}" for percent in _PERCENTILES), "max")
    yield "ms".ljust(width) + "".join(f"{heading:>9}" for heading in headings)
    for name, seconds in stages.items():
        times_ms = 1000 * np.array(
            [np.mean(seconds), *np.percentile(seconds, (*_PERCENTILES, 100))]
        )
        yield f"{name:{width}}{len(seconds):9}" + "".join(f"{ms:9.3f}" for ms in times_ms)


def _parser() -> opt.Parser:
    parser = opt.Parser("edge-track bench", "Time each stage of tracking on this machine.")
    scene = parser.add_mutually_exclusive_group()
    scene.add_argument(
        "--input", type=Path, metavar="VIDEO", help="instead of the demo; needs --box"
    )
    scene.add_argument(
        "--size", type=opt.size, default=_USUAL_SIZE, help="of the demo (default: 1920x1080)"
    )
    parser.add_argument("--box", type=opt.box, metavar="X,Y,W,H", help="the target in --input")
    parser.add_argument("--frames", type=opt.count, default=1000, metavar="N", help="default: 1000")
    parser.add_argument(
        "--targets", type=opt.count, default=1, metavar="N", help="also time this many at once"
    )
    opt.add_tracker_options(parser)
    return parser


def run(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if (options.input is None) != (options.box is None):
        parser.error("give --input and --box together")
    if options.targets > MOST_TARGETS:
        parser.error(f"--targets can be at most {MOST_TARGETS}")
    if not 64 <= min(options.size) <= max(options.size) <= LARGEST_SIDE_PX:
        parser.error(f"each side of --size must be from 64 to {LARGEST_SIDE_PX}")
    scene = VideoFile(options.input) if options.input else Demo(options.size)
    box = scene.box if isinstance(scene, Demo) else options.box

    def frames() -> Iterator[Frame]:
        return scene.frames() if isinstance(scene, Demo) else (c.frame for c in scene.frames())

    tracker = opt.make_tracker(options)
    stages = stage_seconds(tracker, frames(), box, options.frames)
    notes = []
    if options.targets > 1:
        # A second tracker, since the first one's stopwatch would count other targets' turns.
        crowded = opt.make_tracker(options)
        seconds = list(update_seconds(crowded, frames(), box, options.frames, options.targets))
        stages[f"{UPDATE}, {options.targets} targets"] = seconds
        ratio = np.mean(seconds) / np.mean(stages[UPDATE])
        notes.append(f"{options.targets} targets cost {ratio:.1f} times one")
    first = next(frames())
    print(_machine(), f"{tracker.backend_description}, {tracker.precision}", sep="\n")
    print(f"{first.width}x{first.height} BGR frames in system memory\n")
    print(*_table(stages), *notes, sep="\n")
    return 0
