import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edge_tracker import BackendError, InputError, Tracker
from edge_tracker.runtime.gpu.device import Device
from tests.gpu.device_arrays import DeviceArray, on_device
from tests.gpu.fake_cuda import has_real_driver
from tests.helpers import follow, frame_in, iou, worst_iou


@pytest.mark.parametrize(
    ("format", "memory"), [("BGR", "host"), ("YUY2", "host"), ("NV12", "device")]
)
def test_the_gpu_gives_the_cpus_track(gpu_with_tensorrt, tracker, opening, format, memory):
    device = Device()

    def convert(picture):
        frame = frame_in(format, picture)
        return on_device(device, frame) if memory == "device" else frame

    results = follow(Tracker(backend="tensorrt"), opening, convert)
    expected = follow(tracker, opening, lambda picture: frame_in(format, picture))
    assert min(iou(a.box, b.box) for a, b in zip(results, expected, strict=True)) > 0.9
    np.testing.assert_allclose(
        [r.confidence for r in results], [r.confidence for r in expected], atol=0.08
    )


def test_the_gpu_finds_the_car_again_after_the_bridge_from_another_thread(gpu_with_tensorrt, scene):
    with ThreadPoolExecutor(1) as thread:
        results = thread.submit(follow, Tracker(backend="tensorrt"), scene[100:190]).result()
    assert "coasting" in {result.state for result in results}
    assert worst_iou([result.box for result in results[-15:]], scene[175:190]) > 0.6


@pytest.mark.parametrize(("memory", "most_bytes_up"), [("device", 500), ("host", 60_000)])
def test_an_easy_frame_is_one_launch_and_brings_back_only_the_decision(
    fake_tensorrt, fake_driver, opening, memory, most_bytes_up
):
    tracker, device = Tracker(backend="tensorrt"), Device()
    picture, box = opening[0]
    frame = DeviceArray(device, picture, stream=77) if memory == "device" else picture
    tracker.init(frame, box)
    fake_driver.calls.clear()
    fake_driver.awaited_streams.clear()
    fake_driver.downloaded_bytes = fake_driver.uploaded_bytes = 0
    assert tracker.update(frame).actions == ("stop",)
    calls = fake_driver.calls
    assert (calls["cuGraphLaunch"], calls["cuStreamSynchronize"]) == (1, 1)
    assert calls["cuLaunchKernel"] == calls["cuMemAlloc"] == calls["cuMemHostAlloc"] == 0
    assert fake_driver.downloaded_bytes < 64
    assert fake_driver.uploaded_bytes < most_bytes_up
    assert fake_driver.awaited_streams == ([77] if memory == "device" else [])


def test_it_still_tracks_where_a_graph_cannot_be_captured(fake_tensorrt, opening, caplog):
    with_graphs = follow(Tracker(backend="tensorrt"), opening[:9])
    assert "without a CUDA graph" not in caplog.text
    fake_tensorrt.can_be_captured = False
    assert follow(Tracker(backend="tensorrt"), opening[:9]) == with_graphs
    assert "without a CUDA graph" in caplog.text


def test_engines_are_built_once_and_again_if_damaged(fake_tensorrt, fake_driver, tmp_path):
    for _ in range(2):
        Tracker(backend="tensorrt")
        assert fake_driver.calls["builds"] == 4
    next(tmp_path.glob("engines/expert-*.plan")).write_bytes(b"damaged")
    for _ in range(2):
        Tracker(backend="tensorrt")
        assert fake_driver.calls["builds"] == 5


def test_a_dropped_tracker_frees_the_gpu(fake_tensorrt, fake_driver, opening):
    follow(Tracker(backend="tensorrt"), opening[:3])
    gc.collect()
    assert fake_driver.calls["cuMemAlloc"] > 0
    assert fake_driver.device_memory == fake_driver.pinned_memory == fake_driver.handles == {}
    assert fake_driver.context_users == fake_driver.context_depth == 0


def test_auto_takes_the_gpu_and_says_so(fake_tensorrt):
    tracker = Tracker()
    assert (tracker.backend, tracker.backend_description) == (
        "tensorrt",
        "tensorrt on Stand-in GPU",
    )


@pytest.mark.skipif(has_real_driver(), reason="this machine has an NVIDIA driver")
def test_only_auto_falls_back_to_the_cpu():
    tracker = Tracker()
    assert (tracker.backend, tracker.backend_description) == (
        "cpu",
        "cpu (an NVIDIA driver is not installed)",
    )
    with pytest.raises(BackendError, match="driver is not installed: see docs"):
        Tracker(backend="tensorrt")


def test_the_cpu_backend_refuses_a_frame_on_the_gpu(fake_driver, tracker, opening):
    picture, box = opening[0]
    with pytest.raises(InputError, match="on the GPU"):
        tracker.init(DeviceArray(Device(), picture), box)


def test_nanotrack_runs_on_the_gpu_as_on_the_cpu(gpu_with_tensorrt, tmp_path):
    from tests.nanotrack_lookalike import leaping_square, write_lookalike

    options = {"effort": "accurate", "expert": write_lookalike(tmp_path)}
    on_gpu, on_cpu = (
        follow(Tracker(backend=name, **options), leaping_square()) for name in ("tensorrt", "cpu")
    )
    assert min(iou(a.box, b.box) for a, b in zip(on_gpu, on_cpu, strict=True)) > 0.9
