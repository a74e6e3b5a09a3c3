"""Reads `memory:CUDAMemory` buffers where they lie, in a CUDA context shared with GStreamer."""

import ctypes
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_char, c_int, c_size_t, c_void_p
from typing import Any

from edge_tracker.runtime.device_plane import DEFAULT_STREAM
from edge_tracker.video.gst import Gst, GstObject
from edge_tracker.video.gst_memory import (
    DevicePixels,
    core,
    declared,
    mapping,
    pointer,
    shared_device,
)

FEATURE = "memory:CUDAMemory"

_MAP_CUDA = 1 << 17
_peek_memory = declared(core, "gst_buffer_peek_memory", c_void_p, c_void_p, c_int)


class _CudaMemory(ctypes.Structure):
    """The public start of GstCudaMemory: a GstMemory, its context and a GstVideoInfo."""

    _fields_ = (
        ("memory", c_char * 112),
        ("context", c_void_p),
        ("format_and_size", c_char * 72),
        ("offsets", c_size_t * 4),
        ("strides", c_int * 4),
    )


class _Library:
    """libgstcuda, which has no bindings in Debian or Ubuntu."""

    def __init__(self, library: ctypes.CDLL) -> None:
        def getter(name: str) -> Any:
            return declared(library, name, c_void_p, c_void_p)

        device = shared_device()
        wrap = declared(library, "gst_cuda_context_new_wrapped", c_void_p, c_void_p, c_int)
        self.handle = int(device.context)
        self.context = c_void_p(getter("gst_context_new_cuda_context")(wrap(self.handle, 0)))
        self.handle_of = getter("gst_cuda_context_get_handle")
        self.is_cuda_memory = declared(library, "gst_is_cuda_memory", c_int, c_void_p)
        self.stream_of: Callable[[int], int | None] = lambda memory: None
        # Before 1.24 memory has no stream: an element finishes writing before it passes it on.
        if hasattr(library, "gst_cuda_memory_get_stream"):
            stream = getter("gst_cuda_memory_get_stream")
            stream_handle = getter("gst_cuda_stream_get_handle")
            self.stream_of = lambda memory: stream_handle(stream(memory))


@functools.cache
def _library() -> _Library | None:
    try:
        library = ctypes.CDLL("libgstcuda-1.0.so.0")
    except OSError:  # before GStreamer 1.22
        return None
    return _Library(library) if library.gst_cuda_load_library() else None


def is_available() -> bool:
    return _library() is not None


def share_context(element: GstObject) -> None:
    """Have the whole pipeline of this element allocate in the trackers' context.

    It only affects elements that are still in the NULL state, or are added later.
    """
    while parent := element.get_parent():
        element = parent
    if library := _library():
        core.gst_element_set_context(pointer(element), library.context)


@contextmanager
def mapped(buffer: GstObject) -> Iterator[DevicePixels | None]:
    """None if the buffer is not in our context, where only an ordinary map can read it."""
    library = _library()
    address = _peek_memory(pointer(buffer), 0)
    # On any other memory, a CUDA map also succeeds, and gives a host pointer.
    if library is None or not library.is_cuda_memory(address):
        yield None
        return
    memory = _CudaMemory.from_address(address)
    if library.handle_of(memory.context) != library.handle:
        yield None
        return
    with mapping(buffer, int(Gst.MapFlags.READ) | _MAP_CUDA) as info:
        addresses = [info.data + offset for offset in memory.offsets]
        stream = library.stream_of(address) or DEFAULT_STREAM
        yield DevicePixels(addresses, list(memory.strides), stream)
