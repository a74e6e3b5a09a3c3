"""Decodes a video file with PyAV, which unlike OpenCV can leave a frame in its own format."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from edge_tracker.errors import InputError
from edge_tracker.runtime.frame import Frame, value_type

_FORMATS = {"yuv420p": "I420", "yuvj420p": "I420", "gray16le": "GRAY16"}
# By FFmpeg's numbers for the matrix and for whether the range is full.
_COLORIMETRIES = {(1, False): "bt709"} | {
    (matrix, is_full): "jpeg" if is_full else "bt601"
    for matrix in (2, 5, 6)
    for is_full in (False, True)
}
_FULL_RANGE = 2

_log = logging.getLogger(__name__)


def unreadable(path: Path) -> InputError:
    return InputError(
        f"cannot read {path} as a video: check that it is whole and that a player opens it"
    )


def open_video(path: Path) -> InputContainer:
    try:
        # An absolute path keeps FFmpeg from taking a name with a colon for a protocol.
        file = av.open(str(path.absolute()), metadata_errors="replace")
    except av.FFmpegError:
        raise unreadable(path) from None
    # FFmpeg would play a text file, as pictures of its characters.
    if file.format.name == "tty" or not (
        file.streams.video and file.streams.video[0].codec_context
    ):
        file.close()
        raise unreadable(path)
    return file


def decoded_frames(file: InputContainer) -> Iterator[av.VideoFrame]:
    """Goes past damage, as a player does."""
    stream = file.streams.video[0]
    stream.thread_type = "AUTO"
    damaged = 0
    with suppress(av.InvalidDataError):
        for packet in file.demux(stream):
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                damaged += 1
    if damaged:
        _log.warning("%s is damaged: %d frames are missing, and not counted", file.name, damaged)


def as_frame(decoded: av.VideoFrame, needs_bgr: bool) -> Frame:
    """Turned as a player shows it."""
    turns = round(decoded.rotation / 90) % 4  # anticlockwise
    format = _FORMATS.get(decoded.format.name)
    colorimetry = _COLORIMETRIES.get((decoded.colorspace, decoded.color_range == _FULL_RANGE))
    if needs_bgr or not (format and colorimetry):
        return Frame(np.ascontiguousarray(np.rot90(decoded.to_ndarray(format="bgr24"), turns)))
    dtype = value_type(format)
    planes = [
        np.ndarray((p.height, p.width), dtype, memoryview(p), 0, (p.line_size, dtype.itemsize))
        for p in decoded.planes
    ]
    frame = Frame(planes, format, colorimetry)
    return frame.turned(turns % 2 == 1, turns in (1, 2), turns in (2, 3)) if turns else frame
