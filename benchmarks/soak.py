"""A long run of the tracking loop, with losses, re-selections and reconnects.

python -m benchmarks.soak [--frames N] [--method NAME]

Each connection is a new GStreamer pipeline that plays the demo scene to and fro, as fast as the
tracker takes it, and then fails. The page and MAVLink are on, and each pick comes from a new viewer
of the page. The exit status is 1 if memory, latency, threads or descriptors grow.
"""

import logging
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Generator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks import clients, footage
from benchmarks.memory import MOST_MB, memory_mb
from edge_tracker import Box, State
from edge_tracker.cli import options as opt
from edge_tracker.cli.links import Links
from edge_tracker.cli.outputs import Outputs
from edge_tracker.cli.process import prepare_process
from edge_tracker.cli.session import StopRequest, follow
from edge_tracker.cli.track import make_parser
from edge_tracker.control.link import Moment
from edge_tracker.video import demo_scene
from edge_tracker.video.opening import open_source
from edge_tracker.video.reconnect import Reconnecting
from edge_tracker.video.source import Captured, Mode, Source, SourceLost

_CONNECTION_FRAMES = 2500
_GONE = range(1000, 1090)  # of each connection's frames: long enough for a loss
_PICK_AT = 2152  # the scene is back at its first picture
_CONNECTIONS_PER_PICK = 2  # so that half of the targets live through an outage and a second loss
_ROWS = 10  # the first is the warm-up
_MOST_GROWTH_MB = 5
_MOST_SLOWING = 1.25


def _stage(folder: Path) -> tuple[str, Box]:
    """A camera's launch line, and the car's first box."""
    pictures, boxes = zip(*demo_scene.aerial_scene(), strict=True)
    order = footage.there_and_back(_CONNECTION_FRAMES, len(pictures))
    order[_GONE.start : _GONE.stop] = [len(pictures)] * len(_GONE)
    return footage.raw_camera(folder, [*pictures, footage.water(demo_scene.SIZE)], order), boxes[0]


class _FailingCamera:
    """It counts as live, so that it is reopened, but it drops no frames."""

    is_live, frame_count, frames_per_second = True, None, float(footage.RATE)

    def __init__(self, source: Source) -> None:
        self._source = source

    def frames(self) -> Generator[Captured, None, None]:
        yield from self._source.frames()
        raise SourceLost("the camera was unplugged")


class _Reading(NamedTuple):
    memory_mb: float
    latency_ms: float
    threads: int
    descriptors: int


class _Monitor:
    """A link that takes a reading at the same frame of each connection, and makes the picks."""

    def __init__(self, frame_count: int, stop: StopRequest, page_url: str, car: Box) -> None:
        self._frame_count, self._stop, self._page_url, self._car = frame_count, stop, page_url, car
        self.readings: list[_Reading] = []
        self.picks: list[Future[int]] = []
        self.changes = Counter[State]()
        self._state = State.TRACKING
        self._latencies_s: list[float] = []
        self._operator = ThreadPoolExecutor(1)

    def publish(self, moment: Moment) -> None:
        connection, number = divmod(moment.number, _CONNECTION_FRAMES)
        self._latencies_s.append(moment.latency_s)
        for result in moment.results.values():
            self.changes[result.state] += result.state is not self._state
            self._state = result.state
        if number == _GONE.start:
            counts = (len(os.listdir(f"/proc/self/{name}")) for name in ("task", "fd"))
            latency_ms = 1000 * median(self._latencies_s)
            # Without libraries' pages, which the kernel may drop, and so hide a leak.
            self.readings.append(_Reading(memory_mb("RssAnon"), latency_ms, *counts))
            self._latencies_s.clear()
        if number == _PICK_AT and connection % _CONNECTIONS_PER_PICK == 0:
            shares = self._car.carried(Box(0, 0, *demo_scene.SIZE), Box(0, 0, 1, 1))
            self.picks.append(self._operator.submit(clients.pick, self._page_url, shares))
            time.sleep(0.1)  # for the pick to arrive before the scene moves on
        if moment.number + 1 == self._frame_count:
            self._stop.set()

    def close(self) -> None:
        self._operator.shutdown()


def _soak(frame_count: int, arguments: list[str]) -> _Monitor:
    with (
        tempfile.TemporaryDirectory() as folder,
        clients.ground_station() as (_, mavlink),
        open(os.devnull, "w") as nowhere,
        Links() as links,
    ):
        # Elsewhere, so that the scene's pictures are not counted as the tracker's memory.
        with ProcessPoolExecutor(1) as painter:
            camera, car = painter.submit(_stage, Path(folder, "camera")).result()
        options = make_parser().parse_args(["--page", "0", "--mavlink", mavlink, *arguments])
        tracker, stop = opt.make_tracker(options), StopRequest()
        links.open(options)
        assert links.page_url
        links.add(monitor := _Monitor(frame_count, stop, links.page_url, car))
        source = Reconnecting(
            lambda: _FailingCamera(open_source(camera, Mode(), False, stop)), stop
        )
        follow(source, [car], tracker, Outputs(nowhere, [], None), stop, links)
    return monitor


def _report(monitor: _Monitor) -> bool:
    """Prints the median reading of each tenth of the run. Returns whether all is well."""
    parts = np.array_split(np.array(monitor.readings), _ROWS)
    rows = [_Reading(*np.median(part, 0)) for part in parts]
    print("tenth    heap (MB)  median latency (ms)  threads  descriptors")
    for number, (used_mb, latency_ms, threads, descriptors) in enumerate(rows, 1):
        print(f"{number:5}{used_mb:13.1f}{latency_ms:21.3f}{threads:9.0f}{descriptors:13.0f}")
    picks, losses = len({pick.result() for pick in monitor.picks}), monitor.changes[State.LOST]
    print(
        f"{len(monitor.readings)} connections, {picks} re-selections, {losses} losses, "
        f"{monitor.changes[State.TRACKING]} returns to tracking"
    )
    early, late = (_Reading(*np.median(some, 0)) for some in (rows[1:4], rows[-3:]))
    peak_mb, growth_mb = memory_mb("VmHWM"), late.memory_mb - early.memory_mb
    slowing = late.latency_ms / early.latency_ms
    checks = {
        f"memory peaked at {peak_mb:.0f} MB (limit {MOST_MB})": peak_mb < MOST_MB,
        f"the heap grew {growth_mb:+.1f} MB (limit {_MOST_GROWTH_MB})": growth_mb < _MOST_GROWTH_MB,
        f"latency changed by x{slowing:.2f} (limit {_MOST_SLOWING})": slowing < _MOST_SLOWING,
        "no more threads": late.threads <= early.threads,
        "no more descriptors": late.descriptors <= early.descriptors,
        "targets were lost and picked again": bool(losses and picks),
    }
    for check, holds in checks.items():
        print("ok    " if holds else "FAILED", check)
    return all(checks.values())


def main() -> None:
    parser = opt.Parser("python -m benchmarks.soak", "Track for long, and look for leaks.")
    least = _ROWS * _CONNECTION_FRAMES
    parser.add_argument("--frames", type=opt.whole(least, 10**8), default=500_000)
    parser.add_argument("--method", default="hybrid")
    options = parser.parse_args()
    prepare_process()
    logging.getLogger(Reconnecting.__module__).setLevel(logging.ERROR)
    monitor = _soak(options.frames, ["--backend", "cpu", "--method", options.method])
    sys.exit(not _report(monitor))


if __name__ == "__main__":
    main()
