"""The gimbal's closed loop, simulated: `python -m benchmarks.gimbal`

The commands are real MAVLink bytes. The clock, the motors and the camera are models.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_tracker import Box, State
from edge_tracker.control.mavlink.component import Component
from edge_tracker.control.mavlink.dialect import Message, new_parser, parse
from edge_tracker.control.mavlink.gimbal import Gimbal
from edge_tracker.control.mavlink.sight import Sight

FIELD_OF_VIEW_DEG = 60
SIZE = (1920, 1080)
STEP_S = 0.005
FRAME_INTERVAL_S = 1 / 30
MOTOR_LAG_S = 0.05
SETTLED_SHARE = 0.05

Degrees = NDArray[np.float64]  # pitch and yaw, in the last axis


class _Motors:
    """The far end of the MAVLink port."""

    def __init__(self) -> None:
        self.commanded_deg_s = np.zeros(2)

    def write(self, data: bytes) -> None:
        (message,) = parse(new_parser(), data)
        if message.get_type() == "GIMBAL_MANAGER_SET_ATTITUDE":
            rates = message.angular_velocity_y, message.angular_velocity_z
            self.commanded_deg_s = np.degrees(rates)

    def receive(self, timeout_s: float) -> list[Message]:
        return []

    def own_host(self) -> str:
        return ""

    def close(self) -> None:
        pass


def photograph(offset_deg: Degrees, now_s: float, is_hidden: bool) -> Sight:
    """What a perfect tracker would say."""
    focal_px = SIZE[0] / 2 / math.tan(math.radians(FIELD_OF_VIEW_DEG / 2))
    up_px, right_px = focal_px * np.tan(np.radians(offset_deg))
    x, y = 0.5 + right_px / SIZE[0], 0.5 - up_px / SIZE[1]
    if not (0 <= x <= 1 and 0 <= y <= 1):
        return Sight(now_s, SIZE, 1)
    state = State.COASTING if is_hidden else State.TRACKING
    return Sight(now_s, SIZE, 1, state, Box.around(x, y, 0.05, 0.05))


def simulate(
    target_deg: Callable[[float], tuple[float, float]],
    delay_s: float = 0.2,
    duration_s: float = 12.0,
    is_hidden: Callable[[float], bool] = lambda _: False,
    see: Callable[[Degrees, float, bool], Sight] = photograph,
) -> Degrees:
    """The target's true offset from the camera's axis, at each step."""
    motors = _Motors()
    gimbal = Gimbal(Component(motors, 1, 100), FIELD_OF_VIEW_DEG)
    pointing_deg, rates_deg_s, sight = np.zeros(2), np.zeros(2), Sight(-math.inf)
    offsets: list[Degrees] = []
    in_flight: deque[Degrees] = deque(maxlen=round(delay_s / STEP_S) + 1)
    for step in range(round(duration_s / STEP_S)):
        now_s = step * STEP_S
        offsets.append(target_deg(now_s) - pointing_deg)
        if not is_hidden(now_s):
            in_flight.append(offsets[-1])
        if now_s - sight.seen_s >= FRAME_INTERVAL_S:
            sight = see(in_flight[0], now_s, is_hidden(now_s))
        gimbal.steer(sight, now_s)
        rates_deg_s += (motors.commanded_deg_s - rates_deg_s) * STEP_S / MOTOR_LAG_S
        pointing_deg += rates_deg_s * STEP_S
    return np.array(offsets)


class Response(NamedTuple):
    overshoot: float  # as a share of the step
    settling_s: float


def step_response(pitch_deg: float, yaw_deg: float, delay_s: float) -> Response:
    """Of the worse axis."""
    shares = simulate(lambda _: (pitch_deg, yaw_deg), delay_s) / (pitch_deg, yaw_deg)
    unsettled = np.flatnonzero(np.abs(shares).max(axis=1) > SETTLED_SHARE)
    return Response(max(0.0, -shares.min()), (unsettled[-1] + 1) * STEP_S)


def main() -> None:
    print("| Delay | Overshoot | Within 5% after | Offset behind a target at 10 deg/s |")
    print("|---|---|---|---|")
    for delay_s in (0.1, 0.2, 0.3, 0.4):
        overshoot, settling_s = step_response(10, 20, delay_s)
        behind_deg = simulate(lambda time_s: (0, 10 * time_s), delay_s)[:, 1]
        print(
            f"| {delay_s * 1000:.0f} ms | {overshoot:.1%} | {settling_s:.1f} s "
            f"| {behind_deg.max():.1f} deg at most, {behind_deg[-1]:.1f} after 12 s |"
        )


if __name__ == "__main__":
    main()
