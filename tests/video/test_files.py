import threading
import time
from contextlib import closing
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from edge_tracker import InputError
from edge_tracker.video.files import VideoFile
from edge_tracker.video.opening import open_source
from edge_tracker.video.pictures import to_bgr
from edge_tracker.video.source import Mode
from tests.helpers import smooth_picture, write_video


def frames_of(path, live=False, rate=None):
    return open_source(str(path), Mode(frames_per_second=rate), live, threading.Event()).frames()


def grey(level):
    return np.full((48, 64, 3), level, np.uint8)


def test_a_folder_is_read_in_counting_order_without_other_files(tmp_path):
    for number in (1, 2, 10, 100):
        cv2.imwrite(str(tmp_path / f"frame {number}.PNG"), grey(number))
    (tmp_path / "._frame 1.PNG").write_text("what macOS leaves behind")
    (tmp_path / "groundtruth.txt").write_text("1,1,9,9")
    seen = [
        (frame.planes[0][0, 0, 0], time_s) for frame, _, time_s, _ in frames_of(tmp_path, rate=10)
    ]
    assert seen == [(1, 0), (2, 0.1), (10, 0.2), (100, 0.3)]


def test_thermal_images_keep_all_16_bits(tmp_path):
    levels = np.tile(np.arange(8000, 8064, dtype=np.uint16), (48, 1))
    cv2.imwrite(str(tmp_path / "0.png"), levels)
    cv2.imwrite(str(tmp_path / "1.png"), np.dstack([levels] * 3))
    cv2.imwrite(str(tmp_path / "2.tif"), levels.astype(np.float32))
    grey, colour, floats = (captured.frame for captured in frames_of(tmp_path))
    assert grey.format == "GRAY16" and np.array_equal(grey.planes[0], levels)
    assert colour.format == "BGR" and np.array_equal(colour.planes[0][..., 0], levels)
    assert np.ptp(floats.planes[0]) == 255


def phone_video(path, pictures, times_ms, degrees=0, mirrored=False):
    with av.open(str(path), "w", options={"movflags": "faststart"}) as file:
        stream = file.add_stream("h264", 30)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        stream.set_display_rotation(degrees, hflip=mirrored)
        for picture, time_ms in zip(pictures, times_ms, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            frame.pts = time_ms
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_a_phone_video_is_read_as_a_player_shows_it(tmp_path, degrees, mirrored, caplog):
    picture, times_ms = smooth_picture(128, 96), [0, 33, 66, 200, 210, 700, 733]
    path = phone_video(tmp_path / "a.mp4", [picture] * 7, times_ms, degrees, mirrored)
    frames = list(frames_of(path))
    assert [1000 * captured.time_s for captured in frames] == pytest.approx(times_ms)
    upright = np.rot90(picture, degrees // 90)[:, :: -1 if mirrored else 1].astype(int)
    converted = next(VideoFile(path).frames()).frame
    assert (frames[0].frame.format, converted.format) == ("I420", "BGR")
    for frame in frames[0].frame, converted:
        assert np.abs(to_bgr(frame) - upright).mean() < 8
    assert not caplog.text


@pytest.mark.parametrize(
    ("matrix", "range"),
    [("ITU601", "MPEG"), ("ITU709", "MPEG"), ("ITU601", "JPEG"), ("ITU709", "JPEG")],
)
def test_a_video_keeps_its_colours_at_an_odd_size(tmp_path, matrix, range):
    picture = np.full((49, 67, 3), (30, 200, 60), np.uint8)
    frame = av.VideoFrame.from_ndarray(picture, "bgr24").reformat(
        format="yuv420p", dst_colorspace=matrix, dst_color_range=range
    )
    with av.open(str(tmp_path / "a.mkv"), "w") as file:
        stream = file.add_stream("ffv1", 30, width=67, height=49, pix_fmt="yuv420p")
        stream.codec_context.colorspace = {"ITU601": 6, "ITU709": 1}[matrix]
        stream.codec_context.color_range = frame.color_range
        file.mux([*stream.encode(frame), *stream.encode(None)])
    (captured,) = frames_of(tmp_path / "a.mkv")
    np.testing.assert_allclose(to_bgr(captured.frame), picture, atol=4)


@pytest.mark.parametrize("format", ["gray16le", "gray12le"])
def test_a_thermal_video_keeps_every_level(tmp_path, format):
    levels = np.tile(np.arange(2000, 2050, dtype=np.uint16), (48, 1))
    with av.open(str(path := tmp_path / "a.mkv"), "w") as file:
        stream = file.add_stream("ffv1", 9, width=50, height=48, pix_fmt=format)
        file.mux([*stream.encode(av.VideoFrame.from_ndarray(levels, format)), *stream.encode(None)])
    for (captured,) in frames_of(path), VideoFile(path).frames():
        assert captured.frame.format == "GRAY16"
        assert (np.diff(captured.frame.planes[0].astype(int)) > 0).all()


def test_a_videos_tags_need_not_be_utf_8(tmp_path):
    path = phone_video(tmp_path / "a.mp4", [grey(0)] * 2, [0, 33])
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(list(frames_of(path))) == 2


def test_damage_in_the_middle_is_passed_and_reported(tmp_path, caplog):
    pictures = [smooth_picture(128, 96, seed // 4) for seed in range(60)]
    path = phone_video(tmp_path / "a.mp4", pictures, range(0, 1980, 33))
    whole, middle = path.read_bytes(), path.stat().st_size // 2
    path.write_bytes(whole[:middle] + b"\xff" * 2000 + whole[middle + 2000 :])
    times_s = [captured.time_s for captured in frames_of(path)]
    assert len(times_s) < 60 and times_s[-1] > 1.9
    assert "a.mp4 is damaged" in caplog.text


def cut_video(path, codec):
    index_first = {"movflags": "faststart"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(str(path), "w", options=index_first) as file:
        stream = file.add_stream(codec, 30, width=128, height=96)
        for seed in range(30):
            picture = av.VideoFrame.from_ndarray(smooth_picture(128, 96, seed), "bgr24")
            file.mux(stream.encode(picture))
        file.mux(stream.encode(None))
    assert len(list(frames_of(path))) == 30
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    return path


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("mp4", "h264"), ("mov", "h264"), ("mkv", "h264"), ("webm", "vp8"), ("avi", "mpeg4")],
)
def test_a_video_that_lost_its_end_is_refused_at_once(tmp_path, suffix, codec):
    path = cut_video(tmp_path / f"a.{suffix}", codec)
    with pytest.raises(InputError, match="cut short"):
        frames_of(path)


def test_a_cut_stream_is_read_as_far_as_it_goes(tmp_path, caplog):
    assert 15 < len(list(frames_of(cut_video(tmp_path / "a.flv", "flv")))) < 28
    assert "it may be cut short" in caplog.text


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_an_image_that_lost_its_end_is_refused(tmp_path, suffix):
    encoded = cv2.imencode(f".{suffix}", smooth_picture())[1]
    encoded[: len(encoded) // 2].tofile(tmp_path / f"0.{suffix}")
    with pytest.raises(InputError, match="not a readable image"):
        list(frames_of(tmp_path))


def test_a_broken_image_is_named_after_the_good_ones_are_read(tmp_path):
    for number in range(2):
        cv2.imwrite(str(tmp_path / f"{number}.png"), grey(0))
    (tmp_path / "2.png").touch()
    numbers = []
    with pytest.raises(InputError, match=r"2\.png is not a readable image"):
        numbers.extend(captured.number for captured in frames_of(tmp_path))
    assert numbers == [0, 1]


@pytest.mark.parametrize("name", ["a ! b.mp4", "é 'q' \"r\".mp4", "rtsp:x.mp4", "100%d.mp4"])
def test_any_file_name_is_a_file_name(tmp_path, monkeypatch, name):
    write_video(tmp_path / "plain.mp4", [grey(0)] * 3, rate=25).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert [captured.time_s for captured in frames_of(name)] == pytest.approx([0, 0.04, 0.08])


@pytest.mark.parametrize("live", [False, True])
def test_a_slow_reader_gets_every_frame_of_a_file_but_the_newest_when_live(tmp_path, live):
    path = write_video(tmp_path / "ramp.mp4", [grey(4 * number) for number in range(20)], rate=200)
    numbers = []
    for frame, number, *_ in frames_of(path, live):
        assert to_bgr(frame).mean() == pytest.approx(4 * number, abs=5)
        numbers.append(number)
        time.sleep(0.03)
    assert (numbers[0], numbers[-1]) == (0, 19)
    assert (len(numbers) < 20) == live


def test_leaving_early_ends_the_decoding_thread(clip):
    threads = threading.active_count()
    with closing(frames_of(clip)) as frames:
        next(frames), next(frames)
        assert threading.active_count() > threads
    assert threading.active_count() == threads
