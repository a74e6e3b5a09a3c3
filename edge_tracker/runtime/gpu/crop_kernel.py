"""Compiles and launches crop.cu."""

import functools
from ctypes import c_float, c_int, c_void_p
from pathlib import Path

import numpy as np

from edge_tracker.errors import BackendError
from edge_tracker.geometry import Box
from edge_tracker.runtime.cpu_crop import WIDEST_TAP_PX
from edge_tracker.runtime.frame import PADDING
from edge_tracker.runtime.gpu.bindings import CURE, CudaApi
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.prebuilt import prebuilt_cubin
from edge_tracker.runtime.program import Crop

SOURCE = Path(__file__).with_name("crop.cu")
DEFINITIONS = (f"-DPADDING={PADDING}", f"-DWIDEST_TAP_PX={WIDEST_TAP_PX}f")

# The structure of crop.cu.
MOVE = np.dtype(
    [("rows", "u8"), *((name, "i4") for name in ("offset", "length", "home", "unused"))]
)

_THREADS_PER_BLOCK = 128
_MOST_THREADS_PER_MOVE = 8192
_PARAMETER_TYPES = {
    "crop": (*[c_void_p] * 4, c_int, c_int, c_float, c_int, c_int),
    "transfer": (c_void_p, c_void_p, c_int),
    "picture": (c_void_p, c_void_p, *[c_float] * 4, *[c_int] * 3),
}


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


class Kernels:
    """Each method queues the kernel of its name. `places` are that kernel's pointers, in order."""

    def __init__(self, device: Device) -> None:
        self._device, cuda, architecture = device, device.cuda, device.architecture
        cubin = prebuilt_cubin(SOURCE, DEFINITIONS, architecture) or compile_cubin(architecture)
        module = cuda.cuModuleLoadData(cubin)
        device.resources.callback(cuda.cuModuleUnload, module)
        self._functions = {
            name: cuda.cuModuleGetFunction(module, name.encode()) for name in _PARAMETER_TYPES
        }

    def crop(self, step: Crop, places: tuple[int, ...], shape: tuple[int, ...]) -> None:
        rows, _, height, width = shape
        values = *places, width, height, step.context, step.most_taps, int(step.normalised)
        self._launch("crop", values, width * height, rows)

    def transfer(
        self, homes: int, moves: int, rows: int, count: int, longest: int, is_gather: bool
    ) -> None:
        threads = min(longest, _MOST_THREADS_PER_MOVE)
        self._launch("transfer", (homes, moves, int(is_gather)), threads, rows, count)

    def picture(
        self, places: tuple[int, int], window: Box, size: tuple[int, int], most_taps: int
    ) -> None:
        width, height = map(int, size)
        values = *places, *map(float, window.centre_and_size), width, height, int(most_taps)
        self._launch("picture", values, width * height)

    def _launch(
        self, name: str, values: tuple[float, ...], threads: int, rows: int = 1, layers: int = 1
    ) -> None:
        grid, block = (-(-threads // _THREADS_PER_BLOCK), rows, layers), (_THREADS_PER_BLOCK, 1, 1)
        parameters = values, _PARAMETER_TYPES[name]
        self._device.cuda.cuLaunchKernel(
            self._functions[name], *grid, *block, 0, self._device.stream, parameters, 0
        )
