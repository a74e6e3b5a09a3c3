"""Runs an FP32 ONNX graph of fixed shapes, operator by operator, in torch."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional as F

from edge_tracker.runtime.onnx_session import BATCH


def _conv(x: Tensor, filters: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    pads = given.get("pads", [0] * 4)
    assert pads[:2] == pads[2:]
    steps = given.get("strides", 1), pads[:2], given.get("dilations", 1)
    return F.conv2d(x, filters, bias, *steps, given.get("group", 1))


def _gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    axis %= x.ndim
    shape = *x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]
    return x.index_select(axis, indices.flatten()).reshape(shape)


def _gemm(a: Tensor, b: Tensor, c: Tensor, **given: Any) -> Tensor:
    a, b = a.T if given.get("transA") else a, b.T if given.get("transB") else b
    return torch.addmm(c, a, b, alpha=given.get("alpha", 1), beta=given.get("beta", 1))


def _pad(x: Tensor, pads: list[int], value: float = 0, mode: bytes = b"constant") -> Tensor:
    last_first = [n for axis in reversed(range(x.ndim)) for n in pads[axis :: x.ndim]]
    return F.pad(x, last_first, mode.decode(), value)


def _slice(x: Tensor, *parts: list[int]) -> Tensor:
    index = [slice(None)] * x.ndim
    for start, end, axis, step in zip(*parts, strict=True):
        index[axis] = slice(start, end, step)
    return x[tuple(index)]


def _unsqueeze(x: Tensor, axes: list[int]) -> Tensor:
    for axis in sorted(axis % (x.ndim + len(axes)) for axis in axes):
        x = x.unsqueeze(axis)
    return x


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, axes, keepdims=1, **_: function(x, axes, bool(keepdims))


_SAME_NAME = "Abs Add Div Exp Greater Less Log MatMul Mul Reciprocal Relu Sigmoid Sqrt Sub Tanh"
# Each takes the node's inputs in order, and its attributes by name.
_ON_TENSORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name.lower()) for name in _SAME_NAME.split()},
    "ArgMax": lambda x, axis, keepdims, **_: x.argmax(axis, bool(keepdims)),
    "Cast": lambda x, to: x.to({onnx.TensorProto.FLOAT: torch.float32}[to]),
    "Concat": lambda *tensors, axis: torch.cat(tensors, axis),
    "Conv": _conv,
    "Gather": _gather,
    "GatherElements": lambda x, indices, axis: x.gather(axis, indices),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean((2, 3), True),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (x * alpha + beta).clamp(0, 1),
    "LayerNormalization": lambda x, gains, epsilon, **_: F.layer_norm(
        x, gains.shape, gains, eps=epsilon
    ),
    "Max": torch.maximum,
    "Min": torch.minimum,
    "Softmax": lambda x, axis: x.softmax(axis),
    "Transpose": lambda x, perm: x.permute(perm),
}
# These take all but their first input as Python numbers, which a CUDA graph could not read back.
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "Clip": torch.clamp,
    "Expand": lambda x, shape: x.expand(np.broadcast_shapes(x.shape, shape)),
    "Pad": _pad,
    "Pow": torch.pow,
    "ReduceMax": _reduction(torch.amax),
    "ReduceMean": _reduction(torch.mean),
    "ReduceSum": _reduction(torch.sum),
    "Reshape": lambda x, shape, **_: x.reshape([n or x.shape[i] for i, n in enumerate(shape)]),
    "Slice": _slice,
    "Split": lambda x, sizes=None, *, axis, num_outputs=0: (
        x.split(sizes, axis) if sizes else x.chunk(num_outputs, axis)
    ),
    "Tile": lambda x, repeats: x.repeat(repeats),
    "Unsqueeze": _unsqueeze,
}


def _with_fixed_shapes(model: bytes, batch_size: int) -> onnx.GraphProto:
    """ONNX Runtime folds away the arithmetic on shapes."""
    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name(BATCH, batch_size)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "fixed.onnx"))
        onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath).graph


class TorchGraph:
    def __init__(self, model: bytes, batch_size: int, device: str) -> None:
        self._graph = _with_fixed_shapes(model, batch_size)
        self._arrays = {one.name: numpy_helper.to_array(one) for one in self._graph.initializer}
        self._constants = {name: torch.tensor(a, device=device) for name, a in self._arrays.items()}

    def __call__(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        values = {**self._constants, **inputs}
        for node in self._graph.node:
            first, *others = node.input
            if node.op_type in _ON_NUMBERS:
                operator = _ON_NUMBERS[node.op_type]
                rest = [self._arrays[name].tolist() if name else None for name in others]
            else:
                operator, rest = _ON_TENSORS[node.op_type], [values[name] for name in others]
            attributes = {one.name: helper.get_attribute_value(one) for one in node.attribute}
            found = operator(values[first], *rest, **attributes)
            results = found if isinstance(found, tuple) else (found,)
            values |= zip(node.output, results, strict=True)
        return {output.name: values[output.name] for output in self._graph.output}
