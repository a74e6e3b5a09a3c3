"""Chooses and loads a backend."""

from edge_tracker.errors import BackendError, InputError
from edge_tracker.runtime.cpu import CpuBackend
from edge_tracker.runtime.gpu.loop import GpuBackend
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.program import Backend

BACKENDS = ("auto", "cpu", "tensorrt")
PRECISIONS = ("auto", "fp32", "fp16", "int8")


def open_backend(name: str, precision: str, models: Models, threads: int) -> tuple[Backend, str]:
    """Also returns which one it is, and why, for people. Only "auto" ever falls back."""
    if name not in BACKENDS:
        raise InputError(f"unknown backend {name!r}: use one of {', '.join(BACKENDS)}")
    if precision not in PRECISIONS:
        raise InputError(f"unknown precision {precision!r}: use one of {', '.join(PRECISIONS)}")
    models.require(precision)
    if name == "cpu":
        return CpuBackend(models, precision, threads), "cpu"
    try:
        backend = GpuBackend(models, precision)
    except BackendError as error:
        if name == "tensorrt":
            raise
        return CpuBackend(models, precision, threads), f"cpu ({error.cause})"
    return backend, f"tensorrt on {backend.device_name}"
