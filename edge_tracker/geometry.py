"""Boxes in frame pixels."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from edge_tracker.errors import InputError

Length = TypeVar("Length", float, NDArray[Any])


_SAME_PLACE_IOU = 0.15


class Box(NamedTuple):
    """The top-left corner, counted from 0, and the size."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def around(cls, centre_x: float, centre_y: float, w: float, h: float) -> "Box":
        return cls(centre_x - w / 2, centre_y - h / 2, w, h)

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def centre_and_size(self) -> tuple[float, float, float, float]:
        """The form that the networks use."""
        return self.x + self.w / 2, self.y + self.h / 2, self.w, self.h

    def shifted(self, right: float, down: float) -> "Box":
        return Box(self.x + right, self.y + down, self.w, self.h)

    def grown(self, factor: float) -> "Box":
        return Box.around(*self.centre, self.w * factor, self.h * factor)

    def distance_to(self, other: "Box") -> float:
        return math.dist(self.centre, other.centre)

    def overlap(self, other: "Box") -> float:
        """The intersection over the union."""
        w = min(self.x + self.w, other.x + other.w) - max(self.x, other.x)
        h = min(self.y + self.h, other.y + other.h) - max(self.y, other.y)
        shared = max(w, 0.0) * max(h, 0.0)
        return shared / (self.w * self.h + other.w * other.h - shared)

    def meets(self, other: "Box") -> bool:
        """Whether they overlap enough to be taken for one place."""
        return self.overlap(other) > _SAME_PLACE_IOU

    def carried(self, before: "Box", after: "Box") -> "Box":
        """Under the shift and stretch that take `before` to `after`."""
        across, down = after.w / before.w, after.h / before.h
        x, y = after.x + (self.x - before.x) * across, after.y + (self.y - before.y) * down
        return Box(x, y, self.w * across, self.h * down)

    def towards(self, other: "Box", share: float) -> "Box":
        return Box(*(own + share * (wanted - own) for own, wanted in zip(self, other, strict=True)))

    def centred_on(self, other: "Box") -> "Box":
        return Box.around(*other.centre, self.w, self.h)

    def clipped(self, width: int, height: int) -> "Box":
        """The part inside a frame. Its size is zero or less if there is none."""
        left, top = max(self.x, 0.0), max(self.y, 0.0)
        w = min(self.w + min(self.x, 0.0), width - left)
        return Box(left, top, w, min(self.h + min(self.y, 0.0), height - top))


# Gives a window of the present frame as a BGR picture of this width and height.
View = Callable[[Box, tuple[int, int]], NDArray[np.uint8]]


def typed_box(text: str) -> Box:
    """As people write one: with any brackets, and with commas, spaces or semicolons between."""
    text = text.strip().strip("()[]{}").strip(",; \t")
    cells = text.replace(",", ".").split(";") if ";" in text else re.split(r"\s*,\s*|\s+", text)
    try:
        return Box._make(map(float, cells))
    except (TypeError, ValueError):
        raise InputError(f"{text!r} is not four numbers: write X,Y,W,H in pixels") from None


def selected_box(values: Iterable[float], width: int, height: int) -> Box:
    """Check a user's selection and return the part of it that is in the frame."""
    try:
        x, y, w, h = map(float, () if isinstance(values, str) else values)
    except (TypeError, ValueError):
        raise InputError(f"a box is four numbers (x, y, w, h), not {values!r}") from None
    shown = f"{x:g},{y:g},{w:g},{h:g}"
    if not all(map(math.isfinite, (x, y, w, h))):
        raise InputError(f"box {shown} is not finite: give x, y, w, h in pixels")
    if min(w, h) < 1:
        raise InputError(f"box {shown} is under a pixel wide or high: give x, y, w, h in pixels")
    box = Box(x, y, w, h).clipped(width, height)
    if min(box.w, box.h) < 1:
        raise InputError(
            f"box {shown} is outside the {width}x{height} frame: "
            "give x, y, w, h in pixels from its top left corner"
        )
    return box


def search_side(w: Length, h: Length) -> Length:
    """The side of the square that the expert searches: four times a square target's."""
    margin = (w + h) / 2
    side: Length = 2 * ((w + margin) * (h + margin)) ** 0.5
    return side


def search_window(box: Box) -> Box:
    side = search_side(box.w, box.h)
    return Box.around(*box.centre, side, side)


def even_window(box: Box) -> Box:
    """What our networks search. It is shaped half way to the box, and stretched to a square.

    A thin target then gets more pixels across, where an error costs the most overlap.
    """
    stretch = (box.w / box.h) ** 0.25
    side = search_side(box.w / stretch, box.h * stretch)
    return Box.around(*box.centre, side * stretch, side / stretch)
