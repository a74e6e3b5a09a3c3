import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edge_tracker import BackendError, InputError, Tracker
from edge_tracker.runtime.gpu.bindings import import_tensorrt
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.engine_cache import BATCH_SIZES, EngineCache
from edge_tracker.runtime.models import NETWORKS, Models
from tests.gpu.device_arrays import DeviceArray, on_device
from tests.gpu.fake_cuda import has_real_driver
from tests.helpers import follow, frame_in, iou, worst_iou


@pytest.mark.parametrize(
    ("format", "memory"), [("BGR", "host"), ("YUY2", "host"), ("NV12", "device")]
)
def test_the_gpu_gives_the_cpus_track(gpu_with_tensorrt, opening, format, memory):
    device, tracker = Device(), Tracker(backend="cpu", precision="fp32")

    def convert(picture):
        frame = frame_in(format, picture)
        return on_device(device, frame) if memory == "device" else frame

    results = follow(Tracker(backend="tensorrt"), opening, convert)
    expected = follow(tracker, opening, lambda picture: frame_in(format, picture))
    assert min(iou(a.box, b.box) for a, b in zip(results, expected, strict=True)) > 0.9
    np.testing.assert_allclose(
        [r.confidence for r in results], [r.confidence for r in expected], atol=0.08
    )


def test_the_gpu_tracks_in_int8(gpu_with_tensorrt, opening):
    results = follow(Tracker(backend="tensorrt", precision="int8"), opening)
    assert worst_iou([result.box for result in results], opening) > 0.65


def test_the_gpu_finds_the_car_again_after_the_bridge_from_another_thread(gpu_with_tensorrt, scene):
    with ThreadPoolExecutor(1) as thread:
        results = thread.submit(follow, Tracker(backend="tensorrt"), scene[100:190]).result()
    assert "coasting" in {result.state for result in results}
    assert worst_iou([result.box for result in results[-15:]], scene[175:190]) > 0.6


@pytest.mark.parametrize(("memory", "most_bytes_up"), [("device", 500), ("host", 60_000)])
def test_an_easy_frame_is_one_launch_and_allocates_nothing(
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
    assert fake_driver.downloaded_bytes == 0  # the decision is written straight to the host
    assert fake_driver.uploaded_bytes < most_bytes_up
    assert fake_driver.awaited_streams == ([77] if memory == "device" else [])


def test_it_still_tracks_where_a_graph_cannot_be_captured(fake_tensorrt, opening, caplog):
    with_graphs = follow(Tracker(backend="tensorrt"), opening[:9])
    assert "without a CUDA graph" not in caplog.text
    fake_tensorrt.can_be_captured = False
    assert follow(Tracker(backend="tensorrt"), opening[:9]) == with_graphs
    assert "without a CUDA graph" in caplog.text


def test_engines_are_built_once_and_again_if_damaged_or_stale(fake_tensorrt, fake_driver, tmp_path):
    def builds():
        fake_driver.calls.clear()
        Tracker(backend="tensorrt")
        return fake_driver.calls["builds"]

    assert [builds(), builds()] == [len(NETWORKS) * len(BATCH_SIZES), 0]
    # This one would still load, as a plan with a damaged weight may.
    path = next(tmp_path.glob("engines/expert-*-x4-*.plan"))
    fake_tensorrt.models_by_plan[b"damaged"] = fake_tensorrt.models_by_plan[path.read_bytes()]
    path.write_bytes(b"damaged")
    assert [builds(), builds()] == [1, 0]
    del fake_tensorrt.models_by_plan[next(tmp_path.glob("engines/agents-*-x1-*.plan")).read_bytes()]
    assert [builds(), builds()] == [1, 0]


@pytest.mark.parametrize(("output", "gain"), [("finding", 1.1), ("rival", np.nan), ("keys", 0)])
def test_a_wrong_engine_is_neither_used_nor_kept(fake_tensorrt, tmp_path, output, gain):
    fake_tensorrt.gains[output] = gain
    assert "cpu (the expert engine differs from ONNX Runtime" in Tracker().backend_description
    assert list(tmp_path.glob("engines/agents-*")) and not list(tmp_path.glob("engines/expert-*"))


def test_engines_built_without_a_gpu_are_checked_before_use(fake_tensorrt, fake_driver):
    EngineCache(import_tensorrt(), Models(), "fp16", None).build_missing()
    fake_tensorrt.gains["decision"] = 0
    with pytest.raises(BackendError, match="agents engine differs"):
        Tracker(backend="tensorrt")


def spread_out(tracker, picture, car, count):
    tracker.init(picture, car)
    for number in range(1, count):
        tracker.add(picture, (30 + 45 * number, 40 + 110 * (number % 4), 44, 36))


@pytest.mark.parametrize(("count", "memory"), [(3, "host"), (18, "device")])
def test_targets_in_a_batch_are_followed_as_on_the_cpu(gpu_with_tensorrt, opening, count, memory):
    on_gpu, on_cpu = (Tracker("pacnet", name, precision="fp32") for name in ("tensorrt", "cpu"))
    device = Device()
    for tracker in (on_gpu, on_cpu):
        spread_out(tracker, *opening[0], count)
    for picture, _ in opening[1:11]:
        found = on_gpu.update_all(DeviceArray(device, picture) if memory == "device" else picture)
        expected = on_cpu.update_all(picture)
    overlaps = [iou(found[id].box, expected[id].box) for id in expected]
    # On bare ground, a rounding can change a choice of the policy.
    assert overlaps[0] > 0.9 and np.median(overlaps) > 0.95 and min(overlaps) > 0.5


def test_sixteen_targets_take_the_launches_of_one(fake_tensorrt, fake_driver, opening):
    tracker, launches, tracks = Tracker("pacnet", "tensorrt"), [], []
    for count in (1, 16):
        tracker.init(*opening[0])
        for _ in range(count - 1):
            tracker.add(*opening[0])
        tracker.update(opening[1][0])
        fake_driver.calls.clear()
        tracks.append([tracker.update_all(picture)[count] for picture, _ in opening[2:12]])
        assert fake_driver.calls["cuMemAlloc"] == fake_driver.calls["cuLaunchKernel"] == 0
        launches.append(fake_driver.calls["cuGraphLaunch"])
    assert any(result.used_expert for result in tracks[0])
    assert launches[0] == launches[1]
    np.testing.assert_allclose(*([result.box for result in track] for track in tracks), atol=0.2)


def test_only_the_sample_of_a_device_frame_comes_down(gpu_with_tensorrt, opening):
    tracker, device, picture = Tracker(backend="tensorrt"), Device(), opening[0][0]
    frame = DeviceArray(device, picture)
    small, large = (tracker.sample(frame, (10, 20, w, 30), (w, 30)) for w in (40, 600))
    np.testing.assert_array_equal(small, picture[20:50, 10:50])
    np.testing.assert_array_equal(large, picture[20:50, 10:610])
    assert tracker.copied_bytes == small.nbytes + large.nbytes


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
    # Its files take one target at a time, so the agents' batches are split for it.
    tracker = Tracker(backend="tensorrt", **options)
    first, *later = leaping_square()
    for _ in range(2):
        tracker.add(*first)
    for picture, _ in later:
        results = tracker.update_all(picture)
    assert min(iou(result.box, on_cpu[-1].box) for result in results.values()) > 0.9
