"""The engines of one batch size, their buffers, and each program as a CUDA graph over them.

Engines are bound to their buffers for good, as a captured graph needs. A graph therefore starts by
gathering the targets' tensors from their homes, and ends by scattering what has changed.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Protocol

import numpy as np

from edge_tracker.runtime.gpu.crop_kernel import MOVE, Kernels
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.frame_upload import FrameUpload
from edge_tracker.runtime.models import Models, Shapes
from edge_tracker.runtime.program import Copy, Crop, Program, Step

Work = Callable[[], None]

_ON_DEVICE, _ON_HOST = 0, 1


class Runnable(Protocol):
    def enqueue(self, stream: int) -> None: ...

    def close(self) -> None: ...


# Takes a network's name, the batch size, and the address of each tensor.
LoadEngine = Callable[[str, int, Mapping[str, int]], Runnable]


def home_layout(shapes: Shapes) -> dict[str, slice]:
    """Where each tensor lies among a target's floats."""
    layout, start = {}, 0
    for name, shape in shapes.items():
        layout[name] = slice(start, start := start + math.prod(shape))
    return layout


class Batch:
    """Make every call inside `with device:`."""

    def __init__(
        self,
        size: int,
        models: Models,
        device: Device,
        kernels: Kernels,
        upload: FrameUpload,
        load_engine: LoadEngine,
    ) -> None:
        self._size, self._networks = size, models.networks
        self._device, self._kernels, self._upload = device, kernels, upload
        self._shapes = models.tensor_shapes()
        self._layout = home_layout(self._shapes)
        self._addresses = {name: device.allocate(self._bytes(name)) for name in self._shapes}
        # The next launch's targets: the addresses of their two homes, or zeros in a spare row.
        self.homes = device.allocate_pinned(16 * size).view(np.uint64).reshape(size, 2)
        self._homes_address = device.allocate(self.homes.nbytes)
        self._engines = {}
        for name, network in models.networks.items():
            if size == 1 or network.takes_batches:
                self._engines[name] = engine = load_engine(name, size, self._addresses)
                device.resources.callback(engine.close)
                # An engine sets itself up on its first run, which a graph cannot capture.
                engine.enqueue(int(device.stream))
        device.wait()

    def capture(self, program: Program) -> Work:
        read, written = program.reads_and_writes(self._networks)
        work: list[Work] = [partial(self._device.upload, self._homes_address, self.homes)]
        if program.has_crops:
            work.append(partial(self._upload.enqueue_description, self._size))
        work += self._transfer(read - set(program.sends), program.sends, is_gather=True)
        work += map(self._prepare_step, program.steps)
        work += self._transfer(written | set(program.sends), program.returns, is_gather=False)

        def enqueue() -> None:
            for item in work:
                item()

        return self._device.capture(enqueue)

    def _bytes(self, name: str) -> int:
        return 4 * self._size * math.prod(self._shapes[name])

    def _transfer(self, on_device: set[str], on_host: Iterable[str], is_gather: bool) -> list[Work]:
        wanted = [(name, _ON_DEVICE) for name in sorted(on_device)]
        wanted += [(name, _ON_HOST) for name in on_host]
        if not wanted:
            return []
        moves = self._device.allocate_pinned(len(wanted) * MOVE.itemsize).view(MOVE)
        for index, (name, home) in enumerate(wanted):
            place = self._layout[name]
            moves[index] = self._addresses[name], place.start, place.stop - place.start, home, 0
        address = self._device.allocate(moves.nbytes)
        self._device.upload(address, moves)
        self._device.wait()
        sizes = self._size, len(moves), int(moves["length"].max())
        return [partial(self._kernels.transfer, self._homes_address, address, *sizes, is_gather)]

    def _prepare_step(self, step: Step) -> Work:
        at = self._addresses
        if isinstance(step, Crop):
            places = self._homes_address, self._upload.address, at[step.box], at[step.into]
            shape = self._size, *self._shapes[step.into][1:]
            return partial(self._kernels.crop, step, places, shape)
        if isinstance(step, Copy):
            return partial(
                self._device.copy, at[step.into], at[step.source], self._bytes(step.into)
            )
        return partial(self._engines[step.network].enqueue, int(self._device.stream))
