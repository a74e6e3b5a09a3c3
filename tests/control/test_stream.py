"""Video out, received and decoded on loopback."""

import socket
import threading
from contextlib import closing, contextmanager
from fractions import Fraction

import cv2
import numpy as np
import pytest

from edge_tracker import BackendError, Box, InputError, Result, State
from edge_tracker.control import stream as stream_module
from edge_tracker.control.stream import VideoStream
from edge_tracker.video import stream_encoder
from edge_tracker.video.gst import Gst
from edge_tracker.video.gst_frames import FrameMapper
from edge_tracker.video.pictures import to_bgr
from edge_tracker.video.stream_address import StreamAddress
from tests.control.moments import moment, repeating
from tests.control.station import free_udp_port
from tests.helpers import smooth_picture
from tests.running import PATIENCE_S, wait_for

RESULTS = {1: Result(State.TRACKING, Box(200, 150, 100, 80), 0.9)}
RTP = "application/x-rtp,media=video,clock-rate=90000,encoding-name=H264"


@contextmanager
def viewer(source):
    """Yields a function that gives the next picture, and the bus."""
    pipeline = Gst.parse_launch(
        f"{source} ! rtph264depay ! avdec_h264 output-corrupt=false max-threads=1 "
        "! appsink name=sink sync=false max-buffers=1 drop=true"
    )

    def watch():
        sample = pipeline.get_by_name("sink").emit("try-pull-sample", PATIENCE_S * Gst.SECOND)
        with FrameMapper(sample.get_caps()).mapped(sample.get_buffer()) as frame:
            return to_bgr(frame)

    pipeline.set_state(Gst.State.PLAYING)
    try:
        yield watch, pipeline.get_bus()
    finally:
        pipeline.set_state(Gst.State.NULL)


def rtp_viewer(port):
    return viewer(f"udpsrc address=127.0.0.1 port={port} buffer-size=2000000 ! {RTP}")


def rtsp_viewer(url):
    return viewer(f"rtspsrc location={url} protocols=tcp latency=0")


@contextmanager
def streaming(url, pictures):
    """Sends the list's last picture."""
    with (
        closing(VideoStream(url)) as stream,
        repeating(lambda: stream.publish(moment(RESULTS, pictures[-1]))),
    ):
        yield stream


def assert_annotated(seen, picture):
    assert np.abs(seen[250:].astype(int) - picture[250:]).mean() < 6
    edge, behind = (image[150, 210:290].mean(axis=0) for image in (seen, picture))
    green = (80, 230, 60)
    assert np.linalg.norm(edge - green) < 0.7 * np.linalg.norm(behind - green)


@pytest.mark.parametrize("encoder", ["x264enc", "openh264enc"])
def test_rtp_carries_the_annotated_picture_at_the_first_size(encoder, monkeypatch):
    monkeypatch.setattr(stream_encoder, "ENCODERS", {encoder: stream_encoder.ENCODERS[encoder]})
    port, pictures = free_udp_port(), [smooth_picture(854, 480)]
    with rtp_viewer(port) as (watch, _), streaming(f"rtp://127.0.0.1:{port}", pictures):
        assert_annotated([watch() for _ in range(10)][-1], pictures[0])
        pictures.append(np.full((241, 321, 3), 255, np.uint8))
        wait_for(lambda: watch()[250:].mean() > 240)
        assert watch().shape == (480, 854, 3)


@pytest.mark.parametrize(("size", "sent"), [((1920, 1080), (1280, 720)), ((321, 241), (322, 242))])
def test_large_and_odd_frames_are_fitted(size, sent):
    port = free_udp_port()
    with (
        rtp_viewer(port) as (watch, _),
        streaming(f"rtp://:{port}", [smooth_picture(*size)]) as out,
    ):
        assert watch().shape[1::-1] == out.size == sent


def test_rtsp_serves_viewers_together_and_in_turn_and_then_frees_its_port():
    picture = smooth_picture(640, 360)
    with streaming("rtsp://:0", [picture]) as stream:
        url = stream.address.url()
        assert url == f"rtsp://127.0.0.1:{stream.address.port}/video"
        with rtsp_viewer(url) as (watch, _), rtsp_viewer(url) as (watch_too, _):
            assert_annotated([watch() for _ in range(10)][-1], picture)
            assert watch_too().shape == picture.shape
        # FFmpeg, which shares no code with the server.
        is_read, seen = cv2.VideoCapture(url, cv2.CAP_FFMPEG).read()
        assert is_read and seen.shape == picture.shape
        with pytest.raises(InputError, match="a free port"):
            VideoStream(url)
    with streaming(url, [picture]), rtsp_viewer(url) as (watch, _):
        assert watch().shape == picture.shape


def test_a_login_keeps_others_out_and_stays_out_of_the_log(caplog):
    caplog.set_level("INFO")
    with streaming("rtsp://pilot:s3%40cret@127.0.0.1:0/nose", [smooth_picture()]) as stream:
        place = f"127.0.0.1:{stream.address.port}/nose"
        for login in ("", "pilot:guess@"):
            with rtsp_viewer(f"rtsp://{login}{place}") as (_, bus):
                failure = bus.timed_pop_filtered(PATIENCE_S * Gst.SECOND, Gst.MessageType.ERROR)
                assert "401" in failure.parse_error()[1]
        with rtsp_viewer(f"rtsp://pilot:s3%40cret@{place}") as (watch, _):
            assert watch().shape == (240, 320, 3)
    assert place in caplog.text and "cret" not in caplog.text + repr(stream.address)


def test_publishing_never_waits_for_the_encoder(monkeypatch):
    released, drawn = threading.Event(), []

    def draw_slowly(picture, *_):
        assert released.wait(PATIENCE_S)
        drawn.append(picture[0, 0, 0])

    monkeypatch.setattr(stream_module, "draw_results", draw_slowly)
    with closing(VideoStream(f"rtp://:{free_udp_port()}")) as stream:
        for number in range(50):
            stream.publish(moment(RESULTS, np.full((48, 64, 3), number, np.uint8)))
        assert not drawn
        released.set()
        wait_for(lambda: 49 in drawn)
    assert len(drawn) <= 2


def test_pictures_do_not_pile_up_before_a_stuck_encoder():
    pipeline = Gst.parse_launch("appsrc name=pictures is-live=true ! fakesink")
    pipeline.set_state(Gst.State.PAUSED)
    feed = stream_encoder.Feed((320, 240), Fraction(30))
    for _ in range(9):
        feed.push(pipeline, smooth_picture())
    waiting_bytes = pipeline.get_by_name("pictures").get_property("current-level-bytes")
    pipeline.set_state(Gst.State.NULL)
    assert waiting_bytes == 320 * 240 * 3 // 2


def test_an_encoder_that_is_installed_but_fails_is_passed_over(monkeypatch):
    broken = {
        "absent": "absent",
        "identity": "identity error-after=1 ! x264enc",
        "queue": "queue no-such-property=1 ! x264enc",
    }
    working = {"x264enc": stream_encoder.ENCODERS["x264enc"]}
    monkeypatch.setattr(stream_encoder, "ENCODERS", broken | working)
    assert stream_encoder.choose_encoder(1000).name == "x264enc"
    monkeypatch.setattr(stream_encoder, "ENCODERS", broken)
    with pytest.raises(BackendError, match="install gstreamer"):
        stream_encoder.choose_encoder(1000)


def test_an_encoder_that_fails_later_is_reported(monkeypatch):
    failing = {"identity": "identity error-after=4 ! x264enc tune=zerolatency"}
    monkeypatch.setattr(stream_encoder, "ENCODERS", failing)
    with (
        closing(VideoStream(f"rtp://:{free_udp_port()}")) as stream,
        pytest.raises(BackendError, match="the stream failed in identity"),
    ):
        wait_for(lambda: stream.publish(moment({})))


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:5600",
        "http://127.0.0.1/video",
        "rtp://127.0.0.1:0",
        "rtp://127.0.0.1:5600 ! filesink",
        "rtp://me:secret@127.0.0.1:5600",
        "rtsp://me:secret@127.0.0.1:99999",
        "rtsp://:secret@127.0.0.1",
        "rtsp://me@127.0.0.1",
        "rtsp://127.0.0.1/" + "long" * 30,
    ],
)
def test_bad_addresses_are_refused_without_their_passwords(url):
    with pytest.raises(InputError, match="write rtp://HOST:PORT") as refusal:
        StreamAddress.parse(url)
    assert "secret" not in str(refusal.value)


def test_a_viewer_is_told_a_real_host_for_every_interface():
    host = socket.gethostname()
    assert StreamAddress.parse("rtsp://0.0.0.0").url(host) == f"rtsp://{host}:8554/video"
    assert StreamAddress.parse("rtsp://").url(host) == "rtsp://127.0.0.1:8554/video"
