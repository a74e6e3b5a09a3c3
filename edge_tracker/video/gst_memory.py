"""The calls on GStreamer's memory that PyGObject cannot make without copying, or at all."""

import ctypes
import functools
from ctypes import c_int, c_size_t, c_void_p
from typing import Any, NamedTuple

from edge_tracker.errors import BackendError
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.video.gst import GstObject

core = ctypes.CDLL("libgstreamer-1.0.so.0")


class MapInfo(ctypes.Structure):
    _fields_ = (
        ("memory", c_void_p),
        ("flags", c_int),
        ("data", c_void_p),
        ("size", c_size_t),
        ("maxsize", c_size_t),
        ("private", c_void_p * 8),
    )


class DevicePixels(NamedTuple):
    """Where each of a buffer's planes is on the GPU."""

    addresses: list[int]
    row_strides: list[int]
    stream: int | None  # where work that writes them may still be queued


def declared(library: ctypes.CDLL, name: str, returns: Any, *takes: Any) -> Any:
    return ctypes.CFUNCTYPE(returns, *takes)((name, library))


_map = declared(core, "gst_buffer_map", c_int, c_void_p, ctypes.POINTER(MapInfo), c_int)
_unmap = declared(core, "gst_buffer_unmap", None, c_void_p, ctypes.POINTER(MapInfo))


def pointer(wrapped: GstObject) -> c_void_p:
    """PyGObject hashes an object or a boxed value to its address."""
    return c_void_p(hash(wrapped))


class mapping:
    """PyGObject's own `map` copies the buffer unless gst-python is built for this very Python."""

    def __init__(self, buffer: GstObject, flags: int) -> None:
        self._buffer, self._flags, self._info = buffer, flags, MapInfo()

    def __enter__(self) -> MapInfo:
        if not _map(pointer(self._buffer), self._info, self._flags):
            raise BackendError(
                "a frame's memory cannot be mapped",
                "add a download or convert element before it is read",
            )
        return self._info

    def __exit__(self, *_: object) -> None:
        _unmap(pointer(self._buffer), self._info)


@functools.cache
def shared_device() -> Device:
    """Holds the trackers' CUDA context for good, since a buffer can outlive any one tracker."""
    return Device()
