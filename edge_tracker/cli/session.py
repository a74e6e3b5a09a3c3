"""The loop from a source, through the tracker, to the outputs."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from itertools import chain

from edge_tracker.cli.links import Links
from edge_tracker.cli.outputs import Outputs
from edge_tracker.cli.summary import Summary
from edge_tracker.control.link import Moment
from edge_tracker.control.steering import Steering
from edge_tracker.errors import InputError
from edge_tracker.tracker import Tracker
from edge_tracker.video.source import Captured, Source

_log = logging.getLogger(__name__)


class StopRequest(threading.Event):
    exit_status = 0

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Ctrl-C ends the run between frames, so no file is half written. A second one kills."""

        def request(number: int, _: object) -> None:
            self.exit_status = 128 + number
            self.set()
            signal.signal(number, signal.SIG_DFL)

        earlier = {n: signal.signal(n, request) for n in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)


def follow(
    source: Source,
    boxes: Sequence[Iterable[float]],
    tracker: Tracker,
    outputs: Outputs,
    stop: StopRequest,
    links: Links | None = None,
) -> None:
    """`boxes` are the targets in the first frame. More may be picked through the links."""
    links = links or Links()
    with stop.on_signals(), closing(source.frames()) as frames, outputs:
        first = next(frames, None)
        if stop.is_set():
            return
        if first is None:
            raise InputError("the source ended before its first frame: check that it holds video")
        if not boxes and not source.is_live:
            raise InputError(
                "no target: give --box X,Y,W,H, in pixels of the first "
                f"{first.frame.width}x{first.frame.height} frame, or --live to pick it on the page"
            )
        for box in boxes:
            tracker.add(first.frame, box, first.time_s)
        outputs.open(first.frame, source.frames_per_second, source.is_live)
        _log.info("backend: %s", tracker.backend_description)
        links.announce()

        summary = Summary(tracker)
        # A bar would be torn by JSON lines on the same terminal.
        no_bar = source.frame_count is None or outputs.writes_to_terminal or not sys.stderr.isatty()
        with (
            closing(Steering(tracker, links.commands, links.history)) as steering,
            _progress(chain([first], frames), None if no_bar else source.frame_count) as progress,
        ):
            try:
                for frame, number, time_s, arrived_s in progress:
                    started_s = time.perf_counter()
                    is_first = number == first.number
                    if is_first and boxes:
                        results = tracker.results
                    else:
                        results = tracker.update_all(frame, time_s, steering.present_ids)
                    since_s = started_s if is_first or arrived_s is None else arrived_s
                    latency_s, rate = time.perf_counter() - since_s, source.frames_per_second
                    moment = Moment(frame, number, time_s, results, latency_s, rate, tracker.sample)
                    outputs.write(moment)
                    links.publish(moment)
                    summary.add(moment)
                    if stop.is_set():
                        break
                    steering.obey(moment)
            finally:
                _log.info("%s", summary)


def _progress(
    frames: Iterable[Captured], total: int | None
) -> AbstractContextManager[Iterable[Captured]]:
    if total is None:
        return nullcontext(frames)
    from tqdm import tqdm

    return tqdm(frames, total=total, unit="frame", leave=False)
