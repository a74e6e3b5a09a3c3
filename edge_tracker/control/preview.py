"""Turns moments into pictures away from the tracking thread."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from edge_tracker.control.link import Moment
from edge_tracker.runtime.frame import Frame
from edge_tracker.video.handover import Handover
from edge_tracker.video.pictures import Picture, size_within, to_bgr


class Preview:
    """A link that calls `deliver` on its own thread, with a picture that it may draw on.

    A slow `deliver` gets the newest moment, and misses the others. What it raises comes out of
    the next `publish`.
    """

    def __init__(
        self, deliver: Callable[[Picture, Moment], None], largest: tuple[int, int]
    ) -> None:
        self._deliver, self._largest = deliver, largest
        self._handover = Handover[tuple[Frame, Moment]](live=True, keep_first=False)
        self._thread = ThreadPoolExecutor(1, "preview")
        self._delivering = self._thread.submit(self._deliver_all)

    def publish(self, moment: Moment) -> None:
        if self._delivering.done():
            self._delivering.result()
        self._handover.put((moment.kept(self._largest), moment))

    def _deliver_all(self) -> None:
        with closing(self._handover):
            while item := self._handover.take(None):
                frame, moment = item
                self._deliver(to_bgr(frame, size_within(frame, self._largest)), moment)

    def close(self) -> None:
        self._handover.close()
        self._thread.shutdown()
