"""Chooses and loads a backend."""

import logging

from edge_tracker.errors import BackendError, InputError
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.program import Runtime

BACKENDS = ("auto", "cpu", "tensorrt")

_log = logging.getLogger(__name__)


def open_runtime(backend: str, models: Models, threads: int) -> Runtime:
    """Only "auto" ever falls back, and it logs why."""
    if backend not in BACKENDS:
        raise InputError(f"unknown backend {backend!r}: use one of {', '.join(BACKENDS)}")
    if backend != "cpu":
        from edge_tracker.runtime.gpu.loop import GpuRuntime

        try:
            runtime = GpuRuntime(models)
        except BackendError as error:
            if backend == "tensorrt":
                raise
            _log.info("backend: cpu (%s)", error.cause)
        else:
            _log.info("backend: tensorrt on %s", runtime.device_name)
            return runtime

    from edge_tracker.runtime.cpu import CpuRuntime

    return CpuRuntime(models, threads)
