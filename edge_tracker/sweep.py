"""The order in which places are searched for a missing target."""

import itertools
from collections.abc import Iterator

from edge_tracker.geometry import Box


def _ring(radius: int) -> Iterator[tuple[int, int]]:
    """The cells of a grid at this distance from its origin."""
    for along in range(-radius, radius):
        yield from ((along, -radius), (radius, along), (-along, radius), (-radius, -along))


def sweep(
    start: Box, spacing_px: tuple[float, float], picture: Box, most_rings: int | None = None
) -> Iterator[Box]:
    """`start`, and boxes in widening rings around it until the picture is covered."""
    across, down = spacing_px
    rings = most_rings or int(max(picture.w / across, picture.h / down)) + 1
    yield start
    for column, row in itertools.chain.from_iterable(map(_ring, range(1, rings + 1))):
        place = start._replace(x=start.x + column * across, y=start.y + row * down)
        x, y = place.centre
        if -across / 2 < x < picture.w + across / 2 and -down / 2 < y < picture.h + down / 2:
            yield place
