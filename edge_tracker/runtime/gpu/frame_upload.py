"""Tells the crop kernel where a frame's pixels are, first uploading those of a host frame."""

import math
from typing import NamedTuple

import numpy as np

from edge_tracker.geometry import Box
from edge_tracker.runtime.cpu_crop import plane_part
from edge_tracker.runtime.frame import Frame, Pixels
from edge_tracker.runtime.gpu.device import Device

# The structures of crop.cu.
_CHANNEL = np.dtype(
    [("pixels", "u8"), ("row_stride", "i8"), ("column_stride", "i8")]
    + [(name, "i4") for name in ("left", "top", "columns", "rows", "across", "down")]
)
_FRAME = np.dtype([("channels", _CHANNEL, 3), ("to_bgr", "f4", (3, 4))])

_FIRST_STAGING_BYTES = 4 << 20
_DEFAULT_STREAM = 1  # as __cuda_array_interface__ and the driver both number it


class _DevicePlane(NamedTuple):
    address: int
    strides: tuple[int, ...]  # bytes between rows, columns and any interleaved values
    left: int
    top: int
    shape: tuple[int, ...]


class FrameUpload:
    def __init__(self, device: Device) -> None:
        self._device = device
        self.address = device.allocate(_FRAME.itemsize)
        self._description = device.allocate_pinned(_FRAME.itemsize).view(_FRAME)
        self._reserve(_FIRST_STAGING_BYTES)

    def _reserve(self, size_bytes: int) -> None:
        self._staging = self._device.allocate_pinned(size_bytes)
        self._staged_address = self._device.allocate(size_bytes)

    def enqueue_description(self) -> None:
        self._device.upload(self.address, self._description)

    def show(self, frame: Frame, reach: Box) -> None:
        """Describe this frame to the next launch. Earlier work must have finished."""
        planes = (
            list(map(self._in_place, frame.planes)) if frame.on_gpu else self._staged(frame, reach)
        )
        channels = []
        for index, value in frame.layout.channels:
            plane, layout = planes[index], frame.layout.planes[index]
            address = plane.address + value * plane.strides[-1]
            part = plane.left, plane.top, plane.shape[1], plane.shape[0]
            channels.append((address, *plane.strides[:2], *part, layout.across, layout.down))
        self._description["channels"][0] = channels
        self._description["to_bgr"][0] = frame.colour_matrix

    def _in_place(self, plane: Pixels) -> _DevicePlane:
        interface = plane.__cuda_array_interface__
        # torch's arrays name no stream, and are usually written on the default one.
        self._device.run_after(interface.get("stream") or _DEFAULT_STREAM)
        shape = tuple(interface["shape"])
        packed = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return _DevicePlane(interface["data"][0], interface.get("strides") or packed, 0, 0, shape)

    def _staged(self, frame: Frame, reach: Box) -> list[_DevicePlane]:
        """The GPU cannot read pageable memory, so the part in reach is staged in pinned memory."""
        parts = [
            plane_part(*plane, reach)
            for plane in zip(frame.planes, frame.layout.planes, strict=True)
        ]
        needed_bytes = sum(part.size for part, _, _ in parts)
        if needed_bytes > len(self._staging):
            # Doubling bounds what the outgrown buffers hold until the device is released.
            self._reserve(2 * needed_bytes)
        planes, offset = [], 0
        for part, left, top in parts:
            staged = self._staging[offset : offset + part.size].reshape(part.shape)
            staged[...] = part
            planes.append(
                _DevicePlane(self._staged_address + offset, staged.strides, left, top, part.shape)
            )
            offset += part.size
        self._device.upload(self._staged_address, self._staging[:offset])
        return planes
