"""One GPU, one stream, and the memory and graphs that belong to them."""

import ctypes
import logging
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_tracker.errors import BackendError
from edge_tracker.runtime.gpu.bindings import CudaApi, require_driver

_log = logging.getLogger(__name__)


def _release(cuda: CudaApi, context: Any, handle: Any, resources: ExitStack) -> None:
    # At exit the driver may already have gone, taking everything with it.
    with suppress(BackendError):
        cuda.cuCtxPushCurrent(context)
        try:
            resources.close()
        finally:
            cuda.cuCtxPopCurrent()
            cuda.cuDevicePrimaryCtxRelease(handle)


class Device:
    """The first visible GPU. Make every call inside `with device:`, on any thread.

    It uses the primary context, as TensorRT, torch and CuPy do, so their pointers are valid.
    """

    def __init__(self) -> None:
        require_driver()
        self.cuda = cuda = CudaApi("driver")
        cuda.cuInit(0)
        handle = cuda.cuDeviceGet(0)
        self.name: str = cuda.cuDeviceGetName(256, handle).split(b"\0")[0].decode()
        attribute = cuda.module.CUdevice_attribute
        major = cuda.cuDeviceGetAttribute(
            attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle
        )
        minor = cuda.cuDeviceGetAttribute(
            attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle
        )
        self.architecture = f"sm_{major}{minor}"
        self.context = cuda.cuDevicePrimaryCtxRetain(handle)
        self.copied_bytes = 0  # of pixels, between the host and the GPU
        # Released in reverse order when this object is collected. Callbacks must not refer to it.
        self.resources = ExitStack()
        weakref.finalize(self, _release, cuda, self.context, handle, self.resources)
        with self:
            self.stream = cuda.cuStreamCreate(
                int(cuda.module.CUstream_flags.CU_STREAM_NON_BLOCKING)
            )
            self.resources.callback(cuda.cuStreamDestroy, self.stream)
            self._event = cuda.cuEventCreate(int(cuda.module.CUevent_flags.CU_EVENT_DISABLE_TIMING))
            self.resources.callback(cuda.cuEventDestroy, self._event)

    def __enter__(self) -> None:
        self.cuda.cuCtxPushCurrent(self.context)

    def __exit__(self, *_: object) -> None:
        self.cuda.cuCtxPopCurrent()

    def allocate(self, size_bytes: int) -> int:
        """The address of zeroed device memory."""
        address = int(self.cuda.cuMemAlloc(size_bytes))
        self.resources.callback(self.cuda.cuMemFree, address)
        self.cuda.cuMemsetD8Async(address, 0, size_bytes, self.stream)
        return address

    def allocate_pinned(self, size_bytes: int) -> NDArray[np.uint8]:
        """Zeroed host memory that copies, in graphs too, can reach directly."""
        address = int(self.cuda.cuMemHostAlloc(size_bytes, 0))
        self.resources.callback(self.cuda.cuMemFreeHost, address)
        ctypes.memset(address, 0, size_bytes)
        return np.ctypeslib.as_array((ctypes.c_ubyte * size_bytes).from_address(address))

    def upload(self, address: int, pinned: NDArray[Any]) -> None:
        self.cuda.cuMemcpyHtoDAsync(address, pinned.ctypes.data, pinned.nbytes, self.stream)

    def download(self, pinned: NDArray[Any], address: int) -> None:
        self.cuda.cuMemcpyDtoHAsync(pinned.ctypes.data, address, pinned.nbytes, self.stream)

    def copy(self, into: int, source: int, size_bytes: int) -> None:
        self.cuda.cuMemcpyDtoDAsync(into, source, size_bytes, self.stream)

    def run_after(self, other_stream: int) -> None:
        """Order our later work after all that is queued on another stream, without blocking."""
        self.cuda.cuEventRecord(self._event, other_stream)
        self.cuda.cuStreamWaitEvent(self.stream, self._event, 0)

    def wait(self) -> None:
        self.cuda.cuStreamSynchronize(self.stream)

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Returns a function that queues the same work as `enqueue`, in one launch if it can."""
        cuda = self.cuda
        cuda.cuStreamBeginCapture(
            self.stream, cuda.module.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        )
        try:
            try:
                enqueue()
            finally:
                graph = cuda.cuStreamEndCapture(self.stream)
                self.resources.callback(cuda.cuGraphDestroy, graph)
            executable = cuda.cuGraphInstantiate(graph, 0)
        except BackendError as error:
            _log.warning("running without a CUDA graph, which is slower (%s)", error.cause)
            return enqueue
        self.resources.callback(cuda.cuGraphExecDestroy, executable)
        return partial(cuda.cuGraphLaunch, executable, self.stream)


class GrowingBuffer:
    """Pinned memory, and as much on the device at `address`, for pixels to cross between."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.pinned, self.address = np.empty(0, np.uint8), 0

    def reserve(self, size_bytes: int) -> None:
        if size_bytes > len(self.pinned):
            # Doubling bounds what the outgrown buffers hold until the device is released.
            size_bytes = max(size_bytes, 2 * len(self.pinned))
            self.pinned = self._device.allocate_pinned(size_bytes)
            self.address = self._device.allocate(size_bytes)
