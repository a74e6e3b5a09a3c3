"""A very small network that proposes places for the target, in a tile of the frame at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from edge_tracker.experts.siamese import TARGET_PX
from edge_tracker.geometry import Box, even_window
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.program import Crop, Infer, Program, Runtime

NETWORKS = ("scout", "scout_memory")

_TARGET_PX = TARGET_PX // 4  # it learned from the expert's crops, at a quarter of their size
_FINEST_STEP_PX = 0.8  # enlarging a frame any further would cost much and show nothing new
_WIDEST_SINGLE_TAP_PX = 2.6
_LEAST_RATE = 0.15
_NEIGHBOURS = np.ones((5, 5), np.uint8)
_MOST_TAPS = 4


class Proposal(NamedTuple):
    score: float
    box: Box


def _steps_px(box: Box) -> list[float]:
    """Frame pixels for each of the network's, across and down."""
    return [max(side / 4 / _TARGET_PX, _FINEST_STEP_PX) for side in even_window(box)[2:]]


def tile_cost(box: Box) -> int:
    """1 or 2: the samples a side for each pixel of a tile, which is also about its time."""
    return 1 if math.prod(_steps_px(box)) < _WIDEST_SINGLE_TAP_PX**2 else 2


class Scout:
    def __init__(self, runtime: Runtime) -> None:
        self._tensors = runtime.host
        # The actor sends its box with every step, so that tensor is free in between.
        see = Crop("box", "scout_view", most_taps=_MOST_TAPS), Infer("scout_memory")
        self._see = runtime.prepare(Program(see, ("box",), ("next_scout_template",)))
        self._looks = {
            taps: runtime.prepare(
                Program(
                    (Crop("box", "scout_tile", most_taps=taps), Infer("scout")),
                    ("box", "scout_template"),
                    ("scout_map",),
                )
            )
            for taps in (1, 2)
        }
        self._lessons = 0

    def select(self, frame: Frame, box: Box) -> None:
        self._lessons = 0
        self._tensors["scout_template"].fill(0)
        self.learn(frame, box)

    def learn(self, frame: Frame, box: Box) -> None:
        self._see(frame, self._aim(self._window("scout_view", box)))
        self._lessons += 1
        template, seen = self._tensors["scout_template"], self._tensors["next_scout_template"]
        template += max(1 / self._lessons, _LEAST_RATE) * (seen - template)

    def tile_around(self, box: Box) -> Box:
        return self._window("scout_tile", box)

    def tiles(self, box: Box, picture: Box) -> Iterator[Box]:
        """Those that cover the picture, for a target of the box's size, nearest first."""
        tile, starts = self.tile_around(box), []
        for side, extent, step_px in zip(tile[2:], picture[2:], _steps_px(box), strict=True):
            count = math.ceil((extent - side) / (side - _TARGET_PX * step_px)) + 1
            starts.append(
                np.linspace(0, extent - side, count).tolist()
                if count > 1
                else [(extent - side) / 2]
            )
        corners = itertools.product(*starts)
        yield from sorted((Box(x, y, tile.w, tile.h) for x, y in corners), key=box.distance_to)

    def propose(self, frame: Frame, box: Box, tile: Box, most: int) -> list[Proposal]:
        """The best places in the tile, as boxes of this box's size."""
        self._looks[tile_cost(box)](frame, self._aim(tile))
        scores = self._tensors["scout_map"][0]
        rows, columns = np.nonzero(scores >= cv2.dilate(scores, _NEIGHBOURS))
        # A cell looks at the first of its four pixels.
        xs = tile.x + (columns + 1 / 8) * tile.w / scores.shape[1]
        ys = tile.y + (rows + 1 / 8) * tile.h / scores.shape[0]
        in_frame = (xs > 0) & (xs < frame.width) & (ys > 0) & (ys < frame.height)
        found = np.stack([scores[rows, columns], xs, ys], 1)[in_frame]
        best = found[np.argsort(-found[:, 0], kind="stable")[:most]]
        return [Proposal(score, Box.around(x, y, box.w, box.h)) for score, x, y in best.tolist()]

    def _window(self, crop: str, box: Box) -> Box:
        (height_px, width_px), (across, down) = self._tensors[crop].shape[2:], _steps_px(box)
        return Box.around(*box.centre, width_px * across, height_px * down)

    def _aim(self, window: Box) -> Box:
        self._tensors["box"][0] = window.centre_and_size
        return window
