"""ONNX Runtime on the CPU."""

import onnxruntime

BATCH = "batch"  # the name of our networks' first dimension


def cpu_session(model: bytes, threads: int = 1, batch: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.add_free_dimension_override_by_name(BATCH, batch)
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures are raised as well
    # Frames are milliseconds apart at the least: spinning between them would only burn a core.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Without VNNI, x86's quick product of bytes saturates. This takes the exact one there.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
