"""Imports NVIDIA's optional packages, and turns their status codes into exceptions."""

import ctypes
import importlib
from typing import Any

from edge_tracker.errors import BackendError

CURE = "see docs/tensorrt.md, or use the cpu backend"


class CudaApi:
    """`cuda.bindings.driver` or `.nvrtc`, with calls that raise in place of a status."""

    def __init__(self, name: str) -> None:
        try:
            self.module = importlib.import_module(f"cuda.bindings.{name}")
        except ImportError:
            raise BackendError("cuda-bindings is not installed", CURE) from None

    def __getattr__(self, name: str) -> Any:
        function = getattr(self.module, name)

        def checked(*arguments: object) -> Any:
            try:
                status, *values = function(*arguments)
            except RuntimeError:
                library = "NVRTC" if name.startswith("nvrtc") else "an NVIDIA driver"
                raise BackendError(f"{library} is not installed", CURE) from None
            if int(status):
                raise BackendError(f"{name} failed with {status.name}", CURE)
            return values[0] if values else None

        setattr(self, name, checked)  # the next call skips this look-up
        return checked


def require_driver() -> None:
    """cuda-bindings could tell as well, but would stay in the memory of a run on the CPU."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise BackendError("an NVIDIA driver is not installed", CURE) from None


def import_tensorrt() -> Any:
    """TensorRT, or else TensorRT for RTX, which has the same interface."""
    for name in ("tensorrt", "tensorrt_rtx"):
        try:
            tensorrt = importlib.import_module(name)
        except ImportError:
            continue
        if name == "tensorrt" and tuple(map(int, tensorrt.__version__.split(".")[:2])) < (10, 3):
            raise BackendError(f"TensorRT {tensorrt.__version__} is older than 10.3", CURE)
        return tensorrt
    raise BackendError("TensorRT is not installed", CURE)
