"""The GStreamer pipeline for each kind of source.

Paths and URLs are set as properties after parsing, so no character in them is ever syntax.
With `on_gpu`, which needs a tracker on the GPU, frames stay there if the machine allows it.
"""

import os
import re
from urllib.parse import unquote, urlsplit

from edge_tracker.errors import InputError
from edge_tracker.video.gst import GLib, Gst, GstObject
from edge_tracker.video.gst_decoding import ENDING, leave_packets_to_us, prepare_ending
from edge_tracker.video.source import Mode, without_passwords
from edge_tracker.video.v4l2 import choose_mode

_JITTER_MS = 100  # rtspsrc's own default holds frames for two seconds
_RTP_ENCODINGS = {"H264": "H264", "H265": "H265", "MJPEG": "JPEG"}
_CSI_SIZE = (1280, 720)
# Passwords are pasted with their @, / or #, which a URL's parser would take for the host's end.
_LOGIN = re.compile(r"(\w+://)([^/:\[]*):(?![0-9]+[/?])(.*?)@([^@/]*(?:/.*)?)")


def _parse(line: str) -> GstObject:
    try:
        return Gst.parse_launch_full(line, None, Gst.ParseFlags.FATAL_ERRORS)
    except GLib.Error as error:
        raise InputError(
            f"cannot build the pipeline ({without_passwords(error.message)}): "
            "check that its elements are installed, and that it ends in video, not in a sink"
        ) from None


def from_launch_line(line: str, on_gpu: bool = False) -> GstObject:
    """The line gives raw or encoded video. A final appsink, as OpenCV wants, is dropped."""
    line = re.sub(r"!\s*appsink\b[^!]*$", "", line)
    pipeline = _parse(f"{line} ! {ENDING}")
    prepare_ending(pipeline, on_gpu)
    return pipeline


def _with_source(line: str, on_gpu: bool, **properties: object) -> GstObject:
    pipeline = from_launch_line(line, on_gpu)
    for name, value in properties.items():
        pipeline.get_by_name("source").set_property(name, value)
    return pipeline


def _stream(line: str, on_gpu: bool, **properties: object) -> GstObject:
    pipeline = _with_source(line, on_gpu, **properties)
    leave_packets_to_us(pipeline)
    return pipeline


def camera_caps(device: str, mode: Mode) -> GstObject:
    """Asks a V4L2 camera for its modes, and chooses one."""
    if not os.access(device, os.R_OK | os.W_OK):
        raise InputError(f"no permission to open {device}: add this user to the video group")
    camera = _parse("v4l2src")
    camera.set_property("device", device)
    try:
        if camera.set_state(Gst.State.READY) == Gst.StateChangeReturn.FAILURE:
            raise InputError(f"{device} is not a camera: find yours with `v4l2-ctl --list-devices`")
        offered = camera.get_static_pad("src").query_caps(None)
    finally:
        camera.set_state(Gst.State.NULL)
    return choose_mode(offered, mode, device)


def v4l2(device: str, mode: Mode, on_gpu: bool = False) -> GstObject:
    pipeline = _with_source("v4l2src name=source ! capsfilter name=mode", on_gpu, device=device)
    pipeline.get_by_name("mode").set_property("caps", camera_caps(device, mode))
    return pipeline


def csi_launch_line(sensor: int, mode: Mode) -> str:
    width, height = mode.size or _CSI_SIZE
    rate = mode.rate_to_ask_for
    return (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width={width},"
        f"height={height},framerate={rate.numerator}/{rate.denominator}"
    )


def csi(url: str, mode: Mode, on_gpu: bool = False) -> GstObject:
    if not (sensor := re.fullmatch("(?i)csi://([0-9]{1,3})", url)):
        raise InputError(f"{url} names no sensor: write csi://0 for the first")
    if not Gst.ElementFactory.find("nvarguscamerasrc"):
        raise InputError(
            f"{url} needs a Jetson's nvarguscamerasrc, which is not installed: "
            "on another board, give a pipeline such as 'libcamerasrc ! video/x-raw,format=NV12'"
        )
    return from_launch_line(csi_launch_line(int(sensor[1]), mode), on_gpu)


def rtsp(url: str, on_gpu: bool = False) -> GstObject:
    line = f"rtspsrc name=source latency={_JITTER_MS} ! application/x-rtp,media=video"
    if not (login := _LOGIN.fullmatch(url)):
        return _stream(line, on_gpu, location=url)
    scheme, user, password, place = login.groups()
    credentials = {"user-id": unquote(user), "user-pw": unquote(password)}
    return _stream(line, on_gpu, location=scheme + place, **credentials)


def rtp(url: str, mode: Mode, on_gpu: bool = False) -> GstObject:
    try:
        parts = urlsplit(url)
        address, port = parts.hostname or "0.0.0.0", parts.port
    except ValueError:
        port = None
    if not port:
        raise InputError(
            f"{url} names no port to listen on: write rtp://@:5600, or rtp://ADDRESS:5600"
        )
    if (encoding := _RTP_ENCODINGS.get(mode.format or "H264")) is None:
        raise InputError(
            f"RTP cannot be read as {mode.format}: use --format {', '.join(_RTP_ENCODINGS)}"
        )
    caps = f"application/x-rtp,media=video,clock-rate=90000,encoding-name={encoding}"
    # A key frame arrives as a burst, which overflows the default socket buffer.
    line = f"udpsrc name=source buffer-size=2097152 ! {caps} ! rtpjitterbuffer latency={_JITTER_MS}"
    return _stream(line, on_gpu, address=address, port=port)


def file(path: str, on_gpu: bool = False) -> GstObject:
    return _with_source("filesrc name=source", on_gpu, location=path)
