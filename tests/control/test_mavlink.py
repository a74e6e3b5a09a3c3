"""The camera protocol, against MAVSDK and against a bare socket."""

import json
import math
import os
import random
import socket
import time
import tty
from contextlib import ExitStack, closing, suppress

import pytest
from mavsdk import ComponentType, Configuration, Mavsdk
from mavsdk.plugins.camera.camera import Camera
from mavsdk.plugins.mavlink_direct.mavlink_direct import MavlinkDirect
from pymavlink.dialects.v20 import common as mav

from edge_tracker import Box, InputError, Result, State
from edge_tracker.control.link import Commands, DropAll, PickBox, PickPoint
from edge_tracker.control.mavlink import MavlinkCamera, picks
from edge_tracker.control.stream import VideoStream
from tests.control.moments import moment, repeating
from tests.control.station import SEEN, Station, free_udp_port, payload
from tests.running import wait_for

STATUS = "CAMERA_TRACKING_IMAGE_STATUS"
RECTANGLE, POINT = mav.MAV_CMD_CAMERA_TRACK_RECTANGLE, mav.MAV_CMD_CAMERA_TRACK_POINT
REQUEST, INTERVAL = mav.MAV_CMD_REQUEST_MESSAGE, mav.MAV_CMD_SET_MESSAGE_INTERVAL


@pytest.fixture
def station():
    with closing(Station()) as station:
        yield station


def test_mavsdk_finds_the_camera_and_its_stream_and_drives_it():
    port, statuses = free_udp_port(), []
    with (
        Mavsdk(Configuration.create_with_component_type(ComponentType.GROUND_STATION)) as sdk,
        closing(VideoStream("rtsp://:0/nose")) as stream,
        payload(f"udpout:127.0.0.1:{port}", stream=stream, field_of_view_deg=62.2) as loop,
    ):
        sdk.add_any_connection(f"udpin://127.0.0.1:{port}")
        (system,) = wait_for(sdk.get_systems)
        camera, direct = Camera(system), MavlinkDirect(system)
        direct.subscribe_message(STATUS, lambda m, _: statuses.append(json.loads(m.fields_json)))
        (found,) = wait_for(lambda: camera.camera_list().cameras)
        assert (found.component_id, found.model_name) == (100, "edge-track")
        assert (found.horizontal_resolution_px, found.vertical_resolution_px) == (720, 576)

        def stream_settings():
            with suppress(Exception):
                settings = camera.get_video_stream_info(100).settings
                return settings.uri and settings

        settings = wait_for(stream_settings)
        assert settings.uri == f"rtsp://127.0.0.1:{stream.address.port}/nose"
        assert (settings.horizontal_resolution_pix, settings.horizontal_fov_deg) == (720, 62)

        camera.track_rectangle(100, 0.25, 0.5, 0.5, 0.75)
        assert loop.obeyed[-1] == PickBox(Box(0.25, 0.5, 0.25, 0.25))
        status = wait_for(lambda: [s for s in statuses if s["tracking_status"] == 1])[0]
        corners = [status[f"rec_{name}"] for name in ("top_x", "top_y", "bottom_x", "bottom_y")]
        assert corners == pytest.approx([0.5, 0.25, 0.6, 0.5])
        assert (status["tracking_mode"], status["target_data"]) == (2, 2 | 4)

        camera.track_point(100, 0.99, 0.5, 0.05)
        assert loop.obeyed[-1] == PickPoint(pytest.approx(0.99), 0.5)
        camera.track_stop(100)
        wait_for(lambda: loop.obeyed[-1] == DropAll() and statuses[-1]["tracking_mode"] == 0)
        assert statuses[-1]["tracking_status"] == 0


def test_it_answers_what_qgroundcontrol_asks(station):
    with (
        closing(VideoStream(f"rtp://:{free_udp_port()}")) as stream,
        payload(station.url, stream=stream),
    ):
        heartbeat = station.next("HEARTBEAT")
        assert (heartbeat.type, heartbeat.autopilot) == (30, 8)
        assert heartbeat.get_msgbuf()[0] == mav.PROTOCOL_MARKER_V2
        for legacy, message_id in {
            521: 259, 522: 260, 525: 261, 527: 262, 2504: 269, 2505: 270
        }.items():  # fmt: skip
            for asking in ((legacy, 1), (REQUEST, message_id)):
                assert station.ask(*asking) == mav.MAV_RESULT_ACCEPTED
                answer = station.next(mav.mavlink_map[message_id].msgname)
            if message_id == 259:
                assert answer.flags == 256 | 512 | 1024 and math.isnan(answer.focal_length)
            if message_id == 269:
                assert (answer.type, answer.uri) == (1, str(stream.address.port))


def test_without_a_stream_it_offers_none(station):
    with payload(station.url):
        station.ask(REQUEST, 259)
        assert station.next("CAMERA_INFORMATION").flags == 512 | 1024
        assert station.ask(REQUEST, 269) == mav.MAV_RESULT_DENIED


@pytest.mark.parametrize(("given", "taken"), [(None, 42), (7, 7)])
def test_it_joins_the_first_autopilot_unless_told_a_system(station, given, taken):
    with payload(station.url, system_id=given, component_id=103):
        station.next("HEARTBEAT")
        for system, kind, autopilot in ((255, 6, 8), (9, 26, 8), (42, 2, 3), (43, 2, 12)):
            station.send(mav.MAVLink_heartbeat_message(kind, autopilot, 0, 0, 4, 3), (system, 1))
        station.command(REQUEST, 259, to=(0, 0))
        answer = station.next("CAMERA_INFORMATION")
        assert (answer.get_srcSystem(), answer.get_srcComponent()) == (taken, 103)


def test_status_follows_the_oldest_target_and_clears_the_box_when_it_is_lost(station):
    other = Result(State.TRACKING, Box(0, 0, 9, 9), 1.0)
    with payload(station.url) as loop:
        loop.results = {3: SEEN, 4: other}
        assert station.next(STATUS, tracking_status=1).point_x == pytest.approx(0.55)
        loop.results = {3: Result(State.COASTING, SEEN.box, 0.2), 4: other}
        assert station.next(STATUS, tracking_status=1 | 8).rec_top_x == 0.5
        loop.results = {3: Result(State.LOST, None, 0.0), 4: other}
        lost = station.next(STATUS, tracking_status=0)
        assert lost.tracking_mode == 2 and math.isnan(lost.rec_top_x)
        loop.results = {3: SEEN}
        station.next(STATUS, tracking_status=1)
        loop.has_frames = False
        station.next(STATUS, tracking_status=0)


def test_a_paused_status_still_clears_its_box_and_resumes_with_the_next_target(station):
    with payload(station.url) as loop:
        loop.results = {1: SEEN}
        station.next(STATUS, tracking_status=1)
        assert station.ask(INTERVAL, 275, -1) == mav.MAV_RESULT_ACCEPTED
        assert not [m for m in station.during(0.4, STATUS) if m.tracking_status]
        station.ask(mav.MAV_CMD_CAMERA_STOP_TRACKING)
        station.next(STATUS, tracking_status=0)
        station.ask(POINT, 0.5, 0.5)
        for _ in range(3):
            station.next(STATUS, tracking_status=1)
        station.ask(INTERVAL, 275, 60e6)
        assert not [m for m in station.during(0.4, STATUS) if m.tracking_status]


def test_bad_picks_are_denied_and_leave_the_target_alone(station):
    nan, inf = math.nan, math.inf
    with payload(station.url) as loop:
        for command in (
            (POINT, nan, 0.5),
            (POINT, 320, 240),
            (POINT, 0.5, -0.1),
            (POINT, 0.5, 0.5, 0, 101),
            (RECTANGLE, 1, 0.2, 1, 0.4),
            (RECTANGLE, 0.1, 0.1, nan, 0.4),
            (RECTANGLE, 0, 0, inf, inf),
            (RECTANGLE, 0.1, 0.1, 0.2, 0.2, 101),
            (mav.MAV_CMD_CAMERA_STOP_TRACKING, 101),
            (REQUEST, nan),
        ):
            assert station.ask(*command) == mav.MAV_RESULT_DENIED, command
        assert not loop.obeyed
        loop.refusal = InputError("the box is under a pixel wide")
        assert station.ask(RECTANGLE, 0.1, 0.1, 0.1001, 0.2) == mav.MAV_RESULT_DENIED


def test_corners_may_come_in_any_order_and_in_a_command_int(station):
    with payload(station.url) as loop:
        station.next("HEARTBEAT")
        corners, unused = (0.75, 0.5, 0.25, 0.25), (2**31 - 1, 2**31 - 1, math.nan)
        station.send(mav.MAVLink_command_int_message(1, 100, 0, RECTANGLE, 0, 0, *corners, *unused))
        ack = station.next("COMMAND_ACK")
        assert (ack.result, ack.target_system, ack.target_component) == (0, 255, 190)
        assert loop.obeyed == [PickBox(Box(0.25, 0.25, 0.5, 0.25))]


def test_commands_for_others_get_no_answer(station):
    arm = mav.MAV_CMD_COMPONENT_ARM_DISARM
    with payload(station.url) as loop:
        station.next("HEARTBEAT")
        station.command(POINT, 0.5, 0.5, to=(2, 100))
        station.command(POINT, 0.5, 0.5, to=(1, 101))
        station.command(arm, 1, to=(1, 0))
        station.command(REQUEST, 148, to=(0, 0))
        station.command(mav.MAV_CMD_IMAGE_START_CAPTURE)
        ack = station.next("COMMAND_ACK")
        assert (ack.command, ack.result) == (2000, mav.MAV_RESULT_UNSUPPORTED)
        assert not loop.obeyed


def stop_frames(station, loop):
    station.next("HEARTBEAT")
    loop.has_frames = False
    station.during(0.1, STATUS)


def test_a_pick_without_frames_expires_but_a_stop_holds(station, monkeypatch):
    monkeypatch.setattr(picks, "PATIENCE_S", 0.2)
    with payload(station.url) as loop:
        stop_frames(station, loop)
        assert station.ask(POINT, 0.5, 0.5) == mav.MAV_RESULT_TEMPORARILY_REJECTED
        assert station.ask(mav.MAV_CMD_CAMERA_STOP_TRACKING) == mav.MAV_RESULT_ACCEPTED
        loop.has_frames = True
        assert wait_for(lambda: loop.obeyed) == [DropAll()]


def test_a_repeated_pick_selects_once(station, monkeypatch):
    monkeypatch.setattr(picks, "PATIENCE_S", 60)
    with payload(station.url) as loop:
        stop_frames(station, loop)
        station.command(POINT, 0.5, 0.5)
        station.command(POINT, 0.5, 0.5)
        station.ask(REQUEST, 259)
        loop.has_frames = True
        assert station.next("COMMAND_ACK", command=POINT).result == mav.MAV_RESULT_ACCEPTED
        assert loop.obeyed == [PickPoint(0.5, 0.5)]


def test_malformed_messages_do_no_harm(station):
    generator = random.Random(0)
    good = mav.MAVLink_command_long_message(1, 100, POINT, 0, 0.5, 0.5, 0, 0, 0, 0, 0)
    good = good.pack(mav.MAVLink(None, 255, 190))
    damaged = [b"", generator.randbytes(60000), b"\xfd" * 999, b"\xfe\xff"]
    damaged += [good[:length] for length in range(1, len(good))]
    damaged += [good[:at] + bytes([good[at] ^ 0x55]) + good[at + 1 :] for at in range(len(good))]
    with payload(station.url, gimbal=True, field_of_view_deg=60) as loop:
        station.next("HEARTBEAT")
        for data in damaged:
            station.write(data)
            assert station.ask(REQUEST, 259) == mav.MAV_RESULT_ACCEPTED
        for command in (REQUEST, INTERVAL, 521):
            for value in (math.nan, math.inf, -math.inf, -7, 3e38):
                station.ask(command, value, value)
                station.ask(command, 275, value)
        assert not loop.obeyed
        assert station.ask(POINT, 0.5, 0.5) == mav.MAV_RESULT_ACCEPTED


def test_udpin_serves_everyone_who_speaks_to_it():
    port = free_udp_port()
    with ExitStack() as stack:
        stack.enter_context(payload(f"udpin::{port}"))
        stations = [stack.enter_context(closing(Station(("127.0.0.1", port)))) for _ in range(2)]
        for station in stations:
            assert station.ask(REQUEST, 259) == mav.MAV_RESULT_ACCEPTED
        for station in stations:
            assert station.next("HEARTBEAT").type == mav.MAV_TYPE_CAMERA


def test_udpout_outlasts_a_ground_station_that_starts_late():
    port = free_udp_port()
    with payload(f"udpout://127.0.0.1:{port}"):
        time.sleep(0.2)
        with closing(Station(port=port)) as station:
            assert station.ask(POINT, 0.5, 0.5) == mav.MAV_RESULT_ACCEPTED


def test_a_serial_line_works_through_noise_and_after_unplugging(tmp_path):
    device, commands = tmp_path / "ttyUSB0", Commands()

    def plug_in():
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        device.unlink(missing_ok=True)
        device.symlink_to(os.ttyname(theirs))
        return ours, theirs

    def converse(line):
        parser = mav.MAVLink(None, 255, 190)
        parser.robust_parsing = True
        request = parser.command_long_encode(1, 100, REQUEST, 0, 259, *[0] * 6).pack(parser)

        def is_answered():
            os.write(line, b"\xfd\x20noise" + request * 3)
            with suppress(BlockingIOError):
                heard = parser.parse_buffer(os.read(line, 4096)) or ()
                return any(m.get_type() == "CAMERA_INFORMATION" for m in heard)

        wait_for(is_answered)

    ends = plug_in()
    with (
        closing(MavlinkCamera(f"{device},115200", commands)) as camera,
        repeating(lambda: camera.publish(moment({}))),
    ):
        converse(ends[0])
        old_ends, ends = ends, plug_in()
        list(map(os.close, old_ends))
        converse(ends[0])
    list(map(os.close, ends))


@pytest.mark.parametrize(
    ("url", "options", "cure"),
    [
        ("127.0.0.1:14550", {}, "write udpout:"),
        ("udpout:127.0.0.1:99999", {}, "write udpout:"),
        ("tcp://me:secret@127.0.0.1:5760", {}, r"//\*\*\*@.*write udpout:"),
        ("/dev/no-such-line,57600", {}, "check the device"),
        ("udpout::9", {"gimbal": True}, "--fov"),
        ("udpout::9", {"field_of_view_deg": math.nan}, "between 0 and 180"),
        ("udpout::9", {"system_id": 0}, "1 to 255"),
        ("udpout::9", {"component_id": 191}, "100 to 105"),
    ],
)
def test_bad_options_name_their_cure(url, options, cure):
    with pytest.raises(InputError, match=cure):
        MavlinkCamera(url, Commands(), **options)


def test_a_taken_port_is_refused():
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no other program has the port"):
            MavlinkCamera(f"udpin:127.0.0.1:{taken.getsockname()[1]}", Commands())
