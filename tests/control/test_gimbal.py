import math
import subprocess
import sys
import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from pymavlink.dialects.v20 import common as mav

from benchmarks.gimbal import STEP_S, photograph, simulate, step_response
from edge_tracker import Box, Result, State
from edge_tracker.control.mavlink.gimbal import COMMAND_INTERVAL_S, STOPS
from edge_tracker.control.mavlink.sight import Sight
from tests.control.moments import moment
from tests.control.station import SEEN, Station, payload

TURN, CONFIGURE = "GIMBAL_MANAGER_SET_ATTITUDE", mav.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE
STEERED = {"gimbal": True, "field_of_view_deg": 60}


@pytest.mark.parametrize("step_deg", [(10, 20), (-17, -29), (1, -1)])
def test_with_200_ms_of_delay_it_settles_with_little_overshoot(step_deg):
    overshoot, settling_s = step_response(*step_deg, delay_s=0.2)
    assert overshoot < 0.1 and settling_s < 2.5


def test_it_settles_with_the_real_tracker_in_the_loop(tracker, opening):
    ground, box = opening[0]
    size, car = ground.shape[1::-1], Box(*box)

    def see(offset_deg, now_s, _):
        place = np.multiply(photograph(offset_deg, now_s, False).box.centre, size)
        shift = np.column_stack([np.eye(2), place - car.centre])
        picture = cv2.warpAffine(ground, shift, size, borderValue=(90, 110, 100))
        if tracker.ids:
            tracker.update(picture, now_s)
        else:
            tracker.init(picture, Box.around(*place, car.w, car.h), now_s)
        return Sight.of(moment(tracker.results, picture), now_s)

    shares = simulate(lambda _: (10, 20), duration_s=4, see=see) / (10, 20)
    assert shares.min() > -0.1 and np.abs(shares[-1]).max() < 0.05


@pytest.mark.parametrize("delay_s", [0.0, 0.5])
def test_it_settles_with_other_delays_too(delay_s):
    assert step_response(10, 20, delay_s).settling_s < 8


def test_it_centres_a_moving_target_and_keeps_pace_while_that_is_hidden():
    offsets_deg = simulate(lambda t: (-2 * t, 10 * t), is_hidden=lambda t: 9 < t < 11)
    assert np.abs(offsets_deg[round(8 / STEP_S) :]).max() < 0.6


def test_it_does_not_chase_a_predicted_box():
    offsets_deg = simulate(lambda _: (0, 20), duration_s=2.3, is_hidden=lambda t: t > 0.3)
    assert offsets_deg[:, 1].min() > 0


@pytest.fixture
def station():
    with closing(Station()) as station:
        yield station


def rates(turn):
    return turn.angular_velocity_y, turn.angular_velocity_z


def announce(station, primary, sender=(1, 154)):
    station.send(mav.MAVLink_gimbal_manager_status_message(0, 0, 2, *primary, 0, 0), sender)


def assert_stopped_and_released(station):
    station.next("COMMAND_LONG", command=CONFIGURE, param1=-3, param2=-3)
    turns = [rates(m) for m in station.heard if m.get_type() == TURN]
    assert turns[-STOPS:] == [(0, 0)] * STOPS and any(turns[0])
    assert not station.during(0.2, TURN)


def test_it_takes_the_announced_gimbal_and_turns_it_towards_the_target(station):
    with payload(station.url, **STEERED) as loop:
        announce(station, (0, 0), sender=(2, 1))
        announce(station, (0, 0))
        assert not station.during(0.2, TURN)
        started_s, loop.results = time.monotonic(), {1: SEEN}
        claim = station.next("COMMAND_LONG", command=CONFIGURE)
        assert (claim.target_component, claim.param1, claim.param2, claim.param7) == (
            154,
            1,
            100,
            2,
        )
        turns = [station.next(TURN) for _ in range(8)]
        assert time.monotonic() - started_s >= 7 * COMMAND_INTERVAL_S
    for turn in turns:
        assert (turn.target_system, turn.target_component, turn.gimbal_device_id) == (1, 154, 2)
        assert min(rates(turn)) > 0, "the target is above and to the right"
        assert all(map(math.isnan, turn.q))
    assert_stopped_and_released(station)
    sent = {getattr(message, "command", message.get_type()) for message in station.heard}
    assert sent == {"HEARTBEAT", "CAMERA_TRACKING_IMAGE_STATUS", TURN, CONFIGURE}


def test_the_rate_is_limited(station):
    with payload(station.url, gimbal=True, field_of_view_deg=170) as loop:
        loop.results = {1: Result(State.TRACKING, Box(0, 566, 10, 10), 1.0)}
        pitch, yaw = rates(station.next(TURN))
    assert max(pitch, yaw) < 0 and math.degrees(math.hypot(pitch, yaw)) == pytest.approx(60)


@pytest.mark.parametrize(
    "change",
    [{"results": {1: Result(State.LOST, None, 0.0)}}, {"results": {}}, {"has_frames": False}],
    ids=["lost", "dropped", "no frames"],
)
def test_it_stops_without_a_target_and_resumes_with_one(station, change):
    with payload(station.url, **STEERED) as loop:
        loop.results = {1: SEEN}
        station.next(TURN)
        vars(loop).update(change)
        assert_stopped_and_released(station)
        loop.results, loop.has_frames = {1: SEEN}, True
        station.next("COMMAND_LONG", command=CONFIGURE, param2=100)
        assert any(rates(station.next(TURN)))


def test_it_stops_when_the_program_crashes(station):
    program = (
        "import sys\n"
        "from edge_tracker.control.link import Commands\n"
        "from edge_tracker.control.mavlink import MavlinkCamera\n"
        "from tests.control.station import SEEN, moment\n"
        f"camera = MavlinkCamera(sys.argv[1], Commands(), **{STEERED})\n"
        "for _ in sys.stdin: camera.publish(moment({1: SEEN}))\n"
        "raise SystemExit(1)"
    )
    with subprocess.Popen([sys.executable, "-c", program, station.url], stdin=-1) as process:
        while process.poll() is None and not station.during(0.05, TURN):
            process.stdin.write(b"\n")
            process.stdin.flush()
        process.stdin.close()
        try:
            assert process.wait(30) == 1
        finally:
            process.kill()
    assert_stopped_and_released(station)


def test_it_gives_way_to_an_operator_until_the_next_pick(station):
    with payload(station.url, **STEERED) as loop:
        loop.results = {1: SEEN}
        station.next(TURN)
        announce(station, (1, 100))
        announce(station, (255, 190))
        station.next("COMMAND_LONG", command=CONFIGURE, param1=-3)
        assert not station.during(0.3, TURN)
        loop.results = {2: SEEN}
        assert any(rates(station.next(TURN)))


def test_without_the_option_it_leaves_the_gimbal_alone(station):
    with payload(station.url, field_of_view_deg=60) as loop:
        loop.results = {1: SEEN}
        station.next("CAMERA_TRACKING_IMAGE_STATUS", tracking_status=1)
        assert not station.during(0.2, TURN)
