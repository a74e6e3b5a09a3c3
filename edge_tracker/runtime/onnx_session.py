"""ONNX Runtime on the CPU."""

import functools
from contextlib import suppress

import onnxruntime

BATCH = "batch"  # the name of our networks' first dimension


@functools.cache
def has_vnni() -> bool:
    """Whether the processor sums products of bytes in one step, which makes INT8 the faster."""
    with suppress(OSError), open("/proc/cpuinfo") as lines:
        flags = next((line for line in lines if line.startswith("flags")), "").split()
        return "avx512_vnni" in flags or "avx_vnni" in flags
    return False


def cpu_session(model: bytes, threads: int = 1, batch: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name(BATCH, batch)
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures are raised as well
    options.enable_cpu_mem_arena = False  # each session would keep megabytes to itself
    # Frames are milliseconds apart at the least: spinning between them would only burn a core.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Without VNNI, x86's quick product of bytes saturates. The exact one takes twice as long.
    options.add_session_config_entry("session.x64quantprecision", "0" if has_vnni() else "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
