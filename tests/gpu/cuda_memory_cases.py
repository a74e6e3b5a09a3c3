"""GStreamer's real CUDA library, on a stand-in driver. test_cuda_memory.py runs these."""

import ctypes
import subprocess
import sys
import threading
from contextlib import closing
from ctypes import byref, c_int, c_void_p

import numpy as np
import pytest

from edge_tracker.runtime.gpu import crop_kernel
from edge_tracker.video import gst_cuda, pipelines
from edge_tracker.video.gst import Gst, GstVideo
from edge_tracker.video.gst_frames import FrameMapper, usable_caps
from edge_tracker.video.gst_memory import core, declared, mapping, pointer, shared_device
from edge_tracker.video.gst_source import PipelineSource
from tests.gpu.device_planes import read_back
from tests.helpers import frame_in, iou, smooth_picture
from tests.video.test_element import PATIENCE_NS, region_of, rigged

library = ctypes.CDLL("libgstcuda-1.0.so.0")
downloads = c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "downloads")
# 1.24 added a stream, as the third argument.
HAS_STREAMS = hasattr(library, "gst_cuda_memory_get_stream")
PICTURE = smooth_picture(100, 60)


@pytest.fixture(autouse=True)
def shared_context(fake_driver):
    assert "CUDAMemory" in usable_caps(True)
    yield
    gst_cuda._library.cache_clear()
    shared_device.cache_clear()


def caps_of(format):
    return Gst.Caps.from_string(
        f"video/x-raw(memory:CUDAMemory),format={format},width=100,height=60,framerate=30/1"
    )


def adopted(element, context):
    """The GstCudaContext that one of GStreamer's CUDA elements would take from a GstContext."""
    taken = c_void_p()
    assert library.gst_cuda_handle_set_context(pointer(element), pointer(context), -1, byref(taken))
    return taken


def our_context():
    pipeline = Gst.Pipeline()
    gst_cuda.share_context(pipeline)
    return adopted(pipeline, pipeline.get_context("gst.cuda.context"))


def cuda_buffer(context, format):
    """PICTURE, in memory from GStreamer's allocator."""
    library.gst_cuda_memory_init_once()
    info, allocator = (
        GstVideo.VideoInfo.new_from_caps(caps_of(format)),
        Gst.Allocator.find("gst.cuda.memory"),
    )
    arguments = [pointer(allocator), context, *[None] * HAS_STREAMS, pointer(info)]
    allocate = declared(library, "gst_cuda_allocator_alloc", c_void_p, *[c_void_p] * len(arguments))
    buffer = Gst.Buffer.new()
    core.gst_buffer_append_memory(pointer(buffer), c_void_p(allocate(*arguments)))
    planes = frame_in(format, PICTURE).planes
    rows = np.zeros((len(planes) * 60, 512), np.uint8)
    for index, plane in enumerate(planes):
        rows[60 * index :][: len(plane), : plane[0].size] = plane.reshape(len(plane), -1)
    with mapping(buffer, int(Gst.MapFlags.WRITE) | 1 << 17) as mapped:
        ctypes.memmove(mapped.data, rows.ctypes.data, min(mapped.size, rows.size))
    offsets = [0, 60 * 512, 0, 0]
    GstVideo.buffer_add_video_meta_full(
        buffer, 0, info.finfo.format, 100, 60, len(planes), offsets, [512] * 4
    )
    return buffer


def assert_is_picture(frame):
    for plane, expected in zip(frame.planes, frame_in(frame.format, PICTURE).planes, strict=True):
        seen = read_back(shared_device(), plane) if frame.on_gpu else plane
        np.testing.assert_array_equal(seen.ravel(), expected.ravel())


@pytest.mark.parametrize("format", ["NV12", "BGRA", "RGB"])
def test_a_buffer_is_read_in_place_and_held_meanwhile(format):
    buffer, before = cuda_buffer(our_context(), format), downloads.value
    lock = pointer(buffer.peek_memory(0)), int(Gst.LockFlags.WRITE)
    with FrameMapper(caps_of(format)).mapped(buffer) as frame:
        assert frame.memory == "CUDA"
        assert_is_picture(frame)
        assert not core.gst_mini_object_lock(*lock)
    assert core.gst_mini_object_lock(*lock)
    core.gst_mini_object_unlock(*lock)
    assert downloads.value == before


def test_the_memorys_own_stream_is_passed_on(monkeypatch):
    monkeypatch.setattr(gst_cuda._library(), "stream_of", lambda memory: 77)
    with FrameMapper(caps_of("NV12")).mapped(cuda_buffer(our_context(), "NV12")) as frame:
        assert [plane.stream for plane in frame.planes] == [77, 77]


def test_a_buffer_from_another_context_is_downloaded():
    foreign = declared(library, "gst_cuda_context_new_wrapped", c_void_p, c_void_p, c_int)(2, 0)
    buffer, before = cuda_buffer(foreign, "NV12"), downloads.value
    with FrameMapper(caps_of("NV12")).mapped(buffer) as frame:
        assert (frame.memory, downloads.value) == ("system", before + 1)
        assert_is_picture(frame)


def test_system_memory_under_cuda_caps_is_not_taken_for_a_device_pointer():
    buffer = Gst.Buffer.new_wrapped(PICTURE.tobytes())
    with FrameMapper(caps_of("BGR")).mapped(buffer) as frame:
        assert not frame.on_gpu
        assert_is_picture(frame)


def test_a_pipeline_shares_the_context_and_delivers_cuda_memory():
    pipeline = pipelines.from_launch_line("appsrc name=source format=time", on_gpu=True)
    source = pipeline.get_by_name("source")
    source.set_property("caps", caps_of("NV12"))
    context = adopted(source, source.get_context("gst.cuda.context"))
    source.connect("need-data", lambda *_: source.emit("push-buffer", cuda_buffer(context, "NV12")))
    with closing(
        PipelineSource(pipeline, "it", threading.Event(), endless=False).frames()
    ) as frames:
        frame = next(frames).frame
        assert frame.memory == "CUDA"
        assert_is_picture(frame)


def test_an_element_shares_the_context_with_those_outside_its_own_bin():
    pipeline = Gst.parse_launch("fakesrc name=source ! ( identity name=tracker ) ! fakesink")
    gst_cuda.share_context(pipeline.get_by_name("tracker"))
    source = pipeline.get_by_name("source")
    assert adopted(source, source.get_context("gst.cuda.context")).value == our_context().value


def compile_elsewhere(architecture):
    """In this process NVRTC would load the stand-in driver, and crash on what it lacks."""
    program = (
        f"import sys; from {crop_kernel.__name__} import compile_cubin\n"
        f"sys.stdout.buffer.write(compile_cubin({architecture!r}))"
    )
    return subprocess.check_output(["env", "-u", "LD_LIBRARY_PATH", sys.executable, "-c", program])


def test_the_element_tracks_in_cuda_memory_and_downloads_nothing(fake_tensorrt, monkeypatch):
    monkeypatch.setattr(crop_kernel, "compile_cubin", compile_elsewhere)
    with rigged("box=30,15,30,24 backend=tensorrt draw-rect=false") as rig:
        assert not rig.bus.pop_filtered(Gst.MessageType.ERROR)
        rig.source.set_property("caps", caps_of("NV12"))
        context = adopted(rig.source, rig.source.get_context("gst.cuda.context"))
        before = downloads.value
        for _ in range(3):
            rig.source.emit("push-buffer", cuda_buffer(context, "NV12"))
            sample = rig.sink.emit("try-pull-sample", PATIENCE_NS)
            assert iou(region_of(sample.get_buffer()), (30, 15, 30, 24)) > 0.7
    assert downloads.value == before
