"""Runs the networks on a small scene, for other forms of them to be compared with.

Noise would not do: with no target in view, rounding decides which cell wins.
"""

from collections.abc import Callable, Mapping

import cv2
import numpy as np
from numpy.typing import ArrayLike

from edge_tracker.geometry import Box, even_window
from edge_tracker.runtime.cpu_crop import crop_into
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.models import Shapes
from edge_tracker.runtime.onnx_session import cpu_session
from edge_tracker.runtime.program import Tensor

Tensors = dict[str, Tensor]

_TARGETS = (Box(80, 80, 40, 40), Box(150, 130, 30, 44))
# It is the best of many poor cells, so rounding may choose another.
_UNSTABLE = {"rival"}
_LONGEST_RECORD = 8  # a tensor this short mixes pixels with scores, so each value is judged alone


def _scene() -> Frame:
    ground = np.random.default_rng(0).integers(60, 140, (30, 30, 3), np.uint8)
    picture = cv2.resize(ground, (250, 250), interpolation=cv2.INTER_CUBIC)
    for (x, y, w, h), colour in zip(_TARGETS, ((30, 40, 220), (220, 200, 20)), strict=True):
        cv2.rectangle(picture, (int(x), int(y), int(w), int(h)), colour, -1)
        cv2.circle(picture, (int(x) + 15, int(y) + 25), 9, (250, 250, 250), -1)
    return Frame(picture)


def _view(frame: Frame, target: Box, shift_px: float, tensors: Tensors) -> None:
    """Fill in what the tracker would send, as far as these networks take it."""
    box = target._replace(x=target.x + shift_px)
    window = even_window(box)
    sent: dict[str, ArrayLike] = {
        "box": box.centre_and_size,
        "prior": ((-1.4,), (-1.4,), (0.5,)),
        "lesson": (*target.carried(window, Box(-0.5, -0.5, 1, 1)).centre_and_size, 1, 1, 1),
    }
    for name, tensor in tensors.items():
        if name in sent:
            tensor[0] = sent[name]
        elif tensor.ndim == 4 and tensor.shape[1] == 3:
            crop_into(tensor, frame, box.grown(2) if name == "agents_crop" else window, 1)


def probe(
    inputs: Mapping[str, Shapes], run: Callable[[str, Tensors], Tensors]
) -> dict[str, tuple[Tensors, Tensors]]:
    """Each network's inputs and outputs for two targets, once learned and then moved a little.

    `inputs` has the networks in the order in which they run, and `run` runs one for one target.
    """
    frame, noise, calls = _scene(), np.random.default_rng(0), []
    for target in _TARGETS:
        tensors = {
            name: np.zeros(shape, np.float32)
            for shapes in inputs.values()
            for name, shape in shapes.items()
        }
        latest = {}
        for shift_px in (0, 0, 0, 5):
            _view(frame, target, shift_px, tensors)
            for network, shapes in inputs.items():
                given = {name: tensors[name].copy() for name in shapes}
                if not any(map(np.any, given.values())):
                    # Another tracker's network, fed under names that nothing here writes.
                    given = {name: noise.random(shapes[name], np.float32) for name in shapes}
                latest[network] = given, (found := run(network, given))
                tensors |= {name.removeprefix("next_"): found[name].copy() for name in found}
        calls.append(latest)
    return {
        network: (
            _stacked([call[network][0] for call in calls]),
            _stacked([call[network][1] for call in calls]),
        )
        for network in inputs
    }


def _stacked(rows: list[Tensors]) -> Tensors:
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def model_runner(model: bytes, batch: int = 1) -> Callable[[Tensors], Tensors]:
    session = cpu_session(model, batch=batch)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def run_model(model: bytes, inputs: Tensors) -> Tensors:
    return model_runner(model, len(next(iter(inputs.values()))))(inputs)


def _error(found: Tensor, expected: Tensor) -> float:
    if expected[0].size <= _LONGEST_RECORD:
        return float((np.abs(found - expected) / np.maximum(np.abs(expected), 0.5)).max())
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def relative_error(found: Tensors, expected: Tensors) -> float:
    """That of the worst tensor. NaN if any value is."""
    errors = {name: _error(found[name], expected[name]) for name in expected}
    return float(np.max([error * (name not in _UNSTABLE) for name, error in errors.items()]))
