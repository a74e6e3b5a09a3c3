"""Other trackers, on one thread, behind the interface that `edge_tracker.evaluation` scores."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker import Box, Frame, Result, State
from edge_tracker.evaluation.protocol import Trackable
from edge_tracker.geometry import search_side
from edge_tracker.runtime.cpu import open_session

_CELL_PX = 16


class OpenCvTracker:
    def __init__(self, create: Callable[[], Any]) -> None:
        self._create = create

    def init(self, frame: Frame, box: Box, timestamp: float) -> Result:
        self._tracker = self._create()
        self._tracker.init(frame.planes[0], [round(value) for value in box])
        return Result(State.TRACKING, box, 1.0)

    def update(self, frame: Frame, timestamp: float) -> Result:
        found, box = self._tracker.update(frame.planes[0])
        return Result(State.TRACKING, Box(*box), 1.0) if found else Result(State.LOST, None, 0.0)


def _crop(
    frame: Frame, window: Box, side_px: int, padding: tuple[float, ...], to_rgb: bool = False
) -> NDArray[Any]:
    step_x, step_y = window.w / side_px, window.h / side_px
    matrix = np.array(
        [[step_x, 0, window.x + (step_x - 1) / 2], [0, step_y, window.y + (step_y - 1) / 2]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(
        frame.planes[0], matrix, (side_px, side_px), flags=flags, borderValue=padding
    )
    return np.ascontiguousarray(crop.transpose(2, 0, 1)[None, :: -1 if to_rgb else 1], np.float32)


def _boxes(distances: NDArray[Any], middle_cell: int) -> NDArray[Any]:
    """Centre and size (4, cells), in crop pixels from the crop's centre."""
    left, top, right, bottom = distances
    places = (np.arange(len(left)) - middle_cell) * _CELL_PX
    centres = places + (right - left) / 2, places[:, None] + (bottom - top) / 2
    return np.stack([*centres, left + right, top + bottom]).reshape(4, -1)


def _kept_in_frame(frame: Frame, x: float, y: float, w: float, h: float, least_px: float) -> Box:
    x, y = min(max(x, 0), frame.width), min(max(y, 0), frame.height)
    return Box.around(x, y, min(max(w, least_px), frame.width), min(max(h, least_px), frame.height))


class NanoTrackV3:
    """OpenCV cannot run this version. The constants are its publisher's."""

    def __init__(self, folder: Path) -> None:
        self._backbone = open_session((folder / "backbone.onnx").read_bytes())
        self._head = open_session((folder / "head.onnx").read_bytes())
        self._hann = np.outer(np.hanning(15), np.hanning(15)).ravel()

    def _features(self, frame: Frame, side_px: int) -> tuple[NDArray[Any], float]:
        scale = 127 / (search_side(self._box.w, self._box.h) / 2)
        window = Box.around(*self._box.centre, side_px / scale, side_px / scale)
        return self._backbone.run(None, {"input": _crop(frame, window, side_px, self._padding)})[
            0
        ], scale

    def init(self, frame: Frame, box: Box, timestamp: float) -> Result:
        self._box, self._padding = box, tuple(cv2.mean(frame.planes[0]))
        self._template, _ = self._features(frame, 127)
        return Result(State.TRACKING, box, 1.0)

    def update(self, frame: Frame, timestamp: float) -> Result:
        features, scale = self._features(frame, 255)
        logits, distances = self._head.run(None, {"input1": self._template, "input2": features})
        scores = 1 / (1 + np.exp(logits[0, 0] - logits[0, 1]).ravel())
        right, down, w, h = _boxes(distances[0], 7) / scale
        old = self._box
        growth = np.sqrt((w + (w + h) / 2) * (h + (w + h) / 2)) * scale / 127
        reshaping = (w / h) / (old.w / old.h)
        change = np.maximum(growth, 1 / growth) * np.maximum(reshaping, 1 / reshaping)
        penalised = np.exp(-0.138 * (change - 1)) * scores
        best = np.argmax(0.545 * penalised + 0.455 * self._hann)
        rate = 0.348 * penalised[best]
        size = old.w + rate * (w[best] - old.w), old.h + rate * (h[best] - old.h)
        self._box = _kept_in_frame(
            frame, old.centre[0] + right[best], old.centre[1] + down[best], *size, 10
        )
        return Result(State.TRACKING, self._box, float(scores[best]))


class FearXs:
    def __init__(self, folder: Path) -> None:
        self._embed = open_session((folder / "template.onnx").read_bytes())
        self._search = open_session((folder / "search.onnx").read_bytes())

    def init(self, frame: Frame, box: Box, timestamp: float) -> Result:
        self._box, self._padding = box, tuple(cv2.mean(frame.planes[0]))
        crop = _crop(frame, box.grown(1.4), 128, self._padding, to_rgb=True)
        self._template = self._embed.run(None, {"image": crop})[0]
        return Result(State.TRACKING, box, 1.0)

    def update(self, frame: Frame, timestamp: float) -> Result:
        window = self._box.grown(5)
        crop = _crop(frame, window, 256, self._padding, to_rgb=True)
        distances, logits = self._search.run(
            ["bbox", "cls"], {"image": crop, "template_features": self._template}
        )
        best = logits.argmax()
        right, down, w, h = (
            _boxes(distances[0], 8)[:, best] * (window.w, window.h, window.w, window.h) / 256
        )
        self._box = _kept_in_frame(
            frame, window.centre[0] + right, window.centre[1] + down, w, h, 3
        )
        return Result(State.TRACKING, self._box, 1 / (1 + math.exp(-logits.max())))


def _opencv(name: str, **files: Path) -> Trackable:
    def create() -> Any:
        if not files:
            return getattr(cv2, name).create()
        parameters = getattr(cv2, f"{name}_Params")()
        for field, path in files.items():
            setattr(parameters, field, str(path))
        return getattr(cv2, name).create(parameters)

    return OpenCvTracker(create)


def make_peers(folder: Path) -> dict[str, Callable[[], Trackable]]:
    """CSRT and KCF are only listed where OpenCV has its contrib modules."""
    v2 = folder / "nanotrack-v2"
    peers: dict[str, Callable[[], Trackable]] = {
        "TrackerNano": lambda: _opencv(
            "TrackerNano", backbone=v2 / "backbone.onnx", neckhead=v2 / "head.onnx"
        ),
        "NanoTrack-v3": lambda: NanoTrackV3(folder / "nanotrack-v3"),
        "FEAR-XS": lambda: FearXs(folder / "fear-xs"),
        "TrackerVit": lambda: _opencv("TrackerVit", net=folder / "vittrack/model.onnx"),
    }
    if hasattr(cv2, "TrackerCSRT"):
        peers |= {
            "TrackerCSRT": lambda: _opencv("TrackerCSRT"),
            "TrackerKCF": lambda: _opencv("TrackerKCF"),
        }
    return peers
