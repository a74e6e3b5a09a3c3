"""Speed through each interface, at three sizes, with 1 and 16 targets, tracking and lost.

python -m benchmarks.speed [--peers DIR]
"""

import itertools
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks import clients, footage, interfaces
from benchmarks.interfaces import Case
from benchmarks.peers import NanoTrackV3
from edge_tracker import Box, Frame, Tracker
from edge_tracker.cli import options as opt
from edge_tracker.evaluation.protocol import Trackable
from edge_tracker.video.pictures import Picture

_SIZES = {"480p": (852, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}
_TARGET_COUNTS = (1, 16)
_LONG_CLIP_PIXELS = 600 * 1920 * 1080  # so that starting up is a small part of a command's time

Rows = Iterator[tuple[str, float]]


def _update_ms(
    tracker: Trackable, pictures: Sequence[Picture], convert: Callable[[Picture], Frame], box: Box
) -> float:
    frames = (convert(pictures[index]) for index in footage.there_and_back(3 * len(pictures)))
    tracker.init(next(frames), box, 0.0)
    times_s = []
    for number, frame in enumerate(frames, 1):
        started_s = time.perf_counter()
        tracker.update(frame, number / footage.RATE)
        times_s.append(time.perf_counter() - started_s)
    return 1000 * float(np.mean(times_s))


def _formats(pictures: Sequence[Picture], box: Box, backend: str, peers: Path | None) -> Rows:
    def yuy2(picture: Picture) -> Frame:
        return Frame(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_YUY2), "YUY2")

    ours = Tracker(backend=backend)
    yield "update, BGR (ms)", _update_ms(ours, pictures, Frame, box)
    yield "update, NV12 (ms)", _update_ms(ours, pictures, footage.nv12, box)
    yield "update, YUY2 (ms)", _update_ms(ours, pictures, yuy2, box)
    if peers:
        peer = NanoTrackV3(peers / "nanotrack-v3")
        yield "NanoTrack v3, BGR (ms)", _update_ms(peer, pictures, Frame, box)


def _command_line(pictures: Sequence[Picture], box: Box, backend: str, folder: Path) -> Rows:
    """Rates run from the first frame to the last; starting up is given apart."""
    frame_count = min(900, _LONG_CLIP_PIXELS // pictures[0][..., 0].size)
    lap = footage.there_and_back(2 * len(pictures) - 2)
    clip = footage.h264(folder / "long.mp4", [pictures[i] for i in lap], frame_count // len(lap))

    capture = cv2.VideoCapture(str(clip))
    decoded_s = [time.perf_counter() for _ in iter(lambda: capture.read()[0], False)]
    command = [*clients.COMMAND, "--backend", backend, "--input", str(clip)]
    with subprocess.Popen(
        [*command, "--box", clients.typed(box)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        launched_s = time.perf_counter()
        lines_s = [time.perf_counter() for _ in process.stdout or ()]
    decoding_fps, file_fps = (1 / float(np.diff(each).mean()) for each in (decoded_s, lines_s))
    yield "decoding H.264 alone (fps)", decoding_fps
    yield "--input file (fps)", file_fps
    yield "--input file (% of decoding)", 100 * file_fps / decoding_fps
    yield "launch to first box (s)", lines_s[0] - launched_s


def _measure(size: tuple[int, int], backend: str, peers: Path | None) -> Rows:
    pictures, car = footage.pictures(size), footage.boxes(size)[0]
    yield from _formats(pictures, car, backend, peers)
    with tempfile.TemporaryDirectory() as folder:
        yield from _command_line(pictures, car, backend, Path(folder))
        scenes = [interfaces.Scene(Path(folder), pictures, is_lost) for is_lost in (False, True)]
        for (name, time_ms), count, scene in itertools.product(
            interfaces.TIMERS.items(), _TARGET_COUNTS, scenes
        ):
            if count == 1 or name not in interfaces.FOR_ONE_TARGET:
                case = Case(scene, footage.boxes(size, count), backend)
                row = f"{name}, {count} {scene.state} (ms)"
                try:
                    yield row, time_ms(case)
                except interfaces.Unfit as reason:
                    print(f"{row} at {size}: {reason}", file=sys.stderr)
                    yield row, math.nan


def main() -> None:
    parser = opt.Parser("python -m benchmarks.speed", "Time each interface.")
    parser.add_argument("--peers", type=Path, metavar="DIR", help="their models")
    parser.add_argument("--backend", default="auto")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    columns = [dict(_measure(size, options.backend, options.peers)) for size in _SIZES.values()]
    print(" " * 36 + "".join(f"{name:>9}" for name in _SIZES))
    for row in columns[0]:
        print(f"{row:36}" + "".join(f"{column[row]:9.2f}" for column in columns))


if __name__ == "__main__":
    main()
