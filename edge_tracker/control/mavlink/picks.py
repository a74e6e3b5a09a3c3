"""Passes a ground station's picks to the tracking loop, and acknowledges each with its outcome."""

import logging
from typing import NamedTuple

from edge_tracker.control.link import Commands, DropAll, PickBox, PickPoint, Reply
from edge_tracker.control.mavlink.component import Component, sender_of
from edge_tracker.control.mavlink.dialect import Message, mav
from edge_tracker.geometry import Box

# A pick that waited longer for a frame would select whatever is in that place by then.
PATIENCE_S = 2.0

_log = logging.getLogger(__name__)


class _Waiting(NamedTuple):
    command: Message
    pick: PickBox | PickPoint
    reply: Reply
    deadline_s: float


def _read_pick(command: Message) -> PickBox | PickPoint | None:
    """None unless it is on the picture, which NaN is not."""
    x, y, other_x, other_y = command.param1, command.param2, command.param3, command.param4
    if command.command == mav.MAV_CMD_CAMERA_TRACK_POINT:
        # The radius is left out: QGroundControl's has nothing to do with the object's size.
        return PickPoint(x, y) if 0 <= x <= 1 and 0 <= y <= 1 else None
    box = Box(min(x, other_x), min(y, other_y), abs(other_x - x), abs(other_y - y))
    is_inside = all(0 <= share <= 1 for share in (x, y, other_x, other_y))
    return PickBox(box) if is_inside and box.w and box.h else None


class Picks:
    def __init__(self, component: Component, commands: Commands) -> None:
        self._component, self._commands = component, commands
        self._waiting: list[_Waiting] = []

    def track(self, command: Message, now_s: float) -> None:
        if (pick := _read_pick(command)) is None:
            self._component.acknowledge(command, mav.MAV_RESULT_DENIED)
            return
        # A ground station repeats a command until it is acknowledged.
        asked = [(waiting.pick, sender_of(waiting.command)) for waiting in self._waiting]
        if (pick, sender_of(command)) not in asked:
            reply = self._commands.send(pick)
            self._waiting.append(_Waiting(command, pick, reply, now_s + PATIENCE_S))

    def stop(self, command: Message) -> None:
        """Accepted at once: it holds however late the next frame comes."""
        reply = self._commands.send(DropAll())
        is_refused = reply.done() and reply.exception()
        self._component.acknowledge(
            command, mav.MAV_RESULT_TEMPORARILY_REJECTED if is_refused else mav.MAV_RESULT_ACCEPTED
        )

    def acknowledge_finished(self, now_s: float) -> None:
        for waiting in self._waiting[:]:
            command, _, reply, deadline_s = waiting
            if now_s > deadline_s and reply.cancel():
                result = mav.MAV_RESULT_TEMPORARILY_REJECTED
            elif not reply.done():
                continue
            elif refusal := reply.exception():
                _log.warning("MAVLink: %s", refusal)
                result = mav.MAV_RESULT_DENIED
            else:
                result = mav.MAV_RESULT_ACCEPTED
            self._waiting.remove(waiting)
            self._component.acknowledge(command, result)
