"""Passes frames from the thread that captures them to the thread that tracks."""

import threading
from collections import deque
from typing import Generic, TypeVar

from edge_tracker.runtime.frame import Frame

Item = TypeVar("Item")

_MOST_QUEUED_FRAMES = 8
_QUEUED_BYTES = 24_000_000


def queue_depth(frame: Frame) -> int:
    """How many such host frames to queue, to ride out slow ones without much memory."""
    return min(_MOST_QUEUED_FRAMES, 1 + _QUEUED_BYTES // sum(p.nbytes for p in frame.planes))


class Handover(Generic[Item]):
    """Holds `depth` items. A live producer replaces the oldest one; any other waits for its turn.

    With `keep_first`, the first item is never replaced: the user's box belongs to that frame.
    """

    def __init__(self, live: bool, keep_first: bool = True, depth: int = 1) -> None:
        self._live, self._replacing = live, live and not keep_first
        self.closed = False
        self._items, self._depth = deque[Item](maxlen=depth), depth
        self._changed = threading.Condition()

    def put(self, item: Item) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: self._replacing or self.closed or len(self._items) < self._depth
            )
            if not self.closed:
                self._items.append(item)
                self._changed.notify_all()

    def take(self, timeout_s: float | None) -> Item | None:
        """None if nothing came in time. An item put before `close` can still be taken."""
        with self._changed:
            self._changed.wait_for(lambda: self.closed or self._items, timeout_s)
            item = self._items.popleft() if self._items else None
            self._replacing |= self._live and item is not None
            self._changed.notify_all()
            return item

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()
