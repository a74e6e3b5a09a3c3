"""Stands in for TensorRT on a GPU where it cannot run. Its times are not TensorRT's.

The kernels, the batches and the CUDA graphs are the product's. Only the engines are replaced, by
torch running the FP32 ONNX files, with nothing fused.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch

from benchmarks.torch_graph import TorchGraph
from edge_tracker.runtime.gpu import loop
from edge_tracker.runtime.models import Models, Network, Shapes


def _tensors_at(
    addresses: Mapping[str, int], shapes: Shapes, batch_size: int
) -> dict[str, torch.Tensor]:
    def view(address: int, shape: tuple[int, ...]) -> torch.Tensor:
        interface = {"version": 2, "shape": shape, "typestr": "<f4", "data": (address, False)}
        return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device="cuda")

    return {name: view(addresses[name], (batch_size, *shape[1:])) for name, shape in shapes.items()}


class _Engine:
    def __init__(self, network: Network, batch_size: int, addresses: Mapping[str, int]) -> None:
        self._graph = TorchGraph(network.files["fp32"].read(), batch_size, "cuda")
        self._inputs = _tensors_at(addresses, network.inputs, batch_size)
        self._outputs = _tensors_at(addresses, network.outputs, batch_size)
        torch.cuda.synchronize()

    def enqueue(self, stream: int) -> None:
        # torch pools memory by stream. Only results that die here are made on this one, so a
        # captured graph may go on using their places.
        with torch.cuda.stream(torch.cuda.ExternalStream(stream)):  # type: ignore[no-untyped-call]
            for name, values in self._graph(self._inputs).items():
                self._outputs[name].copy_(values)

    def close(self) -> None:
        """torch frees what it holds."""


class _Engines:
    def __init__(self, tensorrt: None, models: Models, *_: object) -> None:
        self._networks = models.networks

    def build_missing(self) -> None:
        """Nothing is built ahead."""

    def load(self, network: str, size: int, addresses: Mapping[str, int]) -> _Engine:
        return _Engine(self._networks[network], size, addresses)


def torch_in_place_of_tensorrt() -> AbstractContextManager[Any]:
    torch.backends.cudnn.allow_tf32 = False
    return mock.patch.multiple(loop, import_tensorrt=lambda: None, EngineCache=_Engines)
