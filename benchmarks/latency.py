"""Latency and lag at 1080p30, alone and with the page, MAVLink and recording all on.

python -m benchmarks.latency

Latency runs from a frame's arrival to its results. Lag is how much later than its timestamp a
result or a picture is received, beyond the least that it ever was.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import clients, footage
from edge_tracker.cli import options as opt
from edge_tracker.video.files import VideoFile

_SIZE = (1920, 1080)
_SLOW_VIEWER_PAUSE_S = 1.0


def _lag(name: str, received: Sequence[tuple[float, float]]) -> str:
    lags_s = np.subtract(*np.transpose(received))
    quarters = [1000 * np.median(part) for part in np.array_split(lags_s - lags_s.min(), 4)]
    by_quarter = ", ".join(f"{lag_ms:.1f}" for lag_ms in quarters)
    return f"{name}: {len(received)} received; median lag by quarter {by_quarter} ms"


def _run(source: str, backend: str, *options: str) -> None:
    box = clients.typed(footage.boxes(_SIZE)[0])
    command = [*clients.COMMAND, "--camera", source, "--live", "--box", box]
    with (
        ThreadPoolExecutor(2) as viewers,
        subprocess.Popen(
            [*command, "--backend", backend, *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        assert process.stdout and process.stderr
        views = []
        for message in process.stderr if "--page" in options else ():
            print(message, end="")
            if url := re.match(r"page: (\S+)", message):
                pauses_s = 0, _SLOW_VIEWER_PAUSE_S
                views = [viewers.submit(clients.watch, url[1], pause_s) for pause_s in pauses_s]
                break
        lines = [(time.perf_counter(), json.loads(line)["time"]) for line in process.stdout]
        print(process.stderr.read(), end="")
    if process.returncode:
        sys.exit(process.returncode)
    print(_lag("results", lines[1:]))
    if views:
        print(_lag("page", views[0].result()))
        print(f"a second viewer, which is slow: {len(views[1].result())} received")


def main() -> None:
    parser = opt.Parser("python -m benchmarks.latency", "Time a live run at 1080p30.")
    parser.add_argument("--seconds", type=opt.count, default=20, help="for each of the two runs")
    parser.add_argument("--backend", default="cpu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, clients.ground_station() as (station, mavlink):
        order = footage.there_and_back(options.seconds * footage.RATE)
        source = footage.raw_camera(Path(folder, "raw"), footage.pictures(_SIZE), order)
        print("Alone")
        _run(source, options.backend)

        print("\nWith the page, MAVLink and recording")
        video = Path(folder, "a.mp4")
        _run(source, options.backend, "--page", "0", "--mavlink", mavlink, "--record", str(video))
        station.settimeout(1)
        print(f"MAVLink: heard from {station.recvfrom(512)[1][0]}")
        print(f"recording: {VideoFile(video).frame_count} of {len(order)} frames")


if __name__ == "__main__":
    main()
