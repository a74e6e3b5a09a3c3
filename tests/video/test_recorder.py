import shutil
import threading

import numpy as np
import pytest

from edge_tracker import Frame
from edge_tracker.video import recorder
from edge_tracker.video.pictures import to_bgr
from edge_tracker.video.recorder import Recorder
from tests.helpers import FORMATS, frame_in, read_video, smooth_picture
from tests.running import frame_times, wait_for


@pytest.mark.parametrize("format", FORMATS)
def test_a_picture_has_the_frames_colours(format):
    picture = smooth_picture()
    if format == "GRAY8":
        picture[:] = picture[..., :1]
    assert np.abs(to_bgr(frame_in(format, picture, padded=True)) - picture.astype(int)).mean() < 2


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "avi"])
def test_a_video_plays_while_it_is_written_and_is_whole_afterwards(tmp_path, suffix):
    path, picture = tmp_path / f"a: b%d.{suffix}", smooth_picture(161, 121)
    video = Recorder(path, Frame(picture), 30, live=False)
    for number in range(40):
        size = (161, 121) if number < 20 else (320, 240)
        video.write(Frame(smooth_picture(*size)), number / 30, {})
    wait_for(lambda: len(read_video(shutil.copy(path, tmp_path / f"copy.{suffix}"))) >= 25)
    video.close()
    pictures = read_video(path.rename(tmp_path / f"whole.{suffix}"))
    assert len(pictures) == 40
    assert np.abs(pictures[-1][:121, :161] - picture.astype(int)).mean() < 4


def test_each_picture_keeps_its_time(tmp_path):
    frame, times_s = Frame(smooth_picture()), [0, 0.033, 0.1, 0.11, 5, 5.033]
    video = Recorder(tmp_path / "a.mp4", frame, 30, live=False)
    for time_s in times_s:
        video.write(frame, time_s, {})
    video.close()
    assert frame_times(tmp_path / "a.mp4") == pytest.approx(times_s, abs=1e-3)


def test_a_stuck_encoder_does_not_hold_up_a_live_source(tmp_path, monkeypatch, caplog):
    frame, freed = Frame(smooth_picture()), threading.Event()
    monkeypatch.setattr(recorder, "draw_results", lambda *_: freed.wait(60))
    video = Recorder(tmp_path / "a.mp4", frame, 30, live=True)
    for number in range(50):
        video.write(frame, number / 30, {})
    freed.set()
    video.close()
    kept = len(read_video(tmp_path / "a.mp4"))
    assert kept < 10 and f"lacks {50 - kept} frames" in caplog.text
