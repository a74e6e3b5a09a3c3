"""The loop from a source, through the tracker, to the outputs."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

from tqdm import tqdm

from edge_tracker.cli.outputs import Outputs
from edge_tracker.cli.summary import Summary
from edge_tracker.errors import InputError
from edge_tracker.geometry import selected_box
from edge_tracker.tracker import Tracker
from edge_tracker.video.source import Source
from edge_tracker.video.writers import Row

_log = logging.getLogger(__name__)


class StopRequest(threading.Event):
    exit_status = 0


@contextmanager
def stop_on_signals() -> Iterator[StopRequest]:
    """Ctrl-C ends the run between frames, so no file is left half written. A second one kills."""
    stop = StopRequest()

    def request(number: int, _: object) -> None:
        stop.exit_status = 128 + number
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    earlier = {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def follow(
    source: Source,
    box: Iterable[float] | None,
    make_tracker: Callable[[], Tracker],
    outputs: Outputs,
    stop: threading.Event,
) -> None:
    with closing(source.frames()) as frames, outputs:
        first = next(frames, None)
        if stop.is_set():
            return
        if first is None:
            raise InputError("the source ended before its first frame: check that it holds video")
        frame = first.frame
        if box is None:
            raise InputError(
                "no target: "
                f"give --box X,Y,W,H, in pixels of the first {frame.width}x{frame.height} frame"
            )
        # Checked before the tracker is made, which may have to build engines.
        selection = selected_box(box, frame.width, frame.height)
        tracker = make_tracker()
        summary = Summary()
        row = Row(first.number, first.time_s, tracker.init(frame, selection, first.time_s))
        outputs.open(frame, source.frames_per_second)
        outputs.write(frame, row)
        summary.add(row, None)

        # A bar would be torn by JSON lines on the same terminal.
        no_bar = source.frame_count is None or outputs.writes_to_terminal or not sys.stderr.isatty()
        try:
            with tqdm(
                frames,
                total=source.frame_count,
                initial=1,
                unit="frame",
                leave=False,
                disable=no_bar,
            ) as progress:
                for frame, number, time_s in progress:
                    started_s = time.perf_counter()
                    result = tracker.update(frame, time_s)
                    update_s = time.perf_counter() - started_s
                    row = Row(number, time_s, result, dropped_before=number - row.frame - 1)
                    outputs.write(frame, row)
                    summary.add(row, update_s)
                    if stop.is_set():
                        break
        finally:
            _log.info("%s", summary)
