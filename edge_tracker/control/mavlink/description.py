"""The messages by which a ground station learns what this camera is."""

import math
import time
from typing import TYPE_CHECKING

from edge_tracker import __version__
from edge_tracker.control.mavlink.dialect import Message, mav
from edge_tracker.control.mavlink.ports import Port

if TYPE_CHECKING:  # MAVLink alone does not need GStreamer
    from edge_tracker.control.stream import VideoStream

_NAME = b"edge-track"
_STREAM_ID = 1


class Description:
    def __init__(
        self, port: Port, stream: "VideoStream | None", field_of_view_deg: float | None
    ) -> None:
        self._port, self._stream = port, stream
        self._field_of_view_deg = round(field_of_view_deg or 0)
        self._started_s = time.monotonic()

    def message(self, message_id: float, frame_size: tuple[int, int]) -> Message | None:
        """None if this camera has no such message."""
        up_ms = int((time.monotonic() - self._started_s) * 1000) % 2**32
        match message_id:
            case mav.MAVLINK_MSG_ID_CAMERA_INFORMATION:
                return self._information(up_ms, frame_size)
            # QGroundControl keeps asking for these three, whatever the camera says it can do.
            case mav.MAVLINK_MSG_ID_CAMERA_SETTINGS:
                return mav.MAVLink_camera_settings_message(
                    up_ms, mav.CAMERA_MODE_VIDEO, math.nan, math.nan
                )
            case mav.MAVLINK_MSG_ID_STORAGE_INFORMATION:
                return mav.MAVLink_storage_information_message(
                    up_ms, 0, 0, mav.STORAGE_STATUS_NOT_SUPPORTED, 0, 0, 0, 0, 0
                )
            case mav.MAVLINK_MSG_ID_CAMERA_CAPTURE_STATUS:
                return mav.MAVLink_camera_capture_status_message(up_ms, 0, 0, 0, 0, 0)
            case mav.MAVLINK_MSG_ID_VIDEO_STREAM_INFORMATION if self._stream:
                return self._stream_information(self._stream)
            case mav.MAVLINK_MSG_ID_VIDEO_STREAM_STATUS if self._stream:
                return mav.MAVLink_video_stream_status_message(
                    _STREAM_ID, **self._stream_status(self._stream)
                )
        return None

    def _information(self, up_ms: int, frame_size: tuple[int, int]) -> Message:
        flags = (
            mav.CAMERA_CAP_FLAGS_HAS_TRACKING_POINT
            | mav.CAMERA_CAP_FLAGS_HAS_TRACKING_RECTANGLE
            | (mav.CAMERA_CAP_FLAGS_HAS_VIDEO_STREAM if self._stream else 0)
        )
        return mav.MAVLink_camera_information_message(
            time_boot_ms=up_ms,
            vendor_name=_NAME.ljust(32, b"\0"),
            model_name=_NAME.ljust(32, b"\0"),
            firmware_version=int.from_bytes(map(int, __version__.split(".")[:3]), "little"),
            focal_length=math.nan,
            sensor_size_h=math.nan,
            sensor_size_v=math.nan,
            resolution_h=frame_size[0],
            resolution_v=frame_size[1],
            lens_id=0,
            flags=flags,
            cam_definition_version=0,
            cam_definition_uri=b"",
        )

    def _stream_information(self, stream: "VideoStream") -> Message:
        address = stream.address
        if address.is_rtsp:
            kind, uri = mav.VIDEO_STREAM_TYPE_RTSP, address.url(self._port.own_host())
        else:  # the port that the ground station should listen on
            kind, uri = mav.VIDEO_STREAM_TYPE_RTPUDP, str(address.port)
        return mav.MAVLink_video_stream_information_message(
            _STREAM_ID,
            count=1,
            type=kind,
            name=_NAME,
            uri=uri.encode(),
            encoding=mav.VIDEO_STREAM_ENCODING_H264,
            **self._stream_status(stream),
        )

    def _stream_status(self, stream: "VideoStream") -> dict[str, float]:
        return {
            "flags": mav.VIDEO_STREAM_STATUS_FLAGS_RUNNING,
            "framerate": stream.frames_per_second,
            "resolution_h": stream.size[0],
            "resolution_v": stream.size[1],
            "bitrate": stream.kilobits_per_second * 1000,
            "rotation": 0,
            "hfov": self._field_of_view_deg,
        }
