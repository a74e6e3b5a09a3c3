"""The CPU backend: OpenCV for crops, and ONNX Runtime bound to each target's tensors."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from edge_tracker.geometry import Box
from edge_tracker.runtime import onnx_session
from edge_tracker.runtime.batching import Batcher
from edge_tracker.runtime.cpu_crop import crop_into, sample_bgr
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.models import CPU_FORMS, Models, checked_session
from edge_tracker.runtime.program import Copy, Crop, Outcome, Program, Runner, Runtime, Step, Tensor

# A batch only saves the cost of starting each operator, which matters in small networks alone.
_BATCH_SIZES = (16, 4)
_MOST_INPUTS_TO_BATCH = 20_000

_Work = Callable[[Frame], object]


def _crop(step: Crop, boxes: Tensor, crops: list[Tensor], frame: Frame) -> None:
    for (x, y, w, h), into in zip(boxes.tolist(), crops, strict=True):
        w, h = w * step.context, h * step.context
        crop_into(into, frame, Box(x - w / 2, y - h / 2, w, h), step.most_taps, step.normalised)


class _Sessions:
    """The networks, loaded once for each batch size that is used."""

    def __init__(self, models: Models, precision: str, threads: int) -> None:
        self._threads, self._shapes = threads, models.tensor_shapes()
        self._models: dict[str, bytes] = {}
        self._loaded: dict[tuple[str, int], Any] = {}
        for name, network in models.networks.items():
            file = network.file(CPU_FORMS[precision])
            self._models[name] = model = file.read()
            ends = network.inputs, network.outputs
            self._loaded[name, 1] = checked_session(file.path, model, ends, threads)

    def new_tensors(self, size: int) -> dict[str, Tensor]:
        return {name: np.zeros((size, *s[1:]), np.float32) for name, s in self._shapes.items()}

    def bind(self, step: Step, tensors: Mapping[str, Tensor]) -> _Work:
        """The caller keeps the tensors alive, since ONNX Runtime holds only their addresses."""
        if isinstance(step, Crop):
            return partial(_crop, step, tensors[step.box], list(tensors[step.into][:, None]))
        if isinstance(step, Copy):
            source, into = tensors[step.source], tensors[step.into]
            return lambda frame: np.copyto(into, source)
        name, size = step.network, len(tensors["window"])
        if (name, size) not in self._loaded:
            model = self._models[name]
            self._loaded[name, size] = onnx_session.cpu_session(model, self._threads, size)
        session = self._loaded[name, size]
        binding = session.io_binding()
        for bind, ends in (
            (binding.bind_input, session.get_inputs()),
            (binding.bind_output, session.get_outputs()),
        ):
            for end in ends:
                tensor = tensors[end.name]
                bind(end.name, "cpu", 0, np.float32, tensor.shape, tensor.ctypes.data)
        return lambda frame: session.run_with_iobinding(binding)


class _Bound(NamedTuple):
    """A program over the tensors of one target, or of a batch."""

    tensors: Mapping[str, Tensor]
    steps: list[_Work]


class _SharedProgram:
    def __init__(self, program: Program, number: int, models: Models, sessions: _Sessions) -> None:
        self.order = program.turn, number
        self._program, self._sessions = program, sessions
        self._read, self._written = program.reads_and_writes(models.networks)
        networks = [models.networks[name] for name in program.networks]
        is_small = all(
            n.takes_batches and sum(map(math.prod, n.inputs.values())) <= _MOST_INPUTS_TO_BATCH
            for n in networks
        )
        self._sizes = _BATCH_SIZES if networks and is_small else ()
        self._batches: dict[int, _Bound] = {}

    def bind(self, tensors: Mapping[str, Tensor]) -> _Bound:
        return _Bound(tensors, [self._sessions.bind(step, tensors) for step in self._program.steps])

    def run(self, frame: Frame, targets: list[_Bound], reaches: list[Box]) -> None:
        for size in self._sizes:
            while len(targets) >= size:
                self._run_batch(frame, targets[:size])
                targets = targets[size:]
        for target in targets:
            for step in target.steps:
                step(frame)

    def _run_batch(self, frame: Frame, targets: list[_Bound]) -> None:
        if (size := len(targets)) not in self._batches:
            self._batches[size] = self.bind(self._sessions.new_tensors(size))
        tensors, steps = self._batches[size]
        for name in self._read:
            np.concatenate([target.tensors[name] for target in targets], out=tensors[name])
        for step in steps:
            step(frame)
        for name in self._written:
            for target, row in zip(targets, tensors[name], strict=True):
                target.tensors[name][0] = row


class CpuBackend:
    name = "cpu"
    copied_bytes = 0
    sample = staticmethod(sample_bgr)

    def __init__(self, models: Models, precision: str, threads: int) -> None:
        if precision == "auto":
            precision = "int8" if models.has_int8 and onnx_session.has_vnni() else "fp32"
        self.precision, self._models = precision, models
        self._sessions = _Sessions(models, precision, threads)
        self._batcher = Batcher[_Bound]()
        self._programs: dict[Program, _SharedProgram] = {}

    def open_target(self) -> Runtime:
        tensors = self._sessions.new_tensors(1)
        return Runtime(tensors, partial(self._prepare, tensors), self.sample)

    def run_together(self, jobs: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
        return self._batcher.run_together(jobs)

    def _prepare(self, tensors: Mapping[str, Tensor], program: Program) -> Runner:
        if program not in self._programs:
            number = len(self._programs)
            self._programs[program] = _SharedProgram(program, number, self._models, self._sessions)
        shared = self._programs[program]
        return partial(self._batcher.call, shared, shared.bind(tensors))
