"""The loop from a source, through the tracker, to the outputs."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from tqdm import tqdm

from edge_tracker.cli.outputs import Outputs
from edge_tracker.cli.summary import Summary
from edge_tracker.errors import InputError
from edge_tracker.tracker import Tracker
from edge_tracker.video.source import Source
from edge_tracker.video.writers import Row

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
    box: Iterable[float] | None,
    tracker: Tracker,
    outputs: Outputs,
    stop: StopRequest,
) -> None:
    with stop.on_signals(), closing(source.frames()) as frames, outputs:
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
        summary = Summary()
        row = Row(first.number, first.time_s, tracker.init(frame, box, first.time_s))
        outputs.open(frame, source.frames_per_second)
        _log.info("backend: %s", tracker.backend_description)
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
                for frame, number, time_s, _ in progress:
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
