"""Reads a Jetson's `memory:NVMM` buffers with CUDA, through the shim in pipelines/nvmm.

Registering a surface with CUDA is slow, so it is done once for each of a pool's buffers, and
undone just before GStreamer frees that buffer's memory.
"""

import ctypes
import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p

from edge_tracker.errors import BackendError
from edge_tracker.runtime.installed import CMAKE_CURE, find_installed
from edge_tracker.video.gst import Gst, GstObject
from edge_tracker.video.gst_memory import DevicePixels, MapInfo, core, mapping, shared_device

FEATURE = "memory:NVMM"
SHIM_NAME = "libedge-track-nvmm.so"

Shapes = Sequence[tuple[int, int, int]]  # each plane's rows, columns and bytes a position


class _OpenedSurface(ctypes.Structure):
    _fields_ = (
        ("egl_image", c_void_p),
        ("addresses", c_uint64 * 3),
        ("pitches", c_uint32 * 3),
        ("owns_image", c_uint32),
    )


@functools.cache
def load_shim() -> ctypes.CDLL:
    if (path := find_installed(SHIM_NAME)) is None:
        raise BackendError("the NVMM shim is not installed", CMAKE_CURE)
    try:
        shim = ctypes.CDLL(str(path))
    except OSError as error:
        raise BackendError(f"the NVMM shim does not load ({error})", CMAKE_CURE) from None
    shim.edge_track_open_surface.restype = c_char_p
    return shim


def is_available() -> bool:
    try:
        load_shim()
    except BackendError:
        return False
    return True


class _Registration:
    def __init__(self, info: MapInfo, shapes: Shapes) -> None:
        self._device = shared_device()
        self._copies: list[object] = []
        shim, surface, opened = load_shim(), c_void_p(info.data), _OpenedSurface()
        if fault := shim.edge_track_open_surface(surface, c_size_t(info.size), byref(opened)):
            raise BackendError(
                f"an NVMM frame cannot be read ({fault.decode()})",
                "pass one stream through `nvvidconv bl-output=false` first",
            )
        with self._device, ExitStack() as undo:
            undo.callback(shim.edge_track_close_surface, surface, byref(opened))
            self._pixels = DevicePixels(list(opened.addresses), list(opened.pitches), None)
            if opened.egl_image:
                self._register(opened.egl_image, shapes, undo)
            self._undo = undo.pop_all()

    def _register(self, egl_image: int, shapes: Shapes, undo: ExitStack) -> None:
        cuda = self._device.cuda
        driver = cuda.module
        read_only = driver.CUgraphicsMapResourceFlags.CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY
        resource = cuda.cuGraphicsEGLRegisterImage(egl_image, int(read_only))
        undo.callback(cuda.cuGraphicsUnregisterResource, resource)
        image = cuda.cuGraphicsResourceGetMappedEglFrame(resource, 0, 0)
        if image.frameType == driver.CUeglFrameType.CU_EGL_FRAME_TYPE_PITCH:
            self._pixels = self._pixels._replace(addresses=list(map(int, image.frame.pPitch)))
            return
        # A block-linear surface has no address, so the GPU copies each frame into rows.
        self._pixels = DevicePixels([], [], int(self._device.stream))
        for array, shape in zip(image.frame.pArray, shapes, strict=False):
            address = int(cuda.cuMemAlloc(math.prod(shape)))
            undo.callback(cuda.cuMemFree, address)
            copy = driver.CUDA_MEMCPY2D()
            copy.srcMemoryType, copy.srcArray = driver.CUmemorytype.CU_MEMORYTYPE_ARRAY, array
            copy.dstMemoryType, copy.dstDevice = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE, address
            copy.Height = shape[0]
            copy.WidthInBytes = copy.dstPitch = shape[1] * shape[2]
            self._copies.append(copy)
            self._pixels.addresses.append(address)
            self._pixels.row_strides.append(copy.dstPitch)

    @contextmanager
    def read(self) -> Iterator[DevicePixels]:
        device = self._device
        if not self._copies:
            yield self._pixels
            return
        with device:
            for copy in self._copies:
                device.cuda.cuMemcpy2DAsync(copy, device.stream)
        try:
            yield self._pixels
        finally:
            # Even if no tracker looked at the frame, its buffer is about to be reused.
            with device:
                device.wait()

    def close(self) -> None:
        with self._device:
            self._undo.close()


_registrations: dict[int, _Registration] = {}  # by the address of the GstMemory


@ctypes.CFUNCTYPE(None, c_void_p, c_void_p)  # type: ignore[untyped-decorator]
def _on_memory_freed(_: None, memory: int) -> None:
    _registrations.pop(memory).close()


@contextmanager
def mapped(buffer: GstObject, shapes: Shapes) -> Iterator[DevicePixels]:
    # The mapped bytes are not pixels, but an NvBufSurface.
    with mapping(buffer, Gst.MapFlags.READ) as info:
        if info.memory not in _registrations:
            _registrations[info.memory] = _Registration(info, shapes)
            core.gst_mini_object_weak_ref(c_void_p(info.memory), _on_memory_freed, None)
        with _registrations[info.memory].read() as pixels:
            yield pixels
