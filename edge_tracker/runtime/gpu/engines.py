"""Builds TensorRT engines from ONNX, and runs them on buffers that the caller owns."""

import functools
from collections.abc import Mapping
from typing import Any

from edge_tracker.errors import BackendError
from edge_tracker.runtime.gpu.bindings import CURE

_WORKSPACE_BYTES = 256 << 20  # the default is all of the GPU's memory, which a Jetson shares


@functools.cache
def _logger(tensorrt: Any) -> Any:
    """TensorRT keeps using the first logger that it is given."""
    return tensorrt.Logger(tensorrt.Logger.ERROR)


def build_plan(tensorrt: Any, model: bytes, name: str, batch_size: int) -> bytes:
    """Strongly typed: each layer has the precision that the ONNX file gives it."""
    builder = tensorrt.Builder(_logger(tensorrt))
    network = builder.create_network(
        1 << int(tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    )
    parser = tensorrt.OnnxParser(network, _logger(tensorrt))
    if not parser.parse(model):
        raise BackendError(f"TensorRT cannot read the {name} ({parser.get_error(0).desc()})", CURE)
    # Fixed shapes give the fastest kernels, and need no set-up between the runs of a CUDA graph.
    for tensor in map(network.get_input, range(network.num_inputs)):
        tensor.shape = (batch_size, *tensor.shape[1:])
    config = builder.create_builder_config()
    config.set_memory_pool_limit(tensorrt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    # TF32 would give FP32 matrix products, and so the ridge solver, only FP16's digits.
    config.clear_flag(tensorrt.BuilderFlag.TF32)
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise BackendError(f"TensorRT cannot build the {name}", CURE)
    return bytes(plan)


class Engine:
    """`addresses` has the device address of each input and output, by name."""

    def __init__(self, tensorrt: Any, plan: bytes, name: str, addresses: Mapping[str, int]) -> None:
        self._name = name
        # Each must outlive the next.
        self._runtime = tensorrt.Runtime(_logger(tensorrt))
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            raise BackendError(f"TensorRT cannot load the {name} on this GPU", CURE)
        for index in range(self._engine.num_io_tensors):
            tensor = self._engine.get_tensor_name(index)
            if not self._context.set_tensor_address(tensor, addresses[tensor]):
                raise BackendError(
                    f"TensorRT refused the {name} engine's buffer for {tensor}", CURE
                )

    def enqueue(self, stream: int) -> None:
        if self._context is None or not self._context.execute_async_v3(stream):
            raise BackendError(f"TensorRT cannot run the {self._name}", CURE)

    def close(self) -> None:
        self._context = self._engine = self._runtime = None
