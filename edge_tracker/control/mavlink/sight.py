"""What the MAVLink thread knows of the newest frame."""

from typing import NamedTuple

from edge_tracker.control.link import Moment
from edge_tracker.geometry import Box
from edge_tracker.result import State

SILENCE_LIMIT_S = 0.5


class Sight(NamedTuple):
    """MAVLink has room for one target. It gets the oldest, so adding one never turns a gimbal."""

    seen_s: float = 0.0  # on the monotonic clock
    size: tuple[int, int] = (0, 0)
    target_id: int | None = None
    state: State = State.LOST
    box: Box | None = None  # in shares of the frame

    @classmethod
    def of(cls, moment: Moment, now_s: float) -> "Sight":
        width, height = size = moment.frame.width, moment.frame.height
        if not moment.results:
            return cls(now_s, size)
        target_id, result = next(iter(moment.results.items()))
        if result.box is None:
            return cls(now_s, size, target_id)
        x, y, w, h = result.box
        shares = Box(x / width, y / height, w / width, h / height)
        return cls(now_s, size, target_id, result.state, shares)

    def as_of(self, now_s: float) -> "Sight":
        """A target is lost once frames stop coming."""
        is_stale = now_s - self.seen_s > SILENCE_LIMIT_S
        return self._replace(state=State.LOST, box=None) if is_stale else self
