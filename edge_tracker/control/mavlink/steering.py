"""The rates at which a gimbal should turn to keep a target in the middle of the picture."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from edge_tracker.control.mavlink.sight import Sight
from edge_tracker.result import State

MOST_RATE_RAD_S = math.radians(60)

# From a command until the picture shows its effect: the link, the motors and the camera.
_USUAL_DELAY_S = 0.28
# Overshoot begins where the gain times the delay passes 1/e.
_GAIN_PER_S = 1.4
_DRIFT_SMOOTHING_S = 2.0
_REMEMBERED_COMMANDS = 64

Angles = NDArray[np.float64]  # pitch and yaw; up and right are positive


def offset_rad(sight: Sight, field_of_view_rad: float) -> Angles:
    """From the camera's axis to the target, for a pinhole camera with square pixels."""
    assert sight.box
    (x, y), (width, height) = sight.box.centre, sight.size
    span = 2 * math.tan(field_of_view_rad / 2)
    return np.arctan([(0.5 - y) * span * height / width, (x - 0.5) * span])


class Steering:
    """For one target. The rate is a share of its offset, plus its own drift.

    The drift is the change in the offset that our commands do not explain. Unlike an integral
    term, it removes the lag behind a moving target without overshooting a still one.
    """

    def __init__(self, field_of_view_rad: float) -> None:
        self._field_of_view_rad = field_of_view_rad
        self._rates, self._drift = np.zeros(2), np.zeros(2)
        # Each is a time, and how far the gimbal had been told to turn by then.
        self._turns: deque[tuple[float, Angles]] = deque(maxlen=_REMEMBERED_COMMANDS)
        self._last_bearing: tuple[float, Angles] | None = None

    def rates_rad_s(self, sight: Sight, now_s: float) -> Angles:
        """They are taken to hold until the next call."""
        then_s, turned = self._turns[-1] if self._turns else (now_s, np.zeros(2))
        self._turns.append((now_s, turned + self._rates * (now_s - then_s)))
        if sight.state is State.TRACKING:
            offset = offset_rad(sight, self._field_of_view_rad)
            self._learn_drift(sight.seen_s, offset)
            rates = self._drift + _GAIN_PER_S * offset
        else:
            # A predicted box does not move when the gimbal does, so chasing it would run away.
            self._last_bearing, rates = None, self._drift
        self._rates = _limited(rates)
        return self._rates

    def _learn_drift(self, seen_s: float, offset: Angles) -> None:
        times_s, turns = zip(*self._turns, strict=True)
        shown = [np.interp(seen_s - _USUAL_DELAY_S, times_s, axis) for axis in np.transpose(turns)]
        bearing = offset + shown
        if self._last_bearing:
            last_s, last = self._last_bearing
            elapsed_s = seen_s - last_s
            if elapsed_s <= 0:
                return
            unexplained = bearing - last - self._drift * elapsed_s
            self._drift = _limited(self._drift + unexplained / (_DRIFT_SMOOTHING_S + elapsed_s))
        self._last_bearing = seen_s, bearing


def _limited(rates: Angles) -> Angles:
    return rates * (MOST_RATE_RAD_S / max(math.hypot(*rates), MOST_RATE_RAD_S))
