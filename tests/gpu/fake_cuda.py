"""A stand-in for the CUDA driver that is strict about what the real one is strict about.

"Device" memory is host memory, queued work only happens when its stream is waited for, and the
kernels are their real source, compiled for the CPU. It says nothing about speed.
"""

import ctypes
import inspect
import itertools
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from cuda.bindings import driver

from edge_tracker.runtime.gpu import crop_kernel

_NEED_NO_CONTEXT = ("cuInit", "cuDriver", "cuDevice", "cuCtxPush")
_FORBIDDEN_IN_CAPTURE = ("cuMemAlloc", "cuMemHostAlloc", "cuStreamSynchronize", "cuGraphLaunch")


def compile_kernel_for_cpu(folder):
    library, source = folder / "crop.so", Path(__file__).with_name("kernels_on_cpu.cpp")
    names = re.findall(r"__global__ void (\w+)", crop_kernel.SOURCE.read_text())
    exports = "-DKERNELS=" + " ".join(f"EXPORT({name})" for name in names)
    options = [
        "-std=c++17",
        "-O2",
        "-shared",
        "-fPIC",
        "-Wall",
        "-Werror",
        *crop_kernel.DEFINITIONS,
    ]
    include = f"-I{crop_kernel.SOURCE.parent}"
    subprocess.run(["g++", *options, exports, include, source, "-o", library], check=True)
    return ctypes.CDLL(str(library))


def has_real_driver():
    try:
        driver.cuDriverGetVersion()
    except RuntimeError:
        return False
    return True


class Failure(Exception):
    """Becomes the call's status."""


class EglImage(NamedTuple):
    planes: tuple  # of two-dimensional arrays of bytes
    block_linear: bool
    exists: Callable


class FakeDriver:
    def __init__(self, kernel, monkeypatch):
        self.kernel = kernel
        self.calls = Counter()
        self.device_memory, self.pinned_memory, self.handles = {}, {}, {}
        self.queues, self.egl_images = defaultdict(list), {}  # by stream, and by address
        self.capturing, self.capture_spoiled = None, False
        self.context_depth = self.context_users = 0
        self.downloaded_bytes = self.uploaded_bytes = 0
        self.awaited_streams = []
        self._kernel_names = []
        self._numbers = itertools.count(1000)
        self._may_call_real = not has_real_driver()
        monkeypatch.setattr("edge_tracker.runtime.gpu.device.require_driver", lambda: None)
        for name in dir(self):
            if name.startswith("cu"):
                monkeypatch.setattr(driver, name, self._held_to(getattr(driver, name), name))

    def _held_to(self, real, name):
        signature, converted = inspect.signature(real), set()

        def call(*arguments):
            signature.bind(*arguments)
            types = tuple(map(type, arguments))
            if self._may_call_real and types not in converted:
                # The real binding converts its arguments to C before it misses the driver.
                try:
                    real(*arguments)
                except RuntimeError:
                    converted.add(types)
            assert self.context_depth or name.startswith(_NEED_NO_CONTEXT), (
                f"{name} needs a context"
            )
            assert self.capturing is None or name not in _FORBIDDEN_IN_CAPTURE, (
                f"{name} in a capture"
            )
            self.calls[name] += 1
            try:
                value = getattr(self, name)(*arguments)
            except Failure as failure:
                return failure.args[0], None
            return (driver.CUresult.CUDA_SUCCESS,) + (() if value is None else (value,))

        return call

    def _create(self, kind, content=None):
        number = next(self._numbers)
        self.handles[number] = kind, content
        return kind(number)

    def _content(self, kind, handle):
        assert self.handles[int(handle)][0] is kind
        return self.handles[int(handle)][1]

    def _destroy(self, handle):
        del self.handles[int(handle)]

    cuStreamDestroy = cuEventDestroy = cuGraphDestroy = cuGraphExecDestroy = cuModuleUnload = (
        _destroy
    )

    def _allocate(self, memory, size):
        block = ctypes.create_string_buffer(b"\xff" * size, size)  # NaN until written
        memory[ctypes.addressof(block)] = block
        return ctypes.addressof(block)

    def check_inside(self, memory, address, size):
        assert any(start <= address <= start + len(block) - size for start, block in memory.items())

    def enqueue(self, stream, work):
        self._content(driver.CUstream, stream)
        (self.queues[int(stream)] if self.capturing is None else self.capturing).append(work)

    def cuInit(self, flags):
        assert flags == 0

    def cuDriverGetVersion(self):
        return 12060

    def cuDeviceGet(self, ordinal):
        return driver.CUdevice(ordinal)

    def cuDeviceGetName(self, length, device):
        return b"Stand-in GPU\0".ljust(length)

    def cuDeviceGetAttribute(self, attribute, device):
        return {"MAJOR": 8, "MINOR": 7}[
            attribute.name.removeprefix("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_")
        ]

    def cuDevicePrimaryCtxRetain(self, device):
        self.context_users += 1
        return driver.CUcontext(1)

    def cuDevicePrimaryCtxRelease(self, device):
        self.context_users -= 1

    def cuCtxPushCurrent(self, context):
        self.context_depth += 1

    def cuCtxPopCurrent(self):
        self.context_depth -= 1
        return driver.CUcontext(1)

    def cuStreamCreate(self, flags):
        return self._create(driver.CUstream)

    def cuEventCreate(self, flags):
        return self._create(driver.CUevent, [])

    def cuEventRecord(self, event, stream):
        self._content(driver.CUevent, event)[:] = int(stream), list(self.queues[int(stream)])

    def cuStreamWaitEvent(self, stream, event, flags):
        other_stream, recorded = self._content(driver.CUevent, event)
        self.awaited_streams.append(other_stream)
        queue = self.queues[other_stream]

        def catch_up():
            while queue and queue[0] in recorded:
                queue.pop(0)()

        self.enqueue(stream, catch_up)

    def cuStreamSynchronize(self, stream):
        self._content(driver.CUstream, stream)
        queue = self.queues[int(stream)]
        while queue:
            queue.pop(0)()

    def cuMemAlloc(self, size):
        return driver.CUdeviceptr(self._allocate(self.device_memory, size))

    def cuMemFree(self, address):
        del self.device_memory[int(address)]

    def cuMemHostAlloc(self, size, flags):
        return self._allocate(self.pinned_memory, size)

    def cuMemFreeHost(self, address):
        del self.pinned_memory[address]

    def cuMemsetD8Async(self, address, value, size, stream):
        self.check_inside(self.device_memory, address, size)
        self.enqueue(stream, lambda: ctypes.memset(address, value, size))

    def _copy(self, into_memory, source_memory, into, source, size, stream):
        self.check_inside(into_memory, into, size)
        self.check_inside(source_memory, source, size)

        def work():
            self.downloaded_bytes += size * (into_memory is self.pinned_memory)
            self.uploaded_bytes += size * (source_memory is self.pinned_memory)
            ctypes.memmove(into, source, size)

        self.enqueue(stream, work)

    def cuMemcpyHtoDAsync(self, *arguments):
        self._copy(self.device_memory, self.pinned_memory, *arguments)

    def cuMemcpyDtoHAsync(self, *arguments):
        self._copy(self.pinned_memory, self.device_memory, *arguments)

    def cuMemcpyDtoDAsync(self, *arguments):
        self._copy(self.device_memory, self.device_memory, *arguments)

    def cuGraphicsEGLRegisterImage(self, image, flags):
        assert self.egl_images[image].exists()
        return self._create(driver.CUgraphicsResource, self.egl_images[image])

    def cuGraphicsUnregisterResource(self, resource):
        assert self._content(driver.CUgraphicsResource, resource).exists()
        self._destroy(resource)

    def cuGraphicsResourceGetMappedEglFrame(self, resource, index, level):
        image, frame = self._content(driver.CUgraphicsResource, resource), driver.CUeglFrame()
        places = [plane.ctypes.data for plane in image.planes]
        if image.block_linear:
            places = [len(places) * int(resource) + plane for plane in range(len(places))]
        else:
            frame.frameType = driver.CUeglFrameType.CU_EGL_FRAME_TYPE_PITCH
        (ctypes.c_void_p * len(places)).from_address(frame.getPtr())[:] = places
        return frame

    def cuMemcpy2DAsync(self, copy, stream):
        """Only from an NV12 image's arrays to packed rows."""
        assert copy.srcMemoryType == driver.CUmemorytype.CU_MEMORYTYPE_ARRAY
        assert copy.dstMemoryType == driver.CUmemorytype.CU_MEMORYTYPE_DEVICE
        resource, index = divmod(int(copy.srcArray), 2)
        plane, into = (
            self._content(driver.CUgraphicsResource, resource).planes[index],
            int(copy.dstDevice),
        )
        assert plane.shape == (copy.Height, copy.WidthInBytes) == (copy.Height, copy.dstPitch)
        self.check_inside(self.device_memory, into, plane.size)
        self.enqueue(stream, lambda: ctypes.memmove(into, plane.tobytes(), plane.size))

    def cuModuleLoadData(self, image):
        assert image.startswith(b"\x7fELF")
        return self._create(driver.CUmodule, image)

    def cuModuleGetFunction(self, module, name):
        assert b".text." + name + b"\0" in self._content(driver.CUmodule, module)
        if name not in self._kernel_names:
            self._kernel_names.append(name)
        return driver.CUfunction(1 + self._kernel_names.index(name))

    def cuLaunchKernel(self, function, *arguments):
        *sizes, _, stream, (values, types), _ = arguments
        assert min(sizes) > 0
        name = self._kernel_names[int(function) - 1].decode()
        kinds, launch = self.kernel[f"kinds_{name}"], self.kernel[f"launch_{name}"]
        kinds.restype = ctypes.c_char_p
        assert kinds().decode() == "".join(kind._type_ for kind in types)
        parameters = [kind(value) for kind, value in zip(types, values, strict=True)]
        for parameter in parameters:
            if isinstance(parameter, ctypes.c_void_p):
                self.check_inside(self.device_memory | self.pinned_memory, parameter.value, 1)

        def work():
            addresses = (ctypes.c_void_p * len(parameters))(*map(ctypes.addressof, parameters))
            launch((ctypes.c_int * 6)(*sizes), addresses)

        self.enqueue(stream, work)

    def cuStreamBeginCapture(self, stream, mode):
        self.capturing, self.capture_spoiled = [], False

    def cuStreamEndCapture(self, stream):
        work, self.capturing = self.capturing, None
        if self.capture_spoiled:
            raise Failure(driver.CUresult.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
        return self._create(driver.CUgraph, work)

    def cuGraphInstantiate(self, graph, flags):
        return self._create(driver.CUgraphExec, self._content(driver.CUgraph, graph))

    def cuGraphLaunch(self, executable, stream):
        for work in self._content(driver.CUgraphExec, executable):
            self.enqueue(stream, work)
