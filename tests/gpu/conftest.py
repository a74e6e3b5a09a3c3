"""A test that takes `gpu` runs on the stand-in, and again on a real GPU where there is one."""

import gc
import hashlib
import sys

import pytest

from edge_tracker import BackendError
from edge_tracker.runtime.gpu import engine_cache
from edge_tracker.runtime.gpu.bindings import import_tensorrt
from edge_tracker.runtime.gpu.device import Device
from tests.gpu.cmake_build import build_and_install, stand_in_jetson
from tests.gpu.fake_cuda import FakeDriver, compile_kernel_for_cpu


@pytest.fixture(scope="session")
def cpu_kernel(tmp_path_factory):
    return compile_kernel_for_cpu(tmp_path_factory.mktemp("kernel"))


@pytest.fixture
def fake_driver(cpu_kernel, monkeypatch):
    yield FakeDriver(cpu_kernel, monkeypatch)
    gc.collect()


@pytest.fixture
def fake_tensorrt(fake_driver, monkeypatch, tmp_path):
    tensorrt = pytest.importorskip("tensorrt_rtx", reason="TensorRT for RTX has no wheel for Arm")
    from tests.gpu.fake_tensorrt import FakeTensorRt

    fake = FakeTensorRt(fake_driver)

    def build_and_remember(tensorrt, model, name, batch_size):
        # Real builds are slow, and test_engines.py makes every one.
        plan = hashlib.sha256(model).digest() + bytes([batch_size])
        fake.models_by_plan[plan] = model, batch_size
        fake_driver.calls["builds"] += 1
        return plan

    monkeypatch.setattr(engine_cache, "build_plan", build_and_remember)
    monkeypatch.setattr("edge_tracker.runtime.gpu.loop.import_tensorrt", lambda: tensorrt)
    monkeypatch.setattr(tensorrt, "Runtime", lambda logger: fake)
    monkeypatch.setenv("EDGE_TRACK_ENGINES", str(tmp_path / "engines"))
    return fake


@pytest.fixture(scope="session")
def jetson_folder(tmp_path_factory):
    """Built once: a second shim would bind to whichever library of that name was loaded first."""
    folder = tmp_path_factory.mktemp("jetson")
    build_and_install(folder, *stand_in_jetson(folder), "-DEDGE_TRACK_NVCC=OFF")
    return folder


@pytest.fixture
def surfaces(jetson_folder, fake_driver, monkeypatch):
    """Afterwards, everything must have been released, in the right order."""
    from edge_tracker.video import gst_cuda, gst_nvmm
    from edge_tracker.video.gst_memory import shared_device
    from tests.gpu.fake_jetson import Surfaces

    monkeypatch.setenv("EDGE_TRACK_PREFIX", str(jetson_folder / "prefix"))
    monkeypatch.setattr(gst_cuda, "_library", lambda: None)
    surfaces = Surfaces(jetson_folder / "libnvbufsurface.so", fake_driver)
    yield surfaces
    gc.collect()
    shared_device.cache_clear()
    gst_nvmm.load_shim.cache_clear()
    gc.collect()
    assert [surfaces.count(name) for name in ("live_surfaces", "live_images", "misuses")] == [0] * 3
    assert fake_driver.handles == fake_driver.device_memory == {}


def _skip_without(requirement):
    try:
        requirement()
    except BackendError as error:
        pytest.skip(error.cause)


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request):
    if request.param == "real":
        _skip_without(Device)
    else:
        request.getfixturevalue("fake_driver")
    return request.param


@pytest.fixture
def gpu_with_tensorrt(gpu, request):
    if gpu == "real":
        _skip_without(import_tensorrt)
    else:
        request.getfixturevalue("fake_tensorrt")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown():
    """pytest keeps a failure for debuggers, and with it buffers that the next test would count."""
    for name in ("last_exc", "last_value", "last_traceback"):
        vars(sys).pop(name, None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """For `-k "not needs_tensorrt"`, where TensorRT is installed but refuses the GPU."""
    for item in items:
        if "gpu_with_tensorrt" in getattr(item, "fixturenames", ()):
            item.extra_keyword_matches.add("needs_tensorrt")
