"""Compares an engine with ONNX Runtime, since TensorRT has been known to build wrong ones."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from edge_tracker.errors import BackendError
from edge_tracker.runtime.gpu.batch import Runnable
from edge_tracker.runtime.gpu.bindings import CURE
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.probe import Tensors, model_runner, probe, relative_error

# Two runtimes round differently, and in INT8 that grows to the size of the quantisation's noise.
_TOLERANCES = {"fp32": 0.01, "fp16": 0.06, "int8": 0.25}


class EngineCheck:
    def __init__(self, models: Models, forms: tuple[str, ...]) -> None:
        self._files = {name: network.file(forms) for name, network in models.networks.items()}
        runners = {name: model_runner(file.read()) for name, file in self._files.items()}
        self._calls = probe(
            {name: network.inputs for name, network in models.networks.items()},
            lambda name, inputs: runners[name](inputs),
        )

    def __call__(self, name: str, size: int, load: Callable[[Mapping[str, int]], Runnable]) -> None:
        inputs, expected = (
            {key: np.resize(rows, (size, *rows.shape[1:])) for key, rows in tensors.items()}
            for tensors in self._calls[name]
        )
        error = relative_error(_run(load, inputs, expected), expected)
        if not error <= _TOLERANCES[self._files[name].form]:
            raise BackendError(
                f"the {name} engine differs from ONNX Runtime by {error:.2g}",
                f"try another precision; {CURE}",
            )


def _run(load: Callable[[Mapping[str, int]], Runnable], inputs: Tensors, like: Tensors) -> Tensors:
    """On a stream and buffers of its own, which are freed on return."""
    device = Device()
    with device:
        pinned, addresses = {}, {}
        for name, tensor in (inputs | like).items():
            pinned[name] = device.allocate_pinned(tensor.nbytes).view(np.float32)
            pinned[name][:] = tensor.ravel() if name in inputs else math.nan
            addresses[name] = device.allocate(tensor.nbytes)
            device.upload(addresses[name], pinned[name])
        engine = load(addresses)
        device.resources.callback(engine.close)
        engine.enqueue(int(device.stream))
        for name in like:
            device.download(pinned[name], addresses[name])
        device.wait()
        return {name: pinned[name].reshape(like[name].shape).copy() for name in like}
