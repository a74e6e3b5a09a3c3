"""The command line with MAVLink, the gimbal and video out, and the real tracker behind them."""

import signal
from contextlib import closing

import numpy as np
from pymavlink.dialects.v20 import common as mav

from tests.control.station import Station
from tests.control.test_gimbal import TURN, assert_stopped_and_released
from tests.control.test_stream import rtsp_viewer
from tests.helpers import iou, write_video
from tests.running import running


def test_a_ground_station_picks_watches_and_steers_until_the_run_is_ended(opening, tmp_path):
    picture, box = opening[0]
    size = np.tile(picture.shape[1::-1], 2)
    x, y, w, h = shares = box / size
    write_video(tmp_path / "0.avi", [picture])
    source = f"filesrc location={tmp_path}/0.avi ! decodebin ! imagefreeze is-live=true"
    links = ("--stream", "rtsp://:0", "--gimbal", "--fov", 60, "--box", "5,5,40,40")
    with (
        closing(Station()) as station,
        running("--camera", source, "--mavlink", station.url, *links) as run,
    ):
        assert station.ask(mav.MAV_CMD_CAMERA_TRACK_RECTANGLE, x, y, x + w, y + h) == 0
        line = run.next_line(lambda line: line["id"] == 2)
        assert iou(line["box"], box) > 0.7
        station.ask(mav.MAV_CMD_REQUEST_MESSAGE, 275)
        status = station.next("CAMERA_TRACKING_IMAGE_STATUS", tracking_status=1)
        left, top = status.rec_top_x, status.rec_top_y
        assert iou((left, top, status.rec_bottom_x - left, status.rec_bottom_y - top), shares) > 0.7

        station.ask(mav.MAV_CMD_REQUEST_MESSAGE, 269)
        with rtsp_viewer(station.next("VIDEO_STREAM_INFORMATION").uri) as (watch, _):
            assert watch().shape == picture.shape
            station.next(TURN)
            run.process.send_signal(signal.SIGTERM)
            assert run.wait() == 128 + signal.SIGTERM
        assert_stopped_and_released(station)
