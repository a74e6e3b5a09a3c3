"""Decodes a video file with PyAV, which unlike OpenCV can leave a frame in its own format."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from edge_tracker.errors import InputError
from edge_tracker.runtime.frame import Frame

_FORMATS = {"yuv420p": "I420", "yuvj420p": "I420"}
# In limited and in full range, by FFmpeg's number for the matrix.
_COLORIMETRIES = {1: ("bt709", "bt709-full")} | dict.fromkeys((2, 5, 6), ("bt601", "jpeg"))
_FULL_RANGE = 2
# Before 19, which dropped the option, PyAV refuses a file whose tags are not UTF-8.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)

_log = logging.getLogger(__name__)


def unreadable(path: Path) -> InputError:
    return InputError(
        f"cannot read {path} as a video: check that it is whole and that a player opens it"
    )


def open_video(path: Path) -> InputContainer:
    try:
        # An absolute path keeps FFmpeg from taking a name with a colon for a protocol.
        file: InputContainer = av.open(str(path.absolute()), **_ANY_METADATA)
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
    stream.codec_context.thread_type = "AUTO"
    damaged = 0
    with suppress(av.InvalidDataError):
        for packet in file.demux(stream):
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                damaged += 1
    if damaged:
        _log.warning("%s is damaged: %d frames are missing, and not counted", file.name, damaged)


def _turn(decoded: av.VideoFrame) -> tuple[bool, bool, bool]:
    """For `Frame.turned`, from the matrix that takes (x, y) to (ax + cy, bx + dy) on a screen."""
    if (matrix := decoded.side_data.get("DISPLAYMATRIX")) is None:
        return False, False, False
    a, b, _, c, d = np.frombuffer(memoryview(matrix), np.int32, 5).tolist()
    return (True, b < 0, c < 0) if abs(b) > abs(a) else (False, d < 0, a < 0)


def as_frame(decoded: av.VideoFrame, needs_bgr: bool) -> Frame:
    """Turned and mirrored as a player shows it. Deep grey keeps its depth, even if `needs_bgr`."""
    format = _FORMATS.get(decoded.format.name)
    if format and decoded.colorspace in _COLORIMETRIES and not needs_bgr:
        colorimetry = _COLORIMETRIES[decoded.colorspace][decoded.color_range == _FULL_RANGE]
        planes = [
            np.ndarray((p.height, p.width), np.uint8, memoryview(p), 0, (p.line_size, 1))
            for p in decoded.planes
        ]
        frame = Frame(planes, format, colorimetry).turned(*_turn(decoded))
    else:
        is_deep_grey = re.fullmatch(r"gray\d+[bl]e", decoded.format.name)
        converted = Frame(decoded.to_ndarray(format="gray16le" if is_deep_grey else "bgr24"))
        frame = Frame(np.ascontiguousarray(converted.turned(*_turn(decoded)).planes[0]))
    frame.is_lasting = True  # FFmpeg reuses a buffer only once nothing refers to it
    return frame
