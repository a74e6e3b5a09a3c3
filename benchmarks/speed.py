"""Speed through each interface, on the demo scene at several sizes, beside NanoTrack v3.

python -m benchmarks.speed --peers DIR
"""

import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.peers import NanoTrackV3
from edge_tracker import Box, Frame, Tracker
from edge_tracker.cli import options as opt
from edge_tracker.evaluation.protocol import Trackable
from edge_tracker.video import demo_scene

_SIZES = {"480p": (854, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}
_FRAMES = 120  # before the bridge
_LAPS = 5  # there and back, so that starting the command is a small part of its time

Picture = NDArray[Any]


def _nv12(picture: Picture) -> Frame:
    luma, chroma = np.split(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420), [len(picture)])
    return Frame([luma, cv2.merge(list(chroma.reshape(2, len(picture) // 2, -1)))], "NV12")


def _yuy2(picture: Picture) -> Frame:
    return Frame(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_YUY2), "YUY2")


def _mean_update_ms(
    tracker: Trackable, frames: Iterator[Frame], box: Box, interval_s: float = 1 / 30
) -> float:
    tracker.init(next(frames), box, 0.0)
    times_s = []
    for number, frame in enumerate(frames, 1):
        started_s = time.perf_counter()
        tracker.update(frame, number * interval_s)
        times_s.append(time.perf_counter() - started_s)
    return 1000 * float(np.mean(times_s))


def _api_ms(
    pictures: Callable[[], Iterator[Picture]], box: Box, peers: Path, backend: str
) -> dict[str, float]:
    ours = Tracker(backend=backend)
    first = next(pictures())
    gone = map(Frame, [first, *[np.zeros_like(first)] * _FRAMES])
    return {
        "update, BGR (ms)": _mean_update_ms(ours, map(Frame, pictures()), box),
        "update, NV12 (ms)": _mean_update_ms(ours, map(_nv12, pictures()), box),
        "update, YUY2 (ms)": _mean_update_ms(ours, map(_yuy2, pictures()), box),
        "update, target lost (ms)": _mean_update_ms(ours, gone, box, interval_s=1),
        "NanoTrack v3, BGR (ms)": _mean_update_ms(
            NanoTrackV3(peers / "nanotrack-v3"), map(Frame, pictures()), box
        ),
    }


def _command_line(clip: Path, box: Box, backend: str) -> dict[str, float]:
    """Rates run from the first line to the last; starting up is given apart."""

    def run(source: object, *options: object) -> tuple[float, float]:
        command = [
            sys.executable,
            "-m",
            "edge_tracker",
            "--backend",
            backend,
            "--input",
            source,
            "--box",
            ",".join(map(str, box)),
            *options,
        ]
        started_s = time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            lines_s = [time.perf_counter() for _ in process.stdout or ()]
        return lines_s[0] - started_s, (len(lines_s) - 1) / (lines_s[-1] - lines_s[0])

    capture, started_s = cv2.VideoCapture(str(clip)), time.perf_counter()
    decoded = sum(1 for _ in iter(lambda: capture.read()[0], False))
    decoding_fps = decoded / (time.perf_counter() - started_s)
    first_box_s, file_fps = run(clip)
    return {
        "decoding alone (fps)": decoding_fps,
        "--input file (fps)": file_fps,
        "--input pipeline (fps)": run(f'filesrc location="{clip}"')[1],
        "--input file --record (fps)": run(clip, "--record", clip.with_name("out.mp4"))[1],
        "launch to first box (s)": first_box_s,
    }


def _measure(size: tuple[int, int], peers: Path, backend: str) -> dict[str, float]:
    scene = list(itertools.islice(demo_scene.aerial_scene(), _FRAMES))
    scale = size[0] / demo_scene.SIZE[0]
    box = Box(*(scale * value for value in scene[0][1] or ()))

    def pictures(step: int = 1) -> Iterator[Picture]:
        return (cv2.resize(picture, size) for picture, _ in scene[::step])

    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder, "clip.mp4")
        writer = cv2.VideoWriter(
            str(clip), cv2.VideoWriter.fourcc(*"mp4v"), demo_scene.FRAMES_PER_SECOND, size
        )
        for lap in range(_LAPS):
            for picture in pictures(-1 if lap % 2 else 1):
                writer.write(picture)
        writer.release()
        return _api_ms(pictures, box, peers, backend) | _command_line(clip, box, backend)


def main() -> None:
    parser = opt.Parser("python -m benchmarks.speed", "Time the API and the command line.")
    parser.add_argument("--peers", type=Path, required=True, metavar="DIR", help="their models")
    parser.add_argument("--backend", default="auto")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    columns = [_measure(size, options.peers, options.backend) for size in _SIZES.values()]
    print(" " * 30 + "".join(f"{name:>9}" for name in _SIZES))
    for row in columns[0]:
        print(f"{row:30}" + "".join(f"{column[row]:9.2f}" for column in columns))


if __name__ == "__main__":
    main()
