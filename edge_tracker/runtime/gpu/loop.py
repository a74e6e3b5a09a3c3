"""The TensorRT backend: tensors stay on the GPU, and a program is one CUDA graph for a batch."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from edge_tracker.geometry import Box
from edge_tracker.runtime.batching import Batcher
from edge_tracker.runtime.cpu_crop import sample_bgr
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.gpu.batch import Batch, Work, home_layout
from edge_tracker.runtime.gpu.bindings import import_tensorrt
from edge_tracker.runtime.gpu.crop_kernel import Kernels
from edge_tracker.runtime.gpu.device import Device, GrowingBuffer
from edge_tracker.runtime.gpu.engine_cache import BATCH_SIZES, USUAL_PRECISION, EngineCache
from edge_tracker.runtime.gpu.frame_upload import FrameUpload
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.program import Image, Outcome, Program, Runner, Runtime

Homes = tuple[int, int]  # the addresses of a target's tensors on the device and on the host


class _SharedProgram:
    """One program, for any targets."""

    def __init__(self, program: Program, number: int, device: Device, upload: FrameUpload) -> None:
        self.order = program.turn, number
        self.launches: dict[int, tuple[Batch, Work]] = {}  # by batch size, smallest first
        self._has_crops, self._device, self._upload = program.has_crops, device, upload

    def run(self, frame: Frame, targets: list[Homes], reaches: list[Box]) -> None:
        with self._device:
            while targets:
                for size in self.launches:
                    if size >= len(targets):
                        break
                batch, launch = self.launches[size]
                batch.homes[:] = (targets + [(0, 0)] * (size - 1))[:size]
                if self._has_crops:
                    self._upload.show(frame, reaches[:size])
                launch()
                # Even with nothing to return: the caller is about to reuse the frame and tensors.
                self._device.wait()
                targets, reaches = targets[size:], reaches[size:]


class GpuBackend:
    name = "tensorrt"

    def __init__(self, models: Models, precision: str) -> None:
        self.precision = USUAL_PRECISION if precision == "auto" else precision
        self._models, self._device = models, Device()
        self.device_name = self._device.name
        cache = EngineCache(import_tensorrt(), models, self.precision, self._device)
        # All of them now: a build would stall tracking for minutes when a second target came.
        cache.build_missing()
        self._load_engine = cache.load
        self._batcher = Batcher[Homes]()
        self._programs: dict[Program, _SharedProgram] = {}
        self._batches: dict[int, Batch] = {}
        self._picture = GrowingBuffer(self._device)
        with self._device:
            self._kernels = Kernels(self._device)
            self._upload = FrameUpload(self._device, BATCH_SIZES[-1])
            self._load_batch(1)

    @property
    def copied_bytes(self) -> int:
        return self._device.copied_bytes

    def open_target(self) -> Runtime:
        shapes = self._models.tensor_shapes()
        layout = home_layout(shapes)
        size_bytes = 4 * max(place.stop for place in layout.values())
        with self._device:
            floats = self._device.allocate_pinned(size_bytes).view(np.float32)
            homes = self._device.allocate(size_bytes), floats.ctypes.data
            self._device.wait()
        host = {name: floats[place].reshape(shapes[name]) for name, place in layout.items()}
        return Runtime(host, partial(self._prepare, homes), self.sample)

    def run_together(self, jobs: Sequence[Callable[[], Outcome]]) -> list[Outcome]:
        for size in BATCH_SIZES[len(self._batches) :]:
            with self._device:
                self._load_batch(size)
        return self._batcher.run_together(jobs)

    def sample(self, frame: Frame, window: Box, size: tuple[int, int], most_taps: int = 1) -> Image:
        if not frame.on_gpu:
            return sample_bgr(frame, window, size, most_taps)
        device, size_bytes = self._device, 3 * size[0] * size[1]
        with device:
            self._picture.reserve(size_bytes)
            pixels = self._picture.pinned[:size_bytes]
            self._upload.show(frame, [window])
            self._upload.enqueue_description()
            places = self._upload.address, self._picture.address
            self._kernels.picture(places, window, size, most_taps)
            device.download(pixels, self._picture.address)
            device.wait()
        device.copied_bytes += size_bytes
        return pixels.reshape(size[1], size[0], 3).copy()

    def _prepare(self, homes: Homes, program: Program) -> Runner:
        if program not in self._programs:
            number = len(self._programs)
            self._programs[program] = _SharedProgram(program, number, self._device, self._upload)
            with self._device:
                for size in self._batches:
                    self._capture(program, size)
        return partial(self._batcher.call, self._programs[program], homes)

    def _load_batch(self, size: int) -> None:
        parts = self._device, self._kernels, self._upload
        self._batches[size] = Batch(size, self._models, *parts, self._load_engine)
        for program in self._programs:
            self._capture(program, size)

    def _capture(self, program: Program, size: int) -> None:
        if size == 1 or all(self._models.networks[name].takes_batches for name in program.networks):
            batch = self._batches[size]
            self._programs[program].launches[size] = batch, batch.capture(program)
