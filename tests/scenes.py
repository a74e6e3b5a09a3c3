"""Small staged scenes: toys on a textured ground."""

from functools import cache

import cv2
import numpy as np

from edge_tracker import Box

PICTURE = Box(0, 0, 640, 400)
BOX = Box(200, 170, 48, 48)


@cache
def ground(seed=0):
    rng = np.random.default_rng(seed)
    patches = cv2.resize(rng.integers(70, 150, (8, 12, 3), np.uint8), (1280, 800))
    grain = cv2.resize(rng.normal(0, 14, (100, 160)), (1280, 800), interpolation=cv2.INTER_CUBIC)
    return (patches + grain[..., None]).clip(0, 255).astype(np.uint8)


def toy(seed=0):
    rng = np.random.default_rng(seed)
    picture = np.full((96, 96, 3), rng.integers(0, 256, 3), np.uint8)
    for _ in range(14):
        corners = rng.integers(0, 96, (3, 2)).astype(np.int32)
        cv2.fillConvexPoly(picture, corners, rng.integers(0, 256, 3).tolist())
    return picture


def staged(*things, pan=(0, 0), seed=0):
    """Each thing is a picture and its box in the frame. Later ones are in front."""
    left, top = 320 - round(pan[0]), 200 - round(pan[1])
    frame = ground(seed)[top : top + PICTURE.h, left : left + PICTURE.w].copy()
    for picture, box in things:
        x, y, w, h = map(round, box)
        frame[y : y + h, x : x + w] = cv2.resize(picture, (w, h), interpolation=cv2.INTER_AREA)
    return frame
