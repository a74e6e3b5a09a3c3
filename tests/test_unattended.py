import itertools
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import cv2
import pytest

from tests.helpers import box_option, iou
from tests.running import frame_times, running, wait_for

BALL = "videotestsrc is-live=true pattern=ball ! video/x-raw,width=320,height=240,framerate=30/1"


@contextmanager
def camera(picture, path, port=0):
    """An RTSP server that shows one picture."""
    cv2.imwrite(str(path), picture)
    line = (
        f"filesrc location={path} ! pngdec ! videoconvert ! imagefreeze is-live=true ! "
        "video/x-raw,format=I420,framerate=15/1 ! "
        "x264enc tune=zerolatency speed-preset=ultrafast key-int-max=15 ! rtph264pay name=pay0"
    )
    script = Path(__file__).parent / "video" / "rtsp_server.py"
    command = [sys.executable, script, line, str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield server, int(server.stdout.readline())
        finally:
            server.kill()


def test_a_camera_that_freezes_or_dies_is_reopened_and_the_target_found_again(scene, tmp_path):
    (before, box), (after, moved) = scene[0], scene[60]
    assert iou(box, moved) == 0
    with camera(before, tmp_path / "a.png") as (server, port):
        url = f"rtsp://admin:s3cret@127.0.0.1:{port}/camera"
        with running("--camera", url, "--box", box_option(box)) as run:
            run.next_line()
            server.send_signal(signal.SIGSTOP)
            run.message("reopening")
            server.send_signal(signal.SIGCONT)
            run.message("is back")
            run.next_line(lambda line: line["state"] == "tracking" and iou(line["box"], box) > 0.6)

            server.kill()
            run.message(r"(?s)is back.*reopening")
            with camera(after, tmp_path / "b.png", port):
                run.next_line(lambda line: line["box"] and iou(line["box"], moved) > 0.5)
                run.messages.clear()
            run.message("reopening")
            run.process.terminate()
            assert run.wait() == 143
    assert "s3cret" not in "".join(run.messages)
    for key in ("frame", "time"):
        values = [line[key] for line in run.lines]
        assert values == sorted(set(values))
    assert max(b - a for a, b in itertools.pairwise(values)) > 1, "time includes outages"


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_recording_plays_after_a_kill(tmp_path, suffix):
    video = tmp_path / f"a.{suffix}"
    with running("--camera", BALL, "--box", "140,100,40,40", "--record", video) as run:
        wait_for(lambda: run.lines and run.lines[-1]["time"] > 2)
    assert run.process.returncode == -signal.SIGKILL
    assert frame_times(video)[-1] > run.lines[-1]["time"] - 1.2
