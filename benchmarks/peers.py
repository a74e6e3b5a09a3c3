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
from edge_tracker.experts.nanotrack import SEARCH_PX, best_candidate, cell_boxes
from edge_tracker.geometry import search_window
from edge_tracker.runtime.onnx_session import cpu_session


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


def _kept_in_frame(frame: Frame, x: float, y: float, w: float, h: float, least_px: float) -> Box:
    x, y = min(max(x, 0), frame.width), min(max(y, 0), frame.height)
    return Box.around(x, y, min(max(w, least_px), frame.width), min(max(h, least_px), frame.height))


class NanoTrackV3:
    """OpenCV cannot run this version. The constants are its publisher's."""

    def __init__(self, folder: Path) -> None:
        self._backbone = cpu_session((folder / "backbone.onnx").read_bytes())
        self._head = cpu_session((folder / "head.onnx").read_bytes())

    def _features(self, frame: Frame, side_px: int) -> tuple[NDArray[Any], Box]:
        window = search_window(self._box).grown(side_px / 254)
        crop = _crop(frame, window, side_px, self._padding)
        return self._backbone.run(None, {"input": crop})[0], window

    def init(self, frame: Frame, box: Box, timestamp: float) -> Result:
        self._box, self._padding = box, tuple(cv2.mean(frame.planes[0]))
        self._template, _ = self._features(frame, 127)
        return Result(State.TRACKING, box, 1.0)

    def update(self, frame: Frame, timestamp: float) -> Result:
        features, window = self._features(frame, SEARCH_PX)
        logits, distances = self._head.run(None, {"input1": self._template, "input2": features})
        old = self._box
        found, score, *_ = best_candidate(logits, distances, old, window)
        size = old.w + 0.348 * score * (found.w - old.w), old.h + 0.348 * score * (found.h - old.h)
        self._box = _kept_in_frame(frame, *found.centre, *size, 10)
        return Result(State.TRACKING, self._box, score)


class FearXs:
    def __init__(self, folder: Path) -> None:
        self._embed = cpu_session((folder / "template.onnx").read_bytes())
        self._search = cpu_session((folder / "search.onnx").read_bytes())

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
            cell_boxes(distances[0])[:, best] * (window.w, window.h, window.w, window.h) / 256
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
