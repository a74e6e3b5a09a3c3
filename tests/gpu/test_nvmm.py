"""The real shim, built by CMake against a stand-in for NVIDIA's library."""

import threading
from contextlib import closing

import numpy as np
import pytest

from edge_tracker import BackendError, Box, Tracker
from edge_tracker.video import gst_nvmm
from edge_tracker.video.gst import Gst
from edge_tracker.video.gst_frames import FrameMapper, usable_caps
from edge_tracker.video.gst_memory import shared_device
from edge_tracker.video.opening import open_source
from edge_tracker.video.source import Mode
from tests.gpu.device_planes import read_back
from tests.gpu.fake_jetson import CUDA_DEVICE, NVMM, SYSTEM, jetson_elements
from tests.helpers import worst_iou

SIZE = 64, 48


@pytest.fixture
def mapper():
    return FrameMapper(
        Gst.Caps.from_string("{},format=NV12,width={},height={}".format(NVMM, *SIZE))
    )


def assert_shows_new_noise(mapper, buffer, planes):
    for plane in planes:
        plane[:] = np.random.default_rng(int(plane.sum())).integers(0, 256, plane.shape)
    with mapper.mapped(buffer) as frame:
        assert frame.memory == "NVMM"
        for seen, plane in zip(frame.planes, planes, strict=True):
            np.testing.assert_array_equal(read_back(shared_device(), seen).ravel(), plane.ravel())


@pytest.mark.parametrize(
    ("kind", "registrations", "copies"),
    [({}, 4, 0), ({"block_linear": True}, 4, 24), ({"type": CUDA_DEVICE}, 0, 0)],
)
def test_each_buffer_of_a_pool_is_registered_once(
    surfaces, mapper, fake_driver, kind, registrations, copies
):
    pool = [surfaces.allocate(*SIZE, **kind) for _ in range(4)]
    for buffer, planes, _ in pool * 3:
        assert_shows_new_noise(mapper, buffer, planes)
    assert fake_driver.calls["cuGraphicsEGLRegisterImage"] == registrations
    assert fake_driver.calls["cuMemcpy2DAsync"] == copies


def test_registrations_go_with_their_pool(surfaces, mapper):
    for _ in range(50):
        pool = [surfaces.allocate(*SIZE) for _ in range(4)]
        for buffer, planes, _ in pool:
            assert_shows_new_noise(mapper, buffer, planes)
        assert surfaces.count("live_images") == 4


def test_a_copy_is_finished_before_its_buffer_is_given_back(surfaces, mapper, fake_driver):
    buffer, _, _ = surfaces.allocate(*SIZE, block_linear=True)
    with mapper.mapped(buffer):
        assert any(fake_driver.queues.values())
    assert not any(fake_driver.queues.values())


def test_another_elements_image_is_used_and_left_alone(surfaces, mapper):
    buffer, planes, surface = surfaces.allocate(*SIZE)
    surfaces.library.NvBufSurfaceMapEglImage(surface, 0)
    assert_shows_new_noise(mapper, buffer, planes)
    gst_nvmm._registrations[hash(buffer.peek_memory(0))].close()
    assert surfaces.library.NvBufSurfaceUnMapEglImage(surface, 0) == 0


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ({"type": SYSTEM}, "type of memory"),
        ({"batch_size": 2}, "a batch"),
        (None, "no NvBufSurface"),
    ],
)
def test_a_surface_that_cannot_be_read_is_explained(surfaces, mapper, kind, cause):
    buffer = surfaces.allocate(*SIZE, **kind)[0] if kind else Gst.Buffer.new_wrapped(b"tiny")
    with pytest.raises(BackendError, match=f"{cause}.*nvvidconv"), mapper.mapped(buffer):
        pass


def test_nvmm_is_offered_only_to_a_gpu_tracker_with_the_shim(surfaces, monkeypatch):
    assert "NVMM" in usable_caps(True) and "NVMM" not in usable_caps(False)
    gst_nvmm.load_shim.cache_clear()
    monkeypatch.setattr(gst_nvmm, "find_installed", lambda name: None)
    assert "NVMM" not in usable_caps(True)


def mjpeg_frames(clip, on_gpu, stage=""):
    line = f"filesrc location={clip} ! decodebin ! jpegenc {stage}"
    return closing(open_source(line, Mode(), False, threading.Event(), on_gpu).frames())


def test_decoded_frames_are_tracked_and_previewed_without_leaving_the_gpu(
    surfaces, fake_tensorrt, fake_driver, clip, opening
):
    tracker = Tracker(backend="tensorrt")
    with jetson_elements(surfaces), mjpeg_frames(clip, on_gpu=True) as frames:
        boxes = [tracker.init(next(frames).frame, opening[0][1]).box]
        selected_bytes = tracker.copied_bytes
        for frame, number, *_ in frames:
            assert frame.memory == "NVMM"
            boxes.append(tracker.update(frame).box)
            if number == 20:
                # Only the graph's few small windows have come down, in all these frames.
                assert tracker.copied_bytes - selected_bytes < frame.width * frame.height / 2
                preview = tracker.sample(frame, Box(0, 0, frame.width, frame.height), (64, 36), 4)
    assert worst_iou(boxes, opening) > 0.6
    np.testing.assert_allclose(preview.mean((0, 1)), opening[20][0].mean((0, 1)), atol=6)
    assert fake_driver.calls["cuGraphicsEGLRegisterImage"] == 8
    assert fake_driver.calls["cuMemcpy2DAsync"] == 0


@pytest.mark.parametrize(("stage", "format"), [("", "I420"), ("! nvv4l2decoder mjpeg=1", "NV12")])
def test_a_cpu_tracker_gets_system_memory(surfaces, clip, stage, format):
    """From a software decoder, or by way of nvvidconv if the line itself ends in NVMM."""
    with jetson_elements(surfaces), mjpeg_frames(clip, False, stage) as frames:
        frame = next(frames).frame
        assert (frame.memory, frame.format) == ("system", format)
