"""Decodes a stream's H.264 or H.265 with PyAV, in place of GStreamer's software decoders.

Those would load a second FFmpeg with all of its filters' libraries, which takes 34 MB.
"""

import ctypes
from contextlib import AbstractContextManager, nullcontext
from typing import cast

import av

from edge_tracker.runtime.frame import Frame
from edge_tracker.video.decoding import as_frame
from edge_tracker.video.gst import Gst, GstObject
from edge_tracker.video.gst_memory import mapping

_CODECS = {"video/x-h264": "h264", "video/x-h265": "hevc"}
_BT709, _UNSTATED = 1, 2  # FFmpeg's numbers for colour matrices
_MOST_SD_ROWS = 576


class PacketDecoder:
    """For buffers that each hold one picture's byte stream. They must all be given, in order."""

    def __init__(self, caps: GstObject) -> None:
        name = _CODECS[caps.get_structure(0).get_name()]
        self._codec = cast(av.VideoCodecContext, av.CodecContext.create(name, "r"))
        self._codec.thread_type = "SLICE"  # a thread for each frame would delay them all

    def decode(self, buffer: GstObject) -> list[av.VideoFrame]:
        """Their `pts` is in nanoseconds, as the buffer's is."""
        with mapping(buffer, int(Gst.MapFlags.READ)) as info:
            packet = av.Packet(ctypes.string_at(info.data, info.size))
        packet.pts = None if buffer.pts == Gst.CLOCK_TIME_NONE else buffer.pts
        try:
            return self._codec.decode(packet)
        except av.FFmpegError:  # a radio link loses packets, and a key frame will mend it
            return []


class DecodedMapper:
    """A `FrameMapper` for what a `PacketDecoder` makes of buffers with these caps."""

    def __init__(self, caps: GstObject) -> None:
        _, frames, seconds = caps.get_structure(0).get_fraction("framerate")
        self.caps, self.frames_per_second = caps, frames / seconds if frames else None

    def mapped(self, decoded: av.VideoFrame) -> AbstractContextManager[Frame]:
        # As GStreamer and players do, with a stream that does not say.
        if decoded.colorspace == _UNSTATED and decoded.height > _MOST_SD_ROWS:
            decoded.colorspace = _BT709
        return nullcontext(as_frame(decoded, needs_bgr=False))
