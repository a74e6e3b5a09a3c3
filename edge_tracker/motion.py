"""Where the target is, and where it will be if it keeps going."""

import math

from edge_tracker.geometry import Box

_SMALLEST_SIDE_PX = 4.0
_VELOCITY_RATE = 0.5
_COASTING_DECAY_S = 1.0
_SIZE_MEMORY_S = 0.8


class Motion:
    def __init__(self, box: Box, width: int, height: int) -> None:
        self.box = box
        self._width, self._height = width, height
        self._velocity_px_s = 0.0, 0.0
        self._usual_size = box.w, box.h

    def fit_frame(self, width: int, height: int) -> bool:
        """Keep to the same part of the picture if its size has changed, and say whether it has."""
        if (width, height) == (self._width, self._height):
            return False
        across, down = width / self._width, height / self._height
        x, y, w, h = self.box
        self._width, self._height = width, height
        self._usual_size = self._usual_size[0] * across, self._usual_size[1] * down
        self.jump_to(Box(x * across, y * down, w * across, h * down))
        return True

    def predict(self, elapsed_s: float) -> Box:
        # After a long gap, the old velocity says little about most of it.
        elapsed_s = min(elapsed_s, _COASTING_DECAY_S)
        x, y, w, h = self.box
        right, down = self._velocity_px_s
        return self.in_frame(Box(x + right * elapsed_s, y + down * elapsed_s, w, h))

    def move_to(self, box: Box, elapsed_s: float) -> None:
        (old_x, old_y), (right, down) = self.box.centre, self._velocity_px_s
        self.box = self.in_frame(box)
        x, y = self.box.centre
        self._velocity_px_s = (
            right + _VELOCITY_RATE * ((x - old_x) / elapsed_s - right),
            down + _VELOCITY_RATE * ((y - old_y) / elapsed_s - down),
        )

    def steer(self, box: Box, elapsed_s: float) -> None:
        """Change the velocity, but not the box."""
        old = self.box
        self.move_to(box, elapsed_s)
        self.box = old

    def catch_up(self, box: Box, elapsed_s: float) -> None:
        """The prediction has fallen this far behind in this time."""
        (old_x, old_y), (right, down) = self.box.centre, self._velocity_px_s
        self.box = self.in_frame(box)
        x, y = self.box.centre
        self._velocity_px_s = right + (x - old_x) / elapsed_s, down + (y - old_y) / elapsed_s

    def jump_to(self, box: Box) -> None:
        """For a target found again: how it got there is unknown."""
        self.box, self._velocity_px_s = self.in_frame(box), (0.0, 0.0)

    def correct_to(self, box: Box) -> None:
        """Change the box, but not the velocity."""
        self.box = self.in_frame(box)

    @property
    def share_of_usual_area(self) -> float:
        return self.box.w * self.box.h / math.prod(self._usual_size)

    def note_size(self, elapsed_s: float) -> None:
        """The box has been sure for this long."""
        rate, (w, h) = 1 - math.exp(-elapsed_s / _SIZE_MEMORY_S), self._usual_size
        self._usual_size = w + rate * (self.box.w - w), h + rate * (self.box.h - h)

    def coast(self, elapsed_s: float) -> None:
        # The box shrinks to what is left in view as a target goes behind something. Undo that.
        self.box = self.in_frame(Box.around(*self.predict(elapsed_s).centre, *self._usual_size))
        kept = math.exp(-elapsed_s / _COASTING_DECAY_S)
        self._velocity_px_s = self._velocity_px_s[0] * kept, self._velocity_px_s[1] * kept

    def in_frame(self, box: Box) -> Box:
        """The centre stays in the frame, and the size between a few pixels and the frame's."""
        x, y = box.centre
        return Box.around(
            min(max(x, 0.0), self._width),
            min(max(y, 0.0), self._height),
            min(max(box.w, _SMALLEST_SIDE_PX), self._width),
            min(max(box.h, _SMALLEST_SIDE_PX), self._height),
        )
