"""Runs the torch graphs on a small scene, for their exports to be compared with.

Noise would not do: with no target in view, rounding decides which cell wins.
"""

from collections.abc import Mapping

import cv2
import numpy as np
import torch

from edge_tracker.geometry import Box
from edge_tracker.runtime.cpu_crop import crop_into
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.program import Tensor
from export.graphs import Graph

Tensors = dict[str, Tensor]


def _scene() -> Frame:
    ground = np.random.default_rng(0).integers(60, 140, (24, 24, 3), np.uint8)
    picture = cv2.resize(ground, (200, 200), interpolation=cv2.INTER_CUBIC)
    cv2.rectangle(picture, (80, 80), (120, 120), (30, 40, 220), -1)
    cv2.circle(picture, (95, 105), 9, (250, 250, 250), -1)
    return Frame(picture)


@torch.no_grad()
def probe(graphs: Mapping[str, Graph]) -> dict[str, tuple[Tensors, Tensors]]:
    """Each graph's inputs and outputs, after the target has been learned and has moved a little."""
    tensors = {
        name: np.zeros(shape, np.float32)
        for graph in graphs.values()
        for name, shape in graph.inputs.items()
    }
    calls = {}

    def run(name: str) -> None:
        inputs = {key: tensors[key].copy() for key in graphs[name].inputs}
        results = graphs[name](*map(torch.from_numpy, inputs.values()))
        outputs = {
            key: value.numpy() for key, value in zip(graphs[name].outputs, results, strict=True)
        }
        tensors.update({key.removeprefix("next_"): value for key, value in outputs.items()})
        calls[name] = inputs, outputs

    frame = _scene()
    for shift in (0, 0, 0, 5):
        box = Box(80 + shift, 80, 40, 40)
        for name, context in (("actor_crop", 2), ("policy_crop", 2), ("search_crop", 4)):
            crop_into(tensors[name], frame, box.grown(context), 1)
        tensors["box"][0], tensors["window"][0] = box.centre_and_size, box.grown(4).centre_and_size
        tensors["prior"][0] = (*box.centre_and_size, 0.5)
        tensors["lesson"][0] = (100, 100, 40, 40, 1, 1, 1)
        for name in graphs:
            run(name)
        tensors["previous_features"] = tensors["anchor_features"] = tensors["current_features"]
    return calls


def relative_error(found: Tensors, expected: Tensors) -> float:
    """The largest difference, over its tensor's largest value or 0.1. NaN if any value is."""
    return float(
        np.max(
            [
                np.abs(found[name] - wanted).max() / np.abs(wanted).max(initial=0.1)
                for name, wanted in expected.items()
            ]
        )
    )
