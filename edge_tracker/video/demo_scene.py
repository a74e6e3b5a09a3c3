"""A generated aerial scene: a drone follows a car, which passes under a bridge."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.geometry import Box

FRAMES_PER_SECOND = 30
SIZE = (960, 540)

_FRAMES = 270
_WORLD = (2300, 1000)
_BRIDGE_X = (1090, 1200)
_CAR_SIZE = np.array([46.0, 22.0])
_FIELD_COLOURS_BGR = ((62, 118, 84), (78, 140, 112), (96, 158, 168), (70, 104, 124), (56, 100, 66))

Picture = NDArray[np.uint8]


def _road_y(x: float) -> float:
    return 500 + 70 * math.sin(x / 260)


def _draw_ground(rng: np.random.Generator) -> Picture:
    width, height = _WORLD
    ground = np.zeros((height, width, 3), np.uint8)
    for x in range(0, width, 230):
        for y in range(-int(rng.integers(170)), height, 170):
            colour = _FIELD_COLOURS_BGR[rng.integers(len(_FIELD_COLOURS_BGR))]
            cv2.rectangle(ground, (x, y), (x + 230, y + 170), colour, -1)
            for furrow in range(y, y + 170, int(rng.integers(6, 14))):
                cv2.line(ground, (x, furrow), (x + 230, furrow), [0.9 * value for value in colour])
            cv2.rectangle(ground, (x, y), (x + 230, y + 170), (44, 78, 52), 3)
    road = np.array([(x, _road_y(x)) for x in range(0, width + 20, 20)], np.int32)
    for colour, thickness in (((150, 165, 170), 92), ((84, 82, 80), 78)):
        cv2.polylines(ground, [road], False, colour, thickness, cv2.LINE_AA)
    cv2.polylines(
        ground,
        list(road[: len(road) // 2 * 2].reshape(-1, 2, 2)),
        False,
        (215, 220, 220),
        2,
        cv2.LINE_AA,
    )
    for x, y, radius in rng.integers((0, 0, 8), (width, height, 22), (320, 3)).tolist():
        if abs(y - _road_y(x)) > 55 + radius:
            for shift, share, colour in (
                (5, 1, (30, 50, 34)),
                (0, 1, (40, 88, 46)),
                (-3, 0.55, (54, 112, 66)),
            ):
                cv2.circle(
                    ground, (x + shift, y + shift), round(radius * share), colour, -1, cv2.LINE_AA
                )
    left, right = _BRIDGE_X
    cv2.rectangle(ground, (left, 0), (right, height), (176, 180, 182), -1)
    cv2.rectangle(ground, (left + 9, 0), (right - 9, height), (112, 110, 108), -1)
    cv2.line(ground, ((left + right) // 2, 0), ((left + right) // 2, height), (90, 200, 220), 2)
    return np.asarray((ground + rng.normal(0, 4, (height, width, 1))).clip(0, 255), np.uint8)


def _draw_car(
    world: Picture, x: float, lane: int, colour: tuple[int, int, int]
) -> NDArray[np.float64]:
    """Returns the corners of its body."""
    heading = math.atan(_road_y(x + 0.5) - _road_y(x - 0.5))
    axes = np.array(
        [[math.cos(heading), math.sin(heading)], [-math.sin(heading), math.cos(heading)]]
    )
    centre = np.array([x, _road_y(x) + 19 * lane])

    def panel(back: float, front: float, half_width: float) -> NDArray[np.float64]:
        corners = [
            (back, -half_width),
            (front, -half_width),
            (front, half_width),
            (back, half_width),
        ]
        return np.asarray(centre + (np.array(corners) * _CAR_SIZE * lane) @ axes)

    body = panel(-0.5, 0.5, 0.5)
    layers = (
        (body + 3, (44, 42, 42)),
        (body, colour),
        (panel(-0.34, 0.24, 0.4), (60, 44, 34)),
        (panel(-0.22, 0.06, 0.42), colour),
    )
    for corners, paint in layers:
        cv2.fillConvexPoly(world, (corners * 16).astype(np.int32), paint, cv2.LINE_AA, 4)
    return body


def aerial_scene() -> Iterator[tuple[Picture, Box | None]]:
    """Each BGR frame with the red car's box, which is None while the bridge hides most of it."""
    ground = _draw_ground(np.random.default_rng(3))
    left, right = _BRIDGE_X
    for number in range(_FRAMES):
        world = ground.copy()
        car_x = 560 + 4.2 * number
        body = _draw_car(world, car_x, 1, (44, 40, 205))
        _draw_car(world, 1300 - 3.6 * number, -1, (225, 225, 228))
        _draw_car(world, 2150 - 3.0 * number, -1, (170, 96, 40))
        _draw_car(world, 400 + 4.0 * number, 1, (60, 190, 220))
        world[:, left:right] = ground[:, left:right]

        aim = np.array([690 + 3.3 * number, 500 + 12 * math.sin(number / 23)])
        camera = cv2.getRotationMatrix2D(aim.tolist(), 4 * math.sin(number / 60), 1 + number / 1100)
        camera[:, 2] += np.array(SIZE) / 2 - aim
        corners = body @ camera[:, :2].T + camera[:, 2]
        box = Box(*corners.min(0).tolist(), *np.ptp(corners, axis=0).tolist())
        yield (
            np.asarray(cv2.warpAffine(world, camera, SIZE), np.uint8),
            None if left < car_x < right else box,
        )
