"""The TensorRT backend: tensors stay on the GPU, and each program is one CUDA graph."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from edge_tracker.errors import BackendError
from edge_tracker.geometry import Box
from edge_tracker.runtime.cpu_crop import sample_bgr
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.gpu.bindings import import_tensorrt
from edge_tracker.runtime.gpu.crop_kernel import CropKernel
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.engine_cache import EngineCache
from edge_tracker.runtime.gpu.engines import Engine
from edge_tracker.runtime.gpu.frame_upload import FrameUpload
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.program import Copy, Crop, Outcome, Program, Runner, Step

_log = logging.getLogger(__name__)


class GpuBackend:
    name = "tensorrt"
    sample = staticmethod(sample_bgr)

    def __init__(self, models: Models, precision: str) -> None:
        self.precision, self._models = "fp16", models
        self._first = [GpuRuntime(models)]
        self.device_name = self._first[0].device_name

    def open_target(self) -> "GpuRuntime":
        return self._first.pop() if self._first else GpuRuntime(self._models)

    def run_together(self, jobs: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
        return [job() for job in jobs]


class GpuRuntime:
    sample = staticmethod(sample_bgr)

    def __init__(self, models: Models) -> None:
        self._device = device = Device()
        self.device_name = device.name
        tensorrt = import_tensorrt()
        with device:
            self._kernel, self._frame = CropKernel(device), FrameUpload(device)
            self.host = {
                name: device.allocate_pinned(4 * math.prod(shape)).view(np.float32).reshape(shape)
                for name, shape in models.tensor_shapes().items()
            }
            self._addresses = {
                name: device.allocate(tensor.nbytes) for name, tensor in self.host.items()
            }
            cache = EngineCache(tensorrt, models, device)
            self._engines = {name: self._load(tensorrt, cache, name) for name in models.networks}
            for engine in self._engines.values():
                device.resources.callback(engine.close)
                # An engine sets itself up on its first run, which a graph cannot capture.
                engine.enqueue(int(device.stream))
            device.wait()

    def _load(self, tensorrt: Any, cache: EngineCache, name: str) -> Engine:
        # An engine that is missing or does not load is built anew.
        with suppress(OSError, BackendError):
            return Engine(tensorrt, cache.path(name).read_bytes(), name, self._addresses)
        plan = cache.build(name)
        try:
            cache.store(name, plan)
        except OSError as error:
            _log.warning(
                "the engine will be built again next time, since it cannot be kept: %s", error
            )
        return Engine(tensorrt, plan, name, self._addresses)

    def prepare(self, program: Program) -> Runner:
        device, upload, host, addresses = self._device, self._frame, self.host, self._addresses
        has_crops = any(isinstance(step, Crop) for step in program.steps)
        work: list[Callable[[], None]] = [upload.enqueue_description] if has_crops else []
        work += [partial(device.upload, addresses[name], host[name]) for name in program.sends]
        work += map(self._prepare_step, program.steps)
        work += [partial(device.download, host[name], addresses[name]) for name in program.returns]

        def enqueue() -> None:
            for item in work:
                item()

        with device:
            launch = device.capture(enqueue)

        def run(frame: Frame, reach: Box) -> None:
            with device:
                if has_crops:
                    upload.show(frame, [reach])
                launch()
                # Even with nothing to return: the caller is about to reuse the frame and tensors.
                device.wait()

        return run

    def _prepare_step(self, step: Step) -> Callable[[], None]:
        addresses = self._addresses
        if isinstance(step, Crop):
            places = self._frame.address, addresses[step.box], addresses[step.into]
            return partial(self._kernel.enqueue, step, *places, self.host[step.into].shape)
        if isinstance(step, Copy):
            return partial(
                self._device.copy,
                addresses[step.into],
                addresses[step.source],
                self.host[step.into].nbytes,
            )
        return partial(self._engines[step.network].enqueue, int(self._device.stream))
