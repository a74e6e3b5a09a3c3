"""Rewrites an ONNX graph so that it loses less in INT8."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from edge_tracker.runtime.probe import Tensors, model_runner

Node = onnx.NodeProto
Floats = NDArray[np.float32]

_CHANNEL_BLOCK = 4  # a convolution is slower in INT8 unless its inputs are a multiple of this
_QUIETEST = 0.02  # of a tensor's loudest channel: any quieter one is not boosted further


def _groups(convolution: Node) -> int:
    return next((a.i for a in convolution.attribute if a.name == "group"), 1)


def _like_filters(by_input_channel: Floats, convolution: Node) -> Floats:
    """Shaped to broadcast over the weights of a dense or depthwise convolution."""
    return by_input_channel.reshape((1, -1, 1, 1) if _groups(convolution) == 1 else (-1, 1, 1, 1))


class ConvolutionGraph:
    def __init__(self, model: bytes) -> None:
        self.model = onnx.load_from_string(model)
        self._graph = self.model.graph
        self._constants = {tensor.name: tensor for tensor in self._graph.initializer}

    def trunk(self) -> list[Node]:
        """The wide convolutions that lead to others, and what joins them: most of the work.

        What is read off them keeps its precision: descriptors, scores and boxes.
        """
        nodes, made = [], set[str]()
        for node in self._graph.node:
            if node.op_type == "Conv":
                inputs = self._constants[node.input[1]].dims[1] * _groups(node)
                readers = {reader.op_type for reader in self._readers(node.output[0])}
                is_in = inputs % _CHANNEL_BLOCK == 0 and readers <= {"Conv", "Relu", "Add"}
            else:
                is_in = node.op_type in ("Relu", "Add") and not made.isdisjoint(node.input)
            if is_in:
                nodes.append(node)
                made.update(node.output)
        return nodes

    def even_out_channels(self, views: Sequence[Tensors]) -> None:
        """A tensor has one scale, so quiet channels are made louder, and are then weighed less."""
        pairs = {}
        for node in self.trunk():
            name, readers = node.output[0], self._readers(node.output[0])
            if [reader.op_type for reader in readers] == ["Relu"]:
                name, readers = readers[0].output[0], self._readers(readers[0].output[0])
            if node.op_type == "Conv" and {reader.op_type for reader in readers} == {"Conv"}:
                pairs[name] = node, readers
        for name, peaks in self._by_channel(_peak, list(pairs), views).items():
            writer, readers = pairs[name]
            loudness = np.maximum(peaks / peaks.max(), _QUIETEST)
            if dense := [self._read(node.input[1]) for node in readers if _groups(node) == 1]:
                # The readers' weights have one scale a filter too, so the burden is shared.
                weights = np.max([_column_peaks(filters) for filters in dense], 0)
                loudness = np.sqrt(loudness / np.maximum(weights, _QUIETEST))
            self._scale(writer, 1, 1 / loudness[:, None, None, None])
            self._scale(writer, 2, 1 / loudness)
            for node in readers:
                self._scale(node, 1, _like_filters(loudness, node))

    def round_filters(self, views: Sequence[Tensors]) -> None:
        """Round the trunk's weights to INT8's steps, and take the mean error out of the biases."""
        convolutions = [node for node in self.trunk() if node.op_type == "Conv"]
        means = self._by_channel(np.mean, [node.input[0] for node in convolutions], views)
        for node in convolutions:
            filters = self._read(node.input[1])
            step = np.abs(filters).max((1, 2, 3), keepdims=True).clip(1e-12) / 127
            rounded = np.round(filters / step) * step
            lost = (filters - rounded) * _like_filters(means[node.input[0]], node)
            self._write(node, 1, rounded)
            self._write(node, 2, self._read(node.input[2]) + lost.sum((1, 2, 3)))

    def _readers(self, name: str) -> list[Node]:
        return [node for node in self._graph.node if name in node.input]

    def _read(self, name: str) -> Floats:
        return numpy_helper.to_array(self._constants[name])

    def _write(self, node: Node, index: int, values: Floats) -> None:
        name = node.input[index]
        assert len(self._readers(name)) == 1
        self._constants[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))

    def _scale(self, node: Node, index: int, factors: Floats) -> None:
        self._write(node, index, self._read(node.input[index]) * factors)

    def _by_channel(
        self, statistic: Callable[..., Floats], names: list[str], views: Sequence[Tensors]
    ) -> dict[str, Floats]:
        names = sorted(set(names))
        exposed = onnx.ModelProto()
        exposed.CopyFrom(self.model)
        exposed.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
        seen: dict[str, list[Floats]] = {name: [] for name in names}
        for found in map(model_runner(exposed.SerializeToString()), views):
            for name in names:
                seen[name].append(statistic(found[name], (0, 2, 3)))
        return {name: statistic(np.stack(rows), 0) for name, rows in seen.items()}


def _peak(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    return np.asarray(np.abs(values).max(axis))


def _column_peaks(filters: Floats) -> Floats:
    """For each input channel, its largest weight as a share of that filter's largest."""
    sizes = np.abs(filters).max((2, 3))
    return np.asarray((sizes / sizes.max(1, keepdims=True).clip(1e-12)).max(0))
