"""Compiles and launches crop.cu."""

import functools
from ctypes import c_float, c_int, c_void_p
from pathlib import Path

from edge_tracker.errors import BackendError
from edge_tracker.runtime.cpu_crop import WIDEST_TAP_PX
from edge_tracker.runtime.frame import PADDING
from edge_tracker.runtime.gpu.bindings import CURE, CudaApi
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.program import Crop

SOURCE = Path(__file__).with_name("crop.cu")
DEFINITIONS = (f"-DPADDING={PADDING}", f"-DWIDEST_TAP_PX={WIDEST_TAP_PX}f")

_THREADS_PER_BLOCK = 128
_PARAMETER_TYPES = (c_void_p, c_void_p, c_void_p, c_int, c_int, c_float, c_int, c_int)


@functools.cache
def compile_cubin(architecture: str) -> bytes:
    """Machine code and not PTX, which a driver older than the compiler would refuse."""
    nvrtc = CudaApi("nvrtc")
    program = nvrtc.nvrtcCreateProgram(SOURCE.read_bytes(), SOURCE.name.encode(), 0, [], [])
    options = [option.encode() for option in (f"--gpu-architecture={architecture}", *DEFINITIONS)]
    try:
        nvrtc.nvrtcCompileProgram(program, len(options), options)
        cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program))
        nvrtc.nvrtcGetCUBIN(program, cubin)
    except BackendError:
        log = bytearray(nvrtc.nvrtcGetProgramLogSize(program))
        nvrtc.nvrtcGetProgramLog(program, log)
        reason = log.decode().strip("\0\n")
        raise BackendError(f"NVRTC cannot compile for {architecture} ({reason})", CURE) from None
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return bytes(cubin)


class CropKernel:
    def __init__(self, device: Device) -> None:
        self._device = device
        module = device.cuda.cuModuleLoadData(compile_cubin(device.architecture))
        device.resources.callback(device.cuda.cuModuleUnload, module)
        self._function = device.cuda.cuModuleGetFunction(module, b"crop")

    def enqueue(self, step: Crop, frame: int, box: int, into: int, shape: tuple[int, ...]) -> None:
        """`frame`, `box` and `into` are device addresses, and `shape` is that of `into`."""
        height, width = shape[2:]
        grid = (-(-width * height // _THREADS_PER_BLOCK), 1, 1)
        parameters = (
            (frame, box, into, width, height, step.context, step.most_taps, int(step.normalised)),
            _PARAMETER_TYPES,
        )
        self._device.cuda.cuLaunchKernel(
            self._function, *grid, _THREADS_PER_BLOCK, 1, 1, 0, self._device.stream, parameters, 0
        )
