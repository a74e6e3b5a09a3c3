"""Chooses and loads a backend."""

from edge_tracker.errors import BackendError, InputError
from edge_tracker.runtime.cpu import CpuRuntime
from edge_tracker.runtime.gpu.loop import GpuRuntime
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.program import Runtime

BACKENDS = ("auto", "cpu", "tensorrt")


def open_runtime(backend: str, models: Models, threads: int) -> tuple[Runtime, str]:
    """Also returns which one it is, and why, for people. Only "auto" ever falls back."""
    if backend not in BACKENDS:
        raise InputError(f"unknown backend {backend!r}: use one of {', '.join(BACKENDS)}")
    if backend == "cpu":
        return CpuRuntime(models, threads), "cpu"
    try:
        runtime = GpuRuntime(models)
    except BackendError as error:
        if backend == "tensorrt":
            raise
        return CpuRuntime(models, threads), f"cpu ({error.cause})"
    return runtime, f"tensorrt on {runtime.device_name}"
