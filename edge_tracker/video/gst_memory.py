"""The calls on GStreamer's memory that PyGObject cannot make without copying, or at all."""

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager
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


def pointer(wrapped: GstObject) -> c_void_p:
    """PyGObject hashes an object or a boxed value to its address."""
    return c_void_p(hash(wrapped))


@contextmanager
def mapping(buffer: GstObject, flags: int) -> Iterator[MapInfo]:
    """PyGObject's own `map` copies the buffer unless gst-python is built for this very Python."""
    info = MapInfo()
    if not core.gst_buffer_map(pointer(buffer), ctypes.byref(info), int(flags)):
        raise BackendError(
            "a frame's memory cannot be mapped",
            "add a download or convert element before it is read",
        )
    try:
        yield info
    finally:
        core.gst_buffer_unmap(pointer(buffer), ctypes.byref(info))


@functools.cache
def shared_device() -> Device:
    """Holds the trackers' CUDA context for good, since a buffer can outlive any one tracker."""
    return Device()
