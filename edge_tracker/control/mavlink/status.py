"""Streams CAMERA_TRACKING_IMAGE_STATUS."""

import math

from edge_tracker.control.mavlink.dialect import Message, mav
from edge_tracker.control.mavlink.sight import Sight
from edge_tracker.result import State

_USUAL_INTERVAL_S = 0.1
_SHORTEST_INTERVAL_S = 0.02
_INTERVAL_WITHOUT_A_BOX_S = 1.0

# Bits that only the newest pymavlink names.
_IDLE, _ACTIVE, _COASTING = 0, 1, 8
_RENDERED, _IN_STATUS = 2, 4
# There is no "lost", and QGroundControl draws a box for every status but idle.
_STATUSES = {State.TRACKING: _ACTIVE, State.COASTING: _ACTIVE | _COASTING, State.LOST: _IDLE}


class StatusStream:
    """`is_rendered` says that the video already shows the box."""

    def __init__(self, is_rendered: bool) -> None:
        self._target_data = _IN_STATUS | (_RENDERED if is_rendered else 0)
        self._interval_s, self._is_paused = _USUAL_INTERVAL_S, False
        self._sent, self._sent_s = Sight(), -math.inf

    def set_interval(self, interval_us: float) -> None:
        """0 is the default. -1 pauses until the next target: some ground stations never resume."""
        self._is_paused = interval_us < 0
        asked_s = max(interval_us / 1e6, _SHORTEST_INTERVAL_S)
        self._interval_s = asked_s if interval_us > 0 else _USUAL_INTERVAL_S

    def due(self, sight: Sight, now_s: float) -> Message | None:
        is_new_target = sight.target_id not in (None, self._sent.target_id)
        self._is_paused &= not is_new_target
        interval_s = max(self._interval_s, 0 if sight.box else _INTERVAL_WITHOUT_A_BOX_S)
        is_time = now_s - self._sent_s >= interval_s or (sight.box and not self._sent.box)
        # Even a paused stream says this, or the last box would stay on the screen.
        clears_box = self._sent.box and not sight.box
        if not (is_new_target or clears_box or (is_time and not self._is_paused)):
            return None
        self._sent, self._sent_s = sight, now_s
        return self.message(sight)

    def message(self, sight: Sight) -> Message:
        has_target = sight.target_id is not None
        mode = mav.CAMERA_TRACKING_MODE_RECTANGLE if has_target else mav.CAMERA_TRACKING_MODE_NONE
        target_data, place = 0, (math.nan,) * 7
        if box := sight.box:
            target_data = self._target_data
            place = (*box.centre, box.w / 2, box.x, box.y, box.x + box.w, box.y + box.h)
        return mav.MAVLink_camera_tracking_image_status_message(
            _STATUSES[sight.state], mode, target_data, *place
        )
