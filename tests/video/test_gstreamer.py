"""Real pipelines. Every socket is on loopback."""

import gc
import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_tracker import Box, InputError
from edge_tracker.runtime.cpu_crop import sample_bgr
from edge_tracker.video import gst_source, pipelines
from edge_tracker.video.gst import GLib, Gst, GstVideo
from edge_tracker.video.gst_frames import FrameMapper
from edge_tracker.video.opening import open_source
from edge_tracker.video.source import Mode, SourceLost
from edge_tracker.video.stream_address import StreamAddress
from edge_tracker.video.stream_outlets import RtspServer
from tests.helpers import (
    COMMAND,
    FORMATS,
    box_option,
    edge_track,
    frame_in,
    json_lines,
    read_video,
    smooth_picture,
    tag_a_quarter_turn,
    worst_iou,
)

ORANGE = "videotestsrc pattern=solid-color foreground-color=0xffe08020"
ORANGE_BGR = (0x20, 0x80, 0xE0)
TO_FULL_RANGE = (
    "video/x-raw,format=RGB ! videoconvert ! video/x-raw,format=I420,colorimetry=1:4:0:0"
)
LIVE_ORANGE = f"{ORANGE} is-live=true"
H264 = "video/x-raw,format=I420 ! x264enc tune=zerolatency key-int-max=10 ! rtph264pay"


def frames_of(name, live=False, format=None, stop=None):
    return closing(open_source(name, Mode(format=format), live, stop or threading.Event()).frames())


def colour_of(frame):
    return sample_bgr(frame, Box(frame.width - 9, frame.height - 9, 2, 2), (1, 1))[0, 0]


def free_port(kind):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("size", [(854, 481), (321, 242), (1280, 720)])
@pytest.mark.parametrize("format", [format for format in FORMATS if format != "GRAY8"])
def test_frames_arrive_unconverted_with_the_right_colours(format, size):
    with frames_of(
        f"{ORANGE} num-buffers=1 ! video/x-raw,format={format},width={size[0]},height={size[1]}"
    ) as frames:
        frame = next(frames).frame
        assert (frame.format, frame.width, frame.height) == (format, *size)
        np.testing.assert_allclose(colour_of(frame), ORANGE_BGR, atol=3)


@pytest.mark.parametrize(
    "stage",
    [
        "video/x-raw,format=Y444",
        "video/x-raw,format=I420_10LE",
        "video/x-raw,format=I420 ! jpegenc",
        "video/x-raw,format=Y42B ! jpegenc",
        "videoconvert ! appsink drop=1",
    ],
)
def test_other_formats_and_mjpeg_are_decoded(stage):
    with frames_of(f"{ORANGE} num-buffers=3 ! {TO_FULL_RANGE} ! videoconvert ! {stage}") as frames:
        np.testing.assert_allclose([colour_of(c.frame) for c in frames], [ORANGE_BGR] * 3, atol=4)


def test_a_buffers_own_strides_are_used_and_its_memory_is_not_copied():
    luma, chroma = frame_in("NV12", smooth_picture(64, 48)).planes
    memory = np.zeros((100, 96), np.uint8)
    memory[2:50, :64], memory[60:84, :64] = luma, chroma.reshape(24, 64)
    buffer = Gst.Buffer.new_wrapped(memory.tobytes())
    GstVideo.buffer_add_video_meta_full(
        buffer,
        GstVideo.VideoFrameFlags.NONE,
        GstVideo.VideoFormat.NV12,
        64,
        48,
        2,
        [2 * 96, 60 * 96, 0, 0],
        [96, 96, 0, 0],
    )
    caps = Gst.Caps.from_string("video/x-raw,format=NV12,width=64,height=48")
    mapper = FrameMapper(caps)
    with mapper.mapped(buffer) as frame, mapper.mapped(buffer) as again:
        np.testing.assert_array_equal(frame.planes[0][..., 0], luma)
        np.testing.assert_array_equal(frame.planes[1], chroma)
        assert np.shares_memory(frame.planes[0], again.planes[0])


@pytest.mark.parametrize(("is_live", "paced"), [(False, False), (True, False), (False, True)])
def test_a_slow_reader_skips_to_the_newest_frame_only_when_live(is_live, paced):
    seen = []
    with frames_of(
        f"videotestsrc is-live={is_live} num-buffers=20 ! video/x-raw,framerate=200/1", paced
    ) as frames:
        for _, number, time_s, _ in frames:
            seen.append(number)
            assert time_s == pytest.approx(number / 200, abs=1e-6)
            time.sleep(0.04)
    assert (seen[0], seen[-1]) == (0, 19)
    assert (len(seen) < 20) == (is_live or paced)


def test_the_command_line_tracks_from_a_pipeline(clip, opening):
    run = edge_track(
        "--input", f"filesrc location={clip} ! qtdemux", "--box", box_option(opening[0][1])
    )
    assert worst_iou([line["box"] for line in json_lines(run.stdout)], opening) > 0.65


def test_a_path_stays_text_inside_a_pipeline(clip, tmp_path):
    path = shutil.copy(clip, tmp_path / 'a" ! fakesink é.mp4')
    source = gst_source.PipelineSource(
        pipelines.file(str(path)), "the file", threading.Event(), endless=False
    )
    assert sum(1 for _ in source.frames()) == 30


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("nosuchsrc ! videoconvert", 'no element "nosuchsrc"'),
        ("videotestsrc ! fakesink", "not in a sink"),
        ("audiotestsrc", "it has no video"),
        ("filesrc location=/no/such/file", "No such file"),
    ],
)
def test_a_bad_pipeline_is_explained(line, cause):
    with pytest.raises(InputError, match=cause), frames_of(line) as frames:
        next(frames)


@pytest.mark.parametrize(
    ("format", "encoder"),
    [
        (None, H264),
        (None, H264.replace("I420", "I420,width=1280,height=720,colorimetry=1:3:5:1")),
        (None, H264.replace("I420", "Y42B")),
        ("H265", "x265enc tune=zerolatency key-int-max=10 ! rtph265pay config-interval=-1"),
        ("MJPEG", f"{TO_FULL_RANGE} ! jpegenc ! rtpjpegpay"),
    ],
    ids=["H264", "full range HD", "4:2:2", "H265", "MJPEG"],
)
def test_rtp_over_udp(format, encoder):
    port = free_port(socket.SOCK_DGRAM)
    picture = f"{LIVE_ORANGE} ! video/x-raw,format=RGB ! videoconvert"
    sender = f"{picture} ! {encoder} ! udpsink host=127.0.0.1 port={port}"
    with (
        running("gst-launch-1.0", "-q", *sender.split()),
        frames_of(f"rtp://127.0.0.1:{port}", format=format) as frames,
    ):
        np.testing.assert_allclose(
            [colour_of(c.frame) for c in itertools.islice(frames, 5)], [ORANGE_BGR] * 5, atol=5
        )


def test_a_stream_survives_lost_packets_and_a_new_size_and_keeps_its_order():
    port = free_port(socket.SOCK_DGRAM)
    sender = Gst.parse_launch(
        "videotestsrc is-live=true ! capsfilter name=size caps=video/x-raw,format=I420,width=320 ! "
        "x264enc speed-preset=superfast bframes=2 key-int-max=10 ! rtph264pay config-interval=-1 ! "
        f"identity name=radio ! udpsink host=127.0.0.1 port={port} sync=false"
    )
    sender.set_state(Gst.State.PLAYING)
    try:
        with frames_of(f"rtp://127.0.0.1:{port}") as frames:
            times_s = [captured.time_s for captured in itertools.islice(frames, 12)]
            assert times_s == sorted(set(times_s))
            sender.get_by_name("radio").props.drop_probability = 0.1
            assert len(list(itertools.islice(frames, 12))) == 12
            sender.get_by_name("radio").props.drop_probability = 0
            larger = Gst.Caps.from_string("video/x-raw,format=I420,width=480")
            sender.get_by_name("size").props.caps = larger
            assert any(c.frame.width == 480 for c in itertools.islice(frames, 300))
    finally:
        sender.set_state(Gst.State.NULL)


def test_a_stream_is_decoded_without_loading_a_second_ffmpeg():
    script = Path(__file__).with_name("rtsp_server.py")
    with running(sys.executable, script, f"{LIVE_ORANGE} ! {H264} name=pay0") as server:
        url = f"rtsp://127.0.0.1:{int(server.stdout.readline())}/camera"
        with running(*COMMAND, "--camera", url, "--box", "9,9,40,40") as run:
            assert json_lines(run.stdout.readline())[0]["frame"] == 0
            assert "libgstlibav" not in Path(f"/proc/{run.pid}/maps").read_text()


def test_a_silent_stream_is_an_error_and_the_wait_can_be_stopped(monkeypatch):
    url = f"rtp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
    stop = threading.Event()
    threading.Timer(0.1, stop.set).start()
    with frames_of(url, stop=stop) as frames:
        assert list(frames) == []
    monkeypatch.setattr(gst_source, "SILENCE_LIMIT_S", 0.2)
    with pytest.raises(InputError, match="sent no video"), frames_of(url) as frames:
        next(frames)


def test_rtsp_gives_frames_and_an_error_once_the_server_has_gone():
    script = Path(__file__).with_name("rtsp_server.py")
    with running(sys.executable, script, f"{LIVE_ORANGE} ! {H264} name=pay0") as server:
        port = int(server.stdout.readline())
        with frames_of(f"rtsp://127.0.0.1:{port}/camera") as frames:
            np.testing.assert_allclose(
                [colour_of(c.frame) for c in itertools.islice(frames, 5)], [ORANGE_BGR] * 5, atol=5
            )
            server.kill()
            with pytest.raises(InputError, match=f"rtsp://127.0.0.1:{port}/camera"):
                list(frames)


@pytest.mark.parametrize(
    "url", ["rtsp://admin:s3cr@t@127.0.0.1:{}/a", "rtsp://127.0.0.1:{}/a?user=admin&password=s3cr"]
)
def test_an_unreachable_camera_is_one_line_without_its_password(url):
    run = edge_track("--camera", url.format(free_port(socket.SOCK_STREAM)), "--box", "1,1,9,9")
    assert run.returncode == 1
    assert len(run.stderr.splitlines()) == 1
    assert "127.0.0.1" in run.stderr and "s3cr" not in run.stderr


@pytest.mark.parametrize("typed", ["p/s@s #1", "p%2Fs%40s%20%231"])
def test_a_password_works_as_it_is_pasted_and_as_a_url_should_have_it(typed):
    address = StreamAddress.parse("rtsp://me:p%2Fs%40s%20%231@127.0.0.1:0/a@b")
    with (
        closing(RtspServer(address, f"{LIVE_ORANGE} ! {H264} name=pay0")) as camera,
        frames_of(f"rtsp://me:{typed}@127.0.0.1:{camera.address.port}/a@b") as frames,
    ):
        np.testing.assert_allclose(colour_of(next(frames).frame), ORANGE_BGR, atol=5)


def test_the_csi_line_has_the_sensor_and_valid_caps():
    source, caps, *_ = pipelines.csi_launch_line(1, Mode((1920, 1080), 29.97)).split(" ! ")
    assert source == "nvarguscamerasrc sensor-id=1"
    expected = "video/x-raw(memory:NVMM),width=1920,height=1080,framerate=2997/100"
    assert Gst.Caps.from_string(caps).is_equal(Gst.Caps.from_string(expected))


@pytest.mark.parametrize("format", ["GRAY16_LE", "GRAY16_BE"])
def test_16_bit_frames_keep_all_their_bits(format, tmp_path):
    counts = np.random.default_rng(0).integers(29000, 29300, (120, 160), np.uint16)
    counts.astype("<u2" if format.endswith("LE") else ">u2").tofile(tmp_path / "raw")
    parser = f"rawvideoparse width=160 height=120 format={format.lower().replace('_', '-')}"
    with frames_of(f"filesrc location={tmp_path}/raw ! {parser}") as frames:
        frame = next(frames).frame
        assert frame.format == "GRAY16"
        np.testing.assert_array_equal(frame.planes[0][..., 0], counts)


def first_picture(line):
    with frames_of(line) as frames:
        frame = next(frames).frame
        size = frame.width, frame.height
        return sample_bgr(frame, Box(0, 0, *size), size).astype(int)


@pytest.mark.parametrize("format", ["NV12", "YUY2"])
@pytest.mark.parametrize("flip", ["", "flip-"])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_tagged_frame_is_turned_as_a_player_turns_it(degrees, flip, format, tmp_path):
    smooth_picture(64, 48).tofile(tmp_path / "raw")
    line = (
        f"filesrc location={tmp_path}/raw ! rawvideoparse width=64 height=48 format=bgr ! "
        "videoconvert ! video/x-raw,format={} ! "
        f"taginject tags=image-orientation={flip}rotate-{degrees}"
    )
    ours = first_picture(line.format(format))
    player = "videoflip video-direction=auto ! jpegenc quality=100 ! filesink"
    command = f"gst-launch-1.0 -q {line.format('RGB')} ! {player} location={tmp_path}/shown.jpg"
    subprocess.run(command.split(), check=True)
    assert np.abs(ours - cv2.imread(str(tmp_path / "shown.jpg"))).mean() < 8


def test_a_phones_video_is_upright_and_its_sound_is_ignored(tmp_path):
    path = tmp_path / "phone.mp4"
    recording = (
        "audiotestsrc num-buffers=9 ! avenc_aac ! mp4mux name=file ! "
        f"filesink location={path} videotestsrc num-buffers=3 ! "
        "video/x-raw,format=I420 ! x264enc ! file."
    )
    subprocess.run(["gst-launch-1.0", "-q", *recording.split()], check=True)
    tag_a_quarter_turn(path)
    ours, shown = first_picture(f"filesrc location={path}"), read_video(path)[0]
    assert ours.shape == shown.shape == (320, 240, 3)
    assert np.abs(ours - shown).mean() < 12


def test_a_frame_beyond_the_size_limit_is_refused():
    with pytest.raises(InputError, match="16386x2: scale it to at most 16384"):
        first_picture("videotestsrc ! video/x-raw,format=GRAY8,width=16386,height=2")


@pytest.mark.parametrize(
    ("stated_rate", "number", "time_s", "limit_s"),
    [(30, 0, 0, 1.5), (9, 5, 0.6, 1.5), (0.5, 0, 0, 6), (None, 0, 0, 10), (None, 4, 4, 3)],
)
def test_a_slow_camera_is_given_longer(stated_rate, number, time_s, limit_s):
    assert gst_source._live_limit_s(stated_rate, number, time_s) == limit_s


def test_a_lost_cameras_buffers_are_given_back_while_the_error_is_still_held():
    caps = "video/x-raw,format=GRAY8,width=4,height=4,framerate=9/1"
    pipeline = pipelines.from_launch_line(f"appsrc name=camera format=time caps={caps}")
    buffer, camera = Gst.Buffer.new_wrapped(bytes(16)), pipeline.get_by_name("camera")
    source = gst_source.PipelineSource(pipeline, "the camera", threading.Event(), endless=True)
    memory = buffer.peek_memory(0).mini_object
    references = memory.refcount
    camera.connect(
        "need-data",
        lambda *_: camera.emit(
            "push-buffer", buffer.copy_region(Gst.BufferCopyFlags.MEMORY, 0, 16)
        ),
    )
    with pytest.raises(SourceLost) as held:
        for _ in source.frames():
            camera.emit("end-of-stream")
    assert "stopped sending" in str(held.value)
    assert memory.refcount == references


def threads_and_descriptors():
    gc.collect()
    GLib.ThreadPool.stop_unused_threads()
    return np.array([len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd")])


def lose_a_server(name, ending):
    script = Path(__file__).with_name("rtsp_server.py")
    with running(sys.executable, script, f"{LIVE_ORANGE} ! {H264} name=pay0") as server:
        url = f"rtsp://127.0.0.1:{int(server.stdout.readline())}/camera"
        with frames_of(name.format(url)) as frames:
            assert len(list(itertools.islice(frames, 3))) == 3
            server.send_signal(ending)
            with pytest.raises(SourceLost) as lost:
                list(frames)
            return str(lost.value)


def test_a_lost_server_is_noticed_and_leaves_nothing_behind():
    lose_a_server("rtspsrc latency=100 location={}", signal.SIGKILL)
    before = threads_and_descriptors()
    assert "sent no video for 1.5 s" in lose_a_server("{}", signal.SIGSTOP)
    assert "rtsp://127.0.0.1" in lose_a_server("{}", signal.SIGKILL)
    deadline_s = time.monotonic() + 20
    while (threads_and_descriptors() > before).any():
        assert time.monotonic() < deadline_s, (threads_and_descriptors(), before)
        time.sleep(0.05)
