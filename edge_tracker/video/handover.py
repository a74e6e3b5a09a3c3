"""Passes frames from the thread that captures them to the thread that tracks."""

import threading
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Handover(Generic[Item]):
    """Holds one item. A live producer replaces an untaken item; any other waits for its turn.

    With `keep_first`, the first item is never replaced: the user's box belongs to that frame.
    """

    def __init__(self, live: bool, keep_first: bool = True) -> None:
        self._live, self._replacing = live, live and not keep_first
        self.closed = False
        self._item: Item | None = None
        self._changed = threading.Condition()

    def put(self, item: Item) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._replacing or self.closed or self._item is None)
            if not self.closed:
                self._item = item
                self._changed.notify_all()

    def take(self, timeout_s: float | None) -> Item | None:
        """None if nothing came in time. An item put before `close` can still be taken."""
        with self._changed:
            self._changed.wait_for(lambda: self.closed or self._item is not None, timeout_s)
            item, self._item = self._item, None
            self._replacing |= self._live and item is not None
            self._changed.notify_all()
            return item

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()
