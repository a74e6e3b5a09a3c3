"""Pixels in GPU memory, with the few views that a frame needs of a numpy array."""

import math
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edge_tracker.errors import InputError

DEFAULT_STREAM = 1  # as __cuda_array_interface__ and the driver both number it


def _packed_strides(shape: tuple[int, ...], item_bytes: int) -> tuple[int, ...]:
    return tuple(item_bytes * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _writing_stream(array: Any, interface: dict[str, Any]) -> int:
    # torch's arrays name no stream.
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
        return int(torch.cuda.current_stream(array.device).cuda_stream) or DEFAULT_STREAM
    # PyCUDA names none either, though its kernels may still be running on the default one.
    return int(interface.get("stream") or DEFAULT_STREAM)


@dataclass(frozen=True)
class DevicePlane:
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: np.dtype[Any]
    stream: int | None = None  # where work that writes the pixels may still be queued
    owner: object = None  # keeps the memory allocated

    @classmethod
    def of(cls, array: Any) -> "DevicePlane":
        """`array` has `__cuda_array_interface__`."""
        interface = array.__cuda_array_interface__
        shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        strides = tuple(interface.get("strides") or _packed_strides(shape, dtype.itemsize))
        stream = _writing_stream(array, interface)
        return cls(int(interface["data"][0]), shape, strides, dtype, stream, array)

    def __getitem__(self, index: int | slice | tuple[slice, ...]) -> "DevicePlane":
        if isinstance(index, int):
            address = self.address + index * self.strides[0]
            return replace(self, address=address, shape=self.shape[1:], strides=self.strides[1:])
        address, shape, strides = self.address, list(self.shape), list(self.strides)
        for axis, part in enumerate(index if isinstance(index, tuple) else (index,)):
            kept = range(shape[axis])[part]
            address += kept.start * strides[axis]
            shape[axis], strides[axis] = len(kept), kept.step * strides[axis]
        return replace(self, address=address, shape=tuple(shape), strides=tuple(strides))

    def transpose(self, *axes: int) -> "DevicePlane":
        shape, strides = (tuple(sizes[a] for a in axes) for sizes in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def reshape(self, *shape: int) -> "DevicePlane":
        """Rows may be padded as long as their number stays."""
        kept = int(shape[0] == self.shape[0])
        if self.strides[kept:] != _packed_strides(self.shape, self.dtype.itemsize)[kept:]:
            raise InputError("this GPU array has gaps within its planes: give one array a plane")
        strides = self.strides[:kept] + _packed_strides(shape, self.dtype.itemsize)[kept:]
        return replace(self, shape=shape, strides=strides)

    def byte(self, index: int) -> "DevicePlane":
        """One byte of each value, from the least significant."""
        return replace(self, address=self.address + index, dtype=np.dtype(np.uint8))
