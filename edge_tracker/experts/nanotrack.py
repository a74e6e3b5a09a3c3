"""NanoTrack v3 as the expert, from its publisher's two ONNX files. The constants are theirs."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_tracker.experts.protocol import Finding
from edge_tracker.geometry import Box, search_side, search_window
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.models import Network, foreign_network
from edge_tracker.runtime.program import Copy, Crop, Infer, Program, Runtime

SEARCH_PX = 255

_CELL_PX = 16
_GRID = 15
_HANN = np.outer(np.hanning(_GRID), np.hanning(_GRID)).ravel()
_SEARCH_FEATURES = [1, 96, 16, 16]


def nanotrack_networks(folder: Path) -> dict[str, Network]:
    backbone = {"input": [1, 3, SEARCH_PX, SEARCH_PX]}, {"output": _SEARCH_FEATURES}
    head_inputs = {"input1": [1, 96, 8, 8], "input2": _SEARCH_FEATURES}
    head_outputs = {"output1": [1, 2, _GRID, _GRID], "output2": [1, 4, _GRID, _GRID]}
    cure = "give the folder of NanoTrack v3's nanotrack_backbone.onnx and nanotrack_head.onnx"
    return {
        "nanotrack_backbone": foreign_network(folder / "nanotrack_backbone.onnx", *backbone, cure),
        "nanotrack_head": foreign_network(
            folder / "nanotrack_head.onnx", head_inputs, head_outputs, cure
        ),
    }


def cell_boxes(distances: NDArray[Any]) -> NDArray[Any]:
    """Each cell's distances to four edges, as centre and size (4, cells) from the crop's centre."""
    left, top, right, bottom = distances
    places = (np.arange(len(left)) - len(left) // 2) * _CELL_PX
    centres = places + (right - left) / 2, places[:, None] + (bottom - top) / 2
    return np.stack([*centres, left + right, top + bottom]).reshape(4, -1)


def best_candidate(
    logits: NDArray[Any], distances: NDArray[Any], expected: Box, window: Box
) -> Finding:
    """The head's outputs for one window. The score is lowered by any change of size or shape."""
    scores = (1 + np.tanh((logits[0, 1] - logits[0, 0]).ravel() / 2)) / 2
    right, down, w, h = cell_boxes(distances[0]) * (window.w / SEARCH_PX)
    growth = search_side(w, h) / search_side(expected.w, expected.h)
    reshaping = (w / h) / (expected.w / expected.h)
    change = np.maximum(growth, 1 / growth) * np.maximum(reshaping, 1 / reshaping)
    penalised = np.exp(-0.138 * (change - 1)) * scores
    best = np.argmax(0.545 * penalised + 0.455 * _HANN)
    x, y = window.centre
    box = Box.around(*map(float, (x + right[best], y + down[best], w[best], h[best])))
    return Finding(box, float(penalised[best]))


class NanoTrackExpert:
    def __init__(self, runtime: Runtime) -> None:
        self._tensors = runtime.host
        embed = (Crop("window", "input", normalised=False), Infer("nanotrack_backbone"))
        search = (*embed, Copy("output", "input2"), Infer("nanotrack_head"))
        self._embed = runtime.prepare(Program(embed, ("window",), ("output",)))
        self._send_template = runtime.prepare(Program((), ("input1",)))
        self._search = runtime.prepare(Program(search, ("window",), ("output1", "output2")))

    def select(self, frame: Frame, box: Box) -> None:
        """The published backbone only takes 255 px, so the template is the middle of that."""
        self._embed(frame, self._aim(box, 1.0))
        self._tensors["input1"][:] = self._tensors["output"][:, :, 4:12, 4:12]
        self._send_template(frame, box)

    def look(self, frame: Frame, expected: Box, zoom_out: float) -> Finding:
        window = self._aim(expected, zoom_out)
        self._search(frame, window)
        return best_candidate(self._tensors["output1"], self._tensors["output2"], expected, window)

    def learn(self, frame: Frame, box: Box, frames: int) -> None:
        """NanoTrack keeps to its first template."""

    def _aim(self, box: Box, zoom_out: float) -> Box:
        window = search_window(box).grown(zoom_out)
        self._tensors["window"][0] = window.centre_and_size
        return window
