"""The order in which a missing target is looked for, one place a frame."""

import itertools
from collections.abc import Iterator

from edge_tracker.geometry import Box


def _ring(radius: int) -> Iterator[tuple[int, int]]:
    """The cells of a grid at this distance from its origin."""
    for along in range(-radius, radius):
        yield from ((along, -radius), (radius, along), (-along, radius), (-radius, -along))


def sweep(
    start: Box, spacing_px: float, width: int, height: int, most_rings: int | None = None
) -> Iterator[Box]:
    """Boxes in widening rings around `start` until the frame is covered, and then again."""
    margin_px = spacing_px / 2
    rings = most_rings or int(max(width, height) / spacing_px) + 1
    while True:
        yield start
        for column, row in itertools.chain.from_iterable(map(_ring, range(1, rings + 1))):
            place = start._replace(x=start.x + column * spacing_px, y=start.y + row * spacing_px)
            x, y = place.centre
            if -margin_px < x < width + margin_px and -margin_px < y < height + margin_px:
                yield place
