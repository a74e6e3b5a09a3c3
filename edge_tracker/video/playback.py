"""Decodes a recording on its own thread: ahead of the tracker, or in real time like a camera."""

import threading
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from edge_tracker.video.handover import Handover, queue_depth
from edge_tracker.video.source import Captured, Source


class Playback:
    def __init__(self, recording: Source, live: bool) -> None:
        self._recording, self.is_live = recording, live
        self.frames_per_second = recording.frames_per_second
        self.frame_count = None if live else recording.frame_count

    def frames(self) -> Generator[Captured, None, None]:
        abandoned = threading.Event()
        with closing(self._recording.frames()) as frames, ThreadPoolExecutor(1) as decoder:
            # The user's box belongs to the first frame, so the clock starts once that is done with.
            yield (first := next(frames))
            depth = 1 if self.is_live else queue_depth(first.frame)
            handover = Handover[Captured](self.is_live, depth=depth)
            started_s = time.monotonic()

            def decode() -> None:
                with closing(handover):
                    for captured in frames:
                        wait_s = (
                            started_s + captured.time_s - time.monotonic() if self.is_live else 0
                        )
                        if abandoned.wait(wait_s):
                            return
                        arrived_s = time.perf_counter() if self.is_live else None
                        handover.put(captured._replace(arrived_s=arrived_s))

            decoding = decoder.submit(decode)
            try:
                while captured := handover.take(None):
                    yield captured
            finally:
                abandoned.set()
                handover.close()
            decoding.result()
