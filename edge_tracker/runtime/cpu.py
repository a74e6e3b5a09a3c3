"""The CPU backend: OpenCV for crops, and ONNX Runtime bound to each target's tensors."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from edge_tracker.geometry import Box
from edge_tracker.runtime import onnx_session
from edge_tracker.runtime.cpu_crop import crop_into, sample_bgr
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.models import CPU_FORMS, Models, Shapes, checked_session
from edge_tracker.runtime.program import Copy, Crop, Outcome, Program, Runner, Step, Tensor


class CpuBackend:
    name = "cpu"
    copied_bytes = 0
    sample = staticmethod(sample_bgr)

    def __init__(self, models: Models, precision: str, threads: int) -> None:
        if precision == "auto":
            precision = "int8" if models.has_int8 and onnx_session.has_vnni() else "fp32"
        self.precision = precision
        self._shapes = models.tensor_shapes()
        self._sessions = {}
        for name, network in models.networks.items():
            file = network.file(CPU_FORMS[precision])
            self._sessions[name] = checked_session(
                file.path, file.read(), (network.inputs, network.outputs), threads
            )

    def open_target(self) -> "CpuRuntime":
        return CpuRuntime(self._shapes, self._sessions)

    def run_together(self, jobs: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
        return [job() for job in jobs]


def _crop(step: Crop, box: Tensor, into: Tensor, frame: Frame) -> None:
    x, y, w, h = box.tolist()
    w, h = w * step.context, h * step.context
    crop_into(into, frame, Box(x - w / 2, y - h / 2, w, h), step.most_taps, step.normalised)


class CpuRuntime:
    sample = staticmethod(sample_bgr)

    def __init__(self, shapes: Shapes, sessions: Mapping[str, Any]) -> None:
        self.host = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        self._sessions = sessions

    def prepare(self, program: Program) -> Runner:
        steps = [self._prepare_step(step) for step in program.steps]

        def run(frame: Frame, reach: Box) -> None:
            for step in steps:
                step(frame)

        return run

    def _prepare_step(self, step: Step) -> Callable[[Frame], None]:
        if isinstance(step, Crop):
            return partial(_crop, step, self.host[step.box][0], self.host[step.into])
        if isinstance(step, Copy):
            source, into = self.host[step.source], self.host[step.into]
            return lambda frame: np.copyto(into, source)
        session = self._sessions[step.network]
        binding = session.io_binding()
        for bind, ends in (
            (binding.bind_input, session.get_inputs()),
            (binding.bind_output, session.get_outputs()),
        ):
            for end in ends:
                tensor = self.host[end.name]
                bind(end.name, "cpu", 0, np.float32, tensor.shape, tensor.ctypes.data)
        # The binding holds only addresses, so the step keeps the tensors alive through `self`.
        return lambda frame: self._sessions[step.network].run_with_iobinding(binding)
