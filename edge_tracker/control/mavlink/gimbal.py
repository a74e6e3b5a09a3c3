"""Borrows the gimbal from its manager while a target is in sight."""

import logging
import math
from collections.abc import Iterable

from edge_tracker.control.mavlink.component import Component, sender_of
from edge_tracker.control.mavlink.dialect import Message, mav
from edge_tracker.control.mavlink.sight import Sight
from edge_tracker.control.mavlink.steering import Steering

COMMAND_INTERVAL_S = 0.05
# A gimbal keeps its last rate, so a stop is repeated in case some are lost.
STOPS = 5

_CLAIM_INTERVAL_S = 1.0
_UNCHANGED, _RELEASE = -1, -3
_NOBODY = (0, 0)
# Rates against the earth, so that the vehicle's own turns do not move the picture.
_LOCKS = (
    mav.GIMBAL_MANAGER_FLAGS_ROLL_LOCK
    | mav.GIMBAL_MANAGER_FLAGS_PITCH_LOCK
    | mav.GIMBAL_MANAGER_FLAGS_YAW_LOCK
)

_log = logging.getLogger(__name__)


class Gimbal:
    """Steers the first gimbal that the vehicle announces, and the autopilot's until then."""

    def __init__(self, component: Component, field_of_view_deg: float) -> None:
        self._component, self._field_of_view_rad = component, math.radians(field_of_view_deg)
        self._announced: tuple[int, int] | None = None  # the manager's component, and the device
        self._steering: Steering | None = None
        self._target_id: int | None = None
        self._stops_left = 0
        self._commanded_s = self._claimed_s = -math.inf
        self._is_ours = self._is_taken = False

    def hear(self, message: Message) -> None:
        system_id, component_id = sender_of(message)
        is_status = message.get_type() == "GIMBAL_MANAGER_STATUS"
        if not is_status or system_id != self._component.address[0]:
            return
        gimbal = component_id, message.gimbal_device_id
        self._announced = self._announced or gimbal
        if gimbal != self._announced or not self._stops_left:
            return
        primary = message.primary_control_sysid, message.primary_control_compid
        if self._is_ours and primary not in (self._component.address, _NOBODY):
            _log.warning("MAVLink: %d/%d took the gimbal: pick a target to take it back", *primary)
            self._is_taken, self._stops_left = True, 1
        self._is_ours = primary == self._component.address

    def steer(self, sight: Sight, now_s: float) -> None:
        if now_s - self._commanded_s < COMMAND_INTERVAL_S:
            return
        self._commanded_s = now_s
        if sight.target_id != self._target_id:
            self._target_id, self._steering, self._is_taken = sight.target_id, None, False
        if sight.box and not self._is_taken:
            if not self._is_ours and now_s - self._claimed_s >= _CLAIM_INTERVAL_S:
                # In full, since PX4 takes "the sender" to mean itself.
                self._configure(self._component.address)
                self._claimed_s = now_s
            self._steering = self._steering or Steering(self._field_of_view_rad)
            self._turn(self._steering.rates_rad_s(sight, now_s))
            self._stops_left = STOPS
        elif self._stops_left:
            self._stop()

    def close(self) -> None:
        while self._stops_left:
            self._stop()

    def _stop(self) -> None:
        self._turn((0, 0))
        self._steering = None
        self._stops_left -= 1
        if not self._stops_left:
            self._configure((_RELEASE, _RELEASE))
            self._is_ours, self._claimed_s = False, -math.inf

    def _address(self) -> tuple[int, int, int]:
        """The manager's system and component, and the device."""
        component_id, device = self._announced or (mav.MAV_COMP_ID_AUTOPILOT1, 0)
        return self._component.address[0], component_id, device

    def _configure(self, primary: tuple[int, int]) -> None:
        *manager, device = self._address()
        parameters = (*primary, _UNCHANGED, _UNCHANGED, 0, 0, device)
        self._component.out.command_long_send(
            *manager, mav.MAV_CMD_DO_GIMBAL_MANAGER_CONFIGURE, 0, *parameters
        )

    def _turn(self, pitch_and_yaw_rad_s: Iterable[float]) -> None:
        """SET_ATTITUDE, as PX4 and ArduPilot both take it. A NaN attitude leaves only rates."""
        *manager, device = self._address()
        self._component.out.gimbal_manager_set_attitude_send(
            *manager, _LOCKS, device, [math.nan] * 4, 0, *pitch_and_yaw_rad_s
        )
