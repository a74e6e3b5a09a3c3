"""The CPU backend: OpenCV for crops, and ONNX Runtime bound to the shared tensors."""

from collections.abc import Callable

import numpy as np

from edge_tracker.geometry import Box
from edge_tracker.runtime.cpu_crop import crop_into
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.models import Models, checked_session
from edge_tracker.runtime.program import Copy, Crop, Program, Runner, Step


class CpuRuntime:
    name = "cpu"

    def __init__(self, models: Models, threads: int) -> None:
        self.host = {
            name: np.zeros(shape, np.float32) for name, shape in models.tensor_shapes().items()
        }
        self._networks = {}
        for name, network in models.networks.items():
            file = network.files["fp32"]
            session = checked_session(
                file.path, file.read(), (network.inputs, network.outputs), threads
            )
            binding = session.io_binding()
            for bind, names in (
                (binding.bind_input, network.inputs),
                (binding.bind_output, network.outputs),
            ):
                for tensor_name in names:
                    tensor = self.host[tensor_name]
                    bind(tensor_name, "cpu", 0, np.float32, tensor.shape, tensor.ctypes.data)
            self._networks[name] = session, binding

    def prepare(self, program: Program) -> Runner:
        steps = [self._prepare_step(step) for step in program.steps]

        def run(frame: Frame, reach: Box) -> None:
            for step in steps:
                step(frame)

        return run

    def _prepare_step(self, step: Step) -> Callable[[Frame], None]:
        if isinstance(step, Crop):
            box, crop = self.host[step.box][0], self.host[step.into]
            return lambda frame: crop_into(
                crop,
                frame,
                Box.around(*box.tolist()).grown(step.context),
                step.most_taps,
                step.normalised,
            )
        if isinstance(step, Copy):
            source, into = self.host[step.source], self.host[step.into]
            return lambda frame: np.copyto(into, source)
        session, binding = self._networks[step.network]
        return lambda frame: session.run_with_iobinding(binding)
