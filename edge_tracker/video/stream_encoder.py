"""Chooses an H.264 encoder, and feeds it pictures."""

from fractions import Fraction
from typing import NamedTuple

from edge_tracker.errors import BackendError
from edge_tracker.runtime.frame import Frame
from edge_tracker.video.gst import GLib, Gst, GstObject, GstVideo
from edge_tracker.video.gst_frames import FrameMapper
from edge_tracker.video.pictures import Picture, to_i420

# Hardware comes first. Each takes I420 and holds no frame back. A new viewer waits for a key frame.
ENCODERS = {
    "nvv4l2h264enc": (
        "nvvidconv ! video/x-raw(memory:NVMM),format=NV12 ! nvv4l2h264enc bitrate={bits} "
        "idrinterval={key_frames} iframeinterval={key_frames} insert-sps-pps=true"
    ),
    "nvh264enc": (
        "videoconvert ! nvh264enc bitrate={kilobits} gop-size={key_frames} zerolatency=true"
    ),
    "vah264enc": "videoconvert ! vah264enc bitrate={kilobits} key-int-max={key_frames} b-frames=0",
    "v4l2h264enc": (
        'v4l2h264enc extra-controls="controls,video_bitrate={bits},h264_i_frame_period='
        '{key_frames},repeat_sequence_header=1" ! video/x-h264,level=(string)4'
    ),
    "x264enc": (
        "x264enc bitrate={kilobits} key-int-max={key_frames} tune=zerolatency "
        "speed-preset=ultrafast threads=1"
    ),
    "openh264enc": "openh264enc bitrate={bits} gop-size={key_frames} complexity=low",
}
_KEY_FRAME_INTERVAL = 30
_TRIAL_LIMIT_S = 10
_SOURCE_NAME = "pictures"


class Encoder(NamedTuple):
    name: str
    launch_line: str  # from the appsrc that `Feed` fills, to RTP packets


def choose_encoder(kilobits_per_second: int) -> Encoder:
    """The first that works. Being installed is not enough: an Orin Nano has only the plugin."""
    for name, template in ENCODERS.items():
        encoding = template.format(
            kilobits=kilobits_per_second,
            bits=kilobits_per_second * 1000,
            key_frames=_KEY_FRAME_INTERVAL,
        )
        # An RTSP server looks for the name pay0.
        line = f"{encoding} ! h264parse ! rtph264pay name=pay0 pt=96 config-interval=-1"
        if Gst.ElementFactory.find(name) and _works(line):
            source = f"appsrc name={_SOURCE_NAME} is-live=true do-timestamp=true format=time"
            return Encoder(name, f"{source} ! {line}")
    raise BackendError(
        "GStreamer has no working H.264 encoder",
        "install gstreamer1.0-plugins-ugly, -bad and -good",
    )


def _works(line: str) -> bool:
    source = "videotestsrc num-buffers=2 ! video/x-raw,format=I420,width=320,height=240"
    try:
        trial = Gst.parse_launch_full(
            f"{source} ! {line} ! fakesink", None, Gst.ParseFlags.FATAL_ERRORS
        )
    except GLib.Error:
        return False
    try:
        if trial.set_state(Gst.State.PLAYING) == Gst.StateChangeReturn.FAILURE:
            return False
        ending = trial.get_bus().timed_pop_filtered(
            _TRIAL_LIMIT_S * Gst.SECOND, Gst.MessageType.EOS | Gst.MessageType.ERROR
        )
        return bool(ending and ending.type == Gst.MessageType.EOS)
    finally:
        trial.set_state(Gst.State.NULL)


class Feed:
    """Hands an encoder BGR pictures, at one even `size` whatever theirs is."""

    def __init__(self, size: tuple[int, int], frames_per_second: Fraction) -> None:
        self._size = size
        self._caps = Gst.Caps.from_string(
            f"video/x-raw,format=I420,width={size[0]},height={size[1]},colorimetry=bt601,"
            f"framerate={frames_per_second.numerator}/{frames_per_second.denominator},"
            "pixel-aspect-ratio=1/1,interlace-mode=progressive"
        )
        self._bytes = GstVideo.VideoInfo.new_from_caps(self._caps).size
        self._mapper = FrameMapper(self._caps)

    def push(self, pipeline: GstObject, picture: Picture) -> None:
        """A busy encoder misses the picture, so that no delay builds up."""
        source = pipeline.get_by_name(_SOURCE_NAME)
        if source.get_property("current-level-bytes"):
            return
        converted = Frame(to_i420(picture, self._size), "I420")
        buffer = Gst.Buffer.new_allocate(None, self._bytes, None)
        with self._mapper.mapped(buffer, writable=True) as frame:
            for plane, values in zip(frame.planes, converted.planes, strict=True):
                plane[..., 0] = values
        source.set_property("caps", self._caps)
        source.emit("push-buffer", buffer)
