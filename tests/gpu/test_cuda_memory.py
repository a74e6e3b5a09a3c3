import os
import re
import subprocess
import sys
import sysconfig
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edge_tracker import Box, Tracker
from edge_tracker.video.gst import Gst
from edge_tracker.video.opening import open_source
from edge_tracker.video.source import Mode
from tests.gpu.cmake_build import compile_library
from tests.gpu.fake_cuda import has_real_driver

HERE = Path(__file__).parent


@pytest.mark.skipif(has_real_driver(), reason="the stand-in would hide this machine's driver")
def test_gstreamers_own_cuda_library_on_a_stand_in_driver(tmp_path):
    """In a process of its own, where nothing else can mistake the stand-in for a driver."""
    library = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "libgstcuda-1.0.so.0")
    wanted = {name.decode() for name in re.findall(rb"cu[A-Z]\w+", library.read_bytes())}
    source = (HERE / "libcuda_for_gstreamer.c").read_text()
    stubs = [f"int {name}() {{ return 801; }}" for name in wanted if f" {name}(" not in source]
    (tmp_path / "cuda.c").write_text("\n".join([source, *stubs]))
    compile_library(tmp_path / "cuda.c", tmp_path / "libcuda.so.1")
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "GST_REGISTRY_UPDATE": "no"}
    command = [sys.executable, "-m", "pytest", "-q", HERE / "cuda_memory_cases.py"]
    subprocess.run(command, env=environment, check=True, timeout=300)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("upload", "memory"),
    [
        ("cudaupload ! video/x-raw(memory:CUDAMemory)", "CUDA"),
        ("nvvidconv ! video/x-raw(memory:NVMM)", "NVMM"),
    ],
)
def test_frames_stay_on_a_real_gpu(upload, memory):
    if not Gst.ElementFactory.find(upload.split()[0]):
        pytest.skip(f"this machine has no {memory} memory")
    tracker, seen = Tracker(backend="tensorrt"), {}
    line = "videotestsrc pattern=ball num-buffers=30 ! video/x-raw,format=NV12"
    for name in (line, f"{line} ! {upload}"):
        with closing(open_source(name, Mode(), False, threading.Event(), True).frames()) as frames:
            for frame, *_ in frames:
                picture = tracker.sample(frame, Box(0, 0, 320, 240), (320, 240))
                seen.setdefault(frame.memory, []).append(picture)
    np.testing.assert_allclose(seen[memory], seen["system"], atol=3)
