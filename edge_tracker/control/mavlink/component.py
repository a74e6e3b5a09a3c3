"""Our place on the MAVLink network."""

from edge_tracker.control.mavlink.dialect import Message, mav
from edge_tracker.control.mavlink.ports import Port

_USUAL_SYSTEM = 1


class Component:
    """Without a `system_id`, it joins the first autopilot that it hears.

    A ground station only shows the cameras that share its vehicle's system id.
    """

    def __init__(self, port: Port, system_id: int | None, component_id: int) -> None:
        self.port = port
        self.out = mav.MAVLink(port, system_id or _USUAL_SYSTEM, component_id)
        self._has_joined = system_id is not None

    @property
    def address(self) -> tuple[int, int]:
        """The system id and the component id."""
        return self.out.srcSystem, self.out.srcComponent

    def receive(self, timeout_s: float) -> list[Message]:
        """Broadcasts, and what is addressed to us."""
        messages = self.port.receive(timeout_s)
        if not self._has_joined and (heartbeat := next(filter(_is_autopilot, messages), None)):
            self.out.srcSystem, self._has_joined = heartbeat.get_srcSystem(), True
        return [
            message
            for message in messages
            if getattr(message, "target_system", 0) in (0, self.out.srcSystem)
            and getattr(message, "target_component", 0) in (0, self.out.srcComponent)
        ]

    def beat(self) -> None:
        self.out.heartbeat_send(
            mav.MAV_TYPE_CAMERA, mav.MAV_AUTOPILOT_INVALID, 0, 0, mav.MAV_STATE_ACTIVE
        )

    def acknowledge(self, command: Message, result: int) -> None:
        self.out.command_ack_send(command.command, result, 0, 0, *sender_of(command))


def sender_of(message: Message) -> tuple[int, int]:
    return message.get_srcSystem(), message.get_srcComponent()


def _is_autopilot(message: Message) -> bool:
    return bool(
        message.get_type() == "HEARTBEAT"
        and message.autopilot != mav.MAV_AUTOPILOT_INVALID
        and message.type != mav.MAV_TYPE_GCS
        and message.get_srcSystem()
    )
