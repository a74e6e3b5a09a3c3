import shutil

import pytest

from edge_tracker.runtime.gpu import crop_kernel
from edge_tracker.runtime.gpu.crop_kernel import DEFINITIONS, SOURCE, Kernels
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.prebuilt import prebuilt_cubin
from tests.gpu.cmake_build import build_and_install

NO_JETSON = "-DNVBUFSURFACE_LIBRARY=OFF"


@pytest.mark.parametrize("compiler", ["NVRTC", "nvcc"])
def test_it_installs_the_kernels_the_plugin_and_the_service(
    compiler, tmp_path, monkeypatch, fake_driver
):
    if compiler == "nvcc" and not shutil.which("nvcc"):
        pytest.skip("nvcc comes with a GPU's toolkit")
    options = ["-DEDGE_TRACK_NVCC=OFF"] if compiler == "NVRTC" else []
    prefix = build_and_install(
        tmp_path, NO_JETSON, "-DEDGE_TRACK_ARCHITECTURES=sm_87;sm_90", *options
    )
    installed = {str(p.relative_to(prefix)) for p in prefix.rglob("*.*") if p.is_file()}
    assert {name for name in installed if not name.endswith(".cubin")} == {
        "lib/gstreamer-1.0/python/edgetrack.py",
        "lib/systemd/system/edge-track.service",
        "share/edge-track/edge-track.toml",
    }
    monkeypatch.setenv("EDGE_TRACK_PREFIX", str(prefix))
    for architecture in ("sm_87", "sm_90"):
        cubin = prebuilt_cubin(SOURCE, DEFINITIONS, architecture)
        assert architecture.encode() in cubin and b".text.crop\0" in cubin
    monkeypatch.delattr(crop_kernel, "compile_cubin")
    device = Device()
    with device:
        Kernels(device)
    assert fake_driver.calls["cuModuleLoadData"] == 1
    assert prebuilt_cubin(SOURCE, DEFINITIONS, "sm_75") is None
    edited = tmp_path / SOURCE.name
    edited.write_text(SOURCE.read_text() + "// another version\n")
    assert prebuilt_cubin(edited, DEFINITIONS, "sm_87") is None
