"""Times a frame through each interface, in this process.

For files and eval, the time is all that a frame takes, with its decoding. For a live source it is
the latency from a frame's arrival to its results. For the element it is the time inside it.
"""

import os
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import clients, footage
from edge_tracker import Box, State, Tracker
from edge_tracker.cli.links import Links
from edge_tracker.cli.outputs import Outputs
from edge_tracker.cli.session import StopRequest, follow
from edge_tracker.control.link import Moment
from edge_tracker.control.page import Page
from edge_tracker.evaluation import datasets
from edge_tracker.evaluation.report import evaluate
from edge_tracker.video.element import register
from edge_tracker.video.files import VideoFile
from edge_tracker.video.gst import Gst
from edge_tracker.video.opening import open_source
from edge_tracker.video.pictures import Picture
from edge_tracker.video.source import Captured, Mode, Source

_FRAMES = 36
_WARM_UP_FRAMES = 4
_GONE_RATE = 1  # frames a second, so that a target is lost before the warm-up ends


class Unfit(Exception):
    """A run did not do what its figure would claim."""


class Scene:
    """The pictures, or their first and then open water, as a video and as a camera's frames."""

    def __init__(self, folder: Path, pictures: Sequence[Picture], is_lost: bool) -> None:
        self.state = State.LOST if is_lost else State.TRACKING
        self.rate = _GONE_RATE if is_lost else footage.RATE
        order = footage.there_and_back(_FRAMES)
        if is_lost:
            pictures = [pictures[0], footage.water(pictures[0].shape[1::-1])]
            order = [0] + [1] * (_FRAMES - 1)
        self.pictures = [pictures[index] for index in order]
        self.video = footage.h264(folder / f"{self.state}.mp4", self.pictures)
        self.camera = footage.raw_camera(folder / self.state, pictures, order)


class Case(NamedTuple):
    scene: Scene
    boxes: Sequence[Box]
    backend: str

    def tracker(self) -> Tracker:
        return Tracker(backend=self.backend)

    def check(self, states: Sequence[str]) -> None:
        if states.count(self.scene.state) < 0.75 * len(states):
            raise Unfit(f"targets should end up {self.scene.state}, but are {', '.join(states)}")


def _mean_ms(times_s: Sequence[float]) -> float:
    return 1000 * float(np.mean(times_s[_WARM_UP_FRAMES:]))


def _api(case: Case) -> float:
    tracker, times_s = case.tracker(), []
    frames = map(footage.nv12, case.scene.pictures)
    first = next(frames)
    for box in case.boxes:
        tracker.add(first, box, 0.0)
    for number, frame in enumerate(frames, 1):
        started_s = time.perf_counter()
        tracker.update_all(frame, number / case.scene.rate)
        times_s.append(time.perf_counter() - started_s)
    case.check([result.state for result in tracker.results.values()])
    return _mean_ms(times_s)


class _Retimed:
    """Frames come when the source gives them, but are stamped at `rate`."""

    frame_count = None

    def __init__(self, source: Source, rate: float) -> None:
        self._source, self._rate = source, rate
        self.frames_per_second, self.is_live = source.frames_per_second, source.is_live

    def frames(self) -> Generator[Captured, None, None]:
        for captured in self._source.frames():
            yield captured._replace(time_s=captured.number / self._rate)


class _Stopwatch:
    def __init__(self) -> None:
        self.published_s: list[float] = []
        self.latencies_s: list[float] = []

    def publish(self, moment: Moment) -> None:
        self.published_s.append(time.perf_counter())
        if moment.number >= _WARM_UP_FRAMES:  # by number, since a live source drops frames
            self.latencies_s.append(moment.latency_s)

    def close(self) -> None:
        self.published_s.append(time.perf_counter())


def _loop(case: Case, live: bool = False, record: bool = False, page: bool = False) -> float:
    scene, tracker, stop, stopwatch = case.scene, case.tracker(), StopRequest(), _Stopwatch()
    source = open_source(scene.camera if live else str(scene.video), Mode(), live, stop)
    video = scene.video.with_name("out.mp4") if record else None
    with ThreadPoolExecutor(1) as viewer, Links() as links, open(os.devnull, "w") as nowhere:
        links.add(stopwatch)
        if page:
            links.add(server := Page("127.0.0.1", 0, None, links.commands, links.history))
            watching = viewer.submit(clients.watch, server.url)
        outputs = Outputs(nowhere, [], video)
        follow(_Retimed(source, scene.rate), case.boxes, tracker, outputs, stop, links)
    if page and not watching.result():
        raise Unfit("the page sent no picture")
    case.check([result.state for result in tracker.results.values()])
    if live:
        return 1000 * float(np.mean(stopwatch.latencies_s))
    # Decoding runs ahead and encoding behind, so only the whole run's time is fair.
    return 1000 * float(np.diff(stopwatch.published_s).sum()) / (_FRAMES - 1)


def _element(case: Case) -> float:
    register()
    camera = case.scene.camera.replace(f"={footage.RATE}/1", f"={case.scene.rate}/1")
    box = clients.typed(case.boxes[0])
    pipeline = Gst.parse_launch(
        f"{camera} ! edgetrack name=it box={box} backend={case.backend} ! fakesink"
    )
    element, crossed_s, states = pipeline.get_by_name("it"), [], []

    def note(*_: object) -> object:
        crossed_s.append(time.perf_counter())
        states.append(element.props.state)
        return Gst.PadProbeReturn.OK

    for pad in element.pads:
        pad.add_probe(Gst.PadProbeType.BUFFER, note)
    pipeline.set_state(Gst.State.PLAYING)
    ends = Gst.MessageType.EOS | Gst.MessageType.ERROR
    pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, ends)
    pipeline.set_state(Gst.State.NULL)
    case.check(states[-1:])
    return _mean_ms(np.diff(crossed_s)[::2].tolist())


def _eval(case: Case) -> float:
    """The score does not matter here, so the truth is the first box throughout."""
    tracker, truth = case.tracker(), np.tile(case.boxes[0], (_FRAMES, 1))
    sequence = datasets.Sequence("scene", VideoFile(case.scene.video, case.scene.rate), truth)
    started_s = time.perf_counter()
    evaluate([sequence], {"ours": tracker})
    return 1000 * (time.perf_counter() - started_s) / _FRAMES


TIMERS: dict[str, Callable[[Case], float]] = {
    "API": _api,
    "file": _loop,
    "file + record": partial(_loop, record=True),
    "live": partial(_loop, live=True),
    "live + page": partial(_loop, live=True, page=True),
    "element": _element,
    "eval": _eval,
}
FOR_ONE_TARGET = ("element", "eval")
