"""The link that makes the tracker a MAVLink camera."""

import math
import threading
import time
from typing import TYPE_CHECKING

from edge_tracker.control.link import Commands, Moment
from edge_tracker.control.mavlink.component import Component
from edge_tracker.control.mavlink.description import Description
from edge_tracker.control.mavlink.dialect import Message, mav
from edge_tracker.control.mavlink.gimbal import Gimbal
from edge_tracker.control.mavlink.picks import Picks
from edge_tracker.control.mavlink.ports import open_port
from edge_tracker.control.mavlink.sight import Sight
from edge_tracker.control.mavlink.status import StatusStream
from edge_tracker.errors import InputError

if TYPE_CHECKING:
    from edge_tracker.control.stream import VideoStream

_POLL_S = 0.01
_HEARTBEAT_INTERVAL_S = 1.0
_STATUS_ID = mav.MAVLINK_MSG_ID_CAMERA_TRACKING_IMAGE_STATUS
_STREAM_INFORMATION_ID = mav.MAVLINK_MSG_ID_VIDEO_STREAM_INFORMATION
# Ground stations still send the commands that REQUEST_MESSAGE replaced.
_REQUESTS = {
    mav.MAV_CMD_REQUEST_CAMERA_INFORMATION: mav.MAVLINK_MSG_ID_CAMERA_INFORMATION,
    mav.MAV_CMD_REQUEST_CAMERA_SETTINGS: mav.MAVLINK_MSG_ID_CAMERA_SETTINGS,
    mav.MAV_CMD_REQUEST_STORAGE_INFORMATION: mav.MAVLINK_MSG_ID_STORAGE_INFORMATION,
    mav.MAV_CMD_REQUEST_CAMERA_CAPTURE_STATUS: mav.MAVLINK_MSG_ID_CAMERA_CAPTURE_STATUS,
    mav.MAV_CMD_REQUEST_VIDEO_STREAM_INFORMATION: _STREAM_INFORMATION_ID,
    mav.MAV_CMD_REQUEST_VIDEO_STREAM_STATUS: mav.MAVLINK_MSG_ID_VIDEO_STREAM_STATUS,
}
# The fields that may hold a camera's id. COMMAND_INT calls the fifth x.
_CAMERA_ID_FIELDS = {
    mav.MAV_CMD_CAMERA_TRACK_POINT: ("param4",),
    mav.MAV_CMD_CAMERA_TRACK_RECTANGLE: ("param5", "x"),
    mav.MAV_CMD_CAMERA_STOP_TRACKING: ("param1",),
}


class MavlinkCamera:
    """Speaks on its own thread from now until `close`. What fails there comes out of `publish`.

    Args:
        url: udpout:HOST:PORT, udpin:ADDRESS:PORT or /dev/DEVICE,BAUD.
        system_id: the vehicle's, if it is not that of the first autopilot heard.
        field_of_view_deg: across the picture's width.
        gimbal: keep the target centred.
        stream: a video stream to tell the ground station of.
    """

    def __init__(
        self,
        url: str,
        commands: Commands,
        *,
        system_id: int | None = None,
        component_id: int = 100,
        field_of_view_deg: float | None = None,
        gimbal: bool = False,
        stream: "VideoStream | None" = None,
    ) -> None:
        if system_id is not None and not 1 <= system_id <= 255:
            raise InputError(f"{system_id} is not a MAVLink system: give 1 to 255")
        if not mav.MAV_COMP_ID_CAMERA <= component_id <= mav.MAV_COMP_ID_CAMERA6:
            raise InputError(f"{component_id} is not a camera's component: give 100 to 105")
        if field_of_view_deg is not None and not 0 < field_of_view_deg < 180:
            raise InputError(
                f"the field of view is {field_of_view_deg:g}: give degrees, between 0 and 180"
            )
        if gimbal and not field_of_view_deg:
            raise InputError("a gimbal needs the field of view: give --fov, in degrees across")
        port = open_port(url)
        self._component = component = Component(port, system_id, component_id)
        self._description = Description(port, stream, field_of_view_deg)
        self._picks, self._status = Picks(component, commands), StatusStream(stream is not None)
        self._gimbal = (
            Gimbal(component, field_of_view_deg) if gimbal and field_of_view_deg else None
        )
        self._sight, self._closing = Sight(), threading.Event()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._serve, name="mavlink")
        self._thread.start()

    def publish(self, moment: Moment) -> None:
        if self._failure:
            raise self._failure
        self._sight = Sight.of(moment, time.monotonic())

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _serve(self) -> None:
        beat_s = -math.inf
        try:
            # Watching the main thread stops the gimbal even if nobody calls `close`.
            while not self._closing.is_set() and threading.main_thread().is_alive():
                messages = self._component.receive(_POLL_S)
                now_s = time.monotonic()
                sight = self._sight.as_of(now_s)
                # A ground station asks for the picture's size once, so wait until it is known.
                if all(sight.size) and now_s - beat_s >= _HEARTBEAT_INTERVAL_S:
                    self._component.beat()
                    beat_s = now_s
                for message in messages:
                    if message.get_type() in ("COMMAND_LONG", "COMMAND_INT"):
                        self._obey(message, sight, now_s)
                    elif self._gimbal:
                        self._gimbal.hear(message)
                self._picks.acknowledge_finished(now_s)
                self._report(sight, now_s)
                if self._gimbal:
                    self._gimbal.steer(sight, now_s)
        except Exception as error:
            self._failure = error
        finally:
            if self._gimbal:
                self._gimbal.close()
            self._report(Sight(), time.monotonic())
            self._component.port.close()

    def _report(self, sight: Sight, now_s: float) -> None:
        if status := self._status.due(sight, now_s):
            self._component.out.send(status)

    def _obey(self, command: Message, sight: Sight, now_s: float) -> None:
        match command.command:
            case _ if self._is_for_another_camera(command):
                self._refuse(command, mav.MAV_RESULT_DENIED)
            case mav.MAV_CMD_CAMERA_TRACK_POINT | mav.MAV_CMD_CAMERA_TRACK_RECTANGLE:
                self._picks.track(command, now_s)
            case mav.MAV_CMD_CAMERA_STOP_TRACKING:
                self._picks.stop(command)
            case mav.MAV_CMD_SET_MESSAGE_INTERVAL if command.param1 == _STATUS_ID:
                self._status.set_interval(command.param2)
                self._component.acknowledge(command, mav.MAV_RESULT_ACCEPTED)
            case mav.MAV_CMD_REQUEST_MESSAGE:
                self._answer(command, command.param1, sight)
            case request if request in _REQUESTS:
                self._answer(command, _REQUESTS[request], sight)
            case _:
                self._refuse(command, mav.MAV_RESULT_UNSUPPORTED)

    def _is_for_another_camera(self, command: Message) -> bool:
        """0 is every camera, and so are the NaN and INT32_MAX that fill unused fields."""
        ids = (getattr(command, field, 0) for field in _CAMERA_ID_FIELDS.get(command.command, ()))
        return any(1 <= id <= 255 and id != self._component.address[1] for id in ids)

    def _answer(self, command: Message, message_id: float, sight: Sight) -> None:
        if message_id == _STATUS_ID:
            answer = self._status.message(sight)
        elif (answer := self._description.message(message_id, sight.size)) is None:
            self._refuse(command, mav.MAV_RESULT_DENIED)
            return
        self._component.acknowledge(command, mav.MAV_RESULT_ACCEPTED)
        self._component.out.send(answer)
        # Unasked, since MAVSDK would only ask 20 s later.
        if message_id == mav.MAVLINK_MSG_ID_CAMERA_INFORMATION and (
            stream := self._description.message(_STREAM_INFORMATION_ID, sight.size)
        ):
            self._component.out.send(stream)

    def _refuse(self, command: Message, result: int) -> None:
        """Not a broadcast: the sender could take our refusal for the autopilot's."""
        if command.target_component:
            self._component.acknowledge(command, result)
