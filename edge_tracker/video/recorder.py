"""Writes an annotated video, encoding on its own thread.

PyAV writes it, since OpenCV's writer can neither flush nor report a full disk.
"""

import logging
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from edge_tracker.errors import InputError
from edge_tracker.result import Result
from edge_tracker.runtime.frame import Frame
from edge_tracker.video.handover import queue_depth
from edge_tracker.video.overlay import draw_results
from edge_tracker.video.pictures import to_bgr, to_i420
from edge_tracker.video.writers import writing_to

_LARGEST_SIDE_PX = 8192
_H264 = {"preset": "ultrafast", "tune": "zerolatency", "crf": "21"}
_BT601 = 6  # FFmpeg's number for the matrix that OpenCV converts with

_log = logging.getLogger(__name__)


class _Container(NamedTuple):
    name: str
    options: dict[str, str]
    tick_s: Fraction | None  # None counts time in frames


# Each reaches the disk twice a second in pieces that play alone, so a kill loses only the last.
# An MP4's fragments become an ordinary MP4 as it closes.
_FRAGMENTS = {"movflags": "hybrid_fragmented", "frag_duration": "500000"}
_CONTAINERS = {
    ".mp4": _Container("mp4", _FRAGMENTS, Fraction(1, 90_000)),
    ".mov": _Container("mov", _FRAGMENTS, Fraction(1, 90_000)),
    ".mkv": _Container("matroska", {"cluster_time_limit": "500"}, Fraction(1, 1000)),
    ".avi": _Container("avi", {}, None),
}


def container_for(path: Path) -> _Container:
    if path.suffix.lower() not in _CONTAINERS:
        raise InputError(f"cannot record to {path}: end its name in {', '.join(_CONTAINERS)}")
    return _CONTAINERS[path.suffix.lower()]


class Recorder:
    """The video has the first frame's size, and each picture keeps its time.

    When the encoder falls behind, a `live` recorder leaves frames out. Any other waits.
    """

    def __init__(self, path: Path, first: Frame, frames_per_second: float, live: bool) -> None:
        self._path, self._live = path, live
        self._size = first.width, first.height
        if max(self._size) > _LARGEST_SIDE_PX:
            raise InputError(f"cannot record frames over {_LARGEST_SIDE_PX} px: scale them down")
        self._left_out, self._last_tick = 0, -1
        self._waiting: deque[Future[None]] = deque()
        self._open(Fraction(frames_per_second).limit_denominator(1001))
        self._encoder = ThreadPoolExecutor(1, "recorder")

    def _open(self, rate: Fraction) -> None:
        import av

        container = container_for(self._path)
        self._tick_s = container.tick_s or 1 / rate
        # An absolute path keeps FFmpeg from taking a name with a colon for a protocol.
        self._file = av.open(
            str(self._path.absolute()),
            "w",
            container.name,
            container_options=container.options | {"flush_packets": "1"},
        )
        self._stream = self._file.add_stream("h264", rate, _H264)
        encoder = self._stream.codec_context
        # H.264's colour planes need even sides.
        encoder.width, encoder.height = (side + side % 2 for side in self._size)
        self._stream.time_base = encoder.time_base = self._tick_s
        encoder.colorspace = _BT601
        encoder.gop_size = max(1, round(2 * rate))
        # More threads would compete with the tracker for a live source's cores.
        encoder.thread_count = 1 if self._live else 0
        with writing_to(self._path):
            self._file.start_encoding()

    def write(self, frame: Frame, time_s: float, results: Mapping[int, Result]) -> None:
        """`frame` is on the host, and must stay as it is."""
        while self._waiting and self._waiting[0].done():
            self._waiting.popleft().result()
        if len(self._waiting) > queue_depth(frame):
            if self._live:
                self._left_out += 1
                return
            self._waiting.popleft().result()
        self._waiting.append(self._encoder.submit(self._encode, frame, time_s, results))

    def _encode(self, frame: Frame, time_s: float, results: Mapping[int, Result]) -> None:
        import av

        picture = to_bgr(frame)
        draw_results(picture, results)
        encodable = av.VideoFrame.from_ndarray(to_i420(picture, self._size), "yuv420p")
        encodable.pts = self._last_tick = max(round(time_s / self._tick_s), self._last_tick + 1)
        with writing_to(self._path):
            self._file.mux(self._stream.encode(encodable))

    def close(self) -> None:
        self._encoder.shutdown()
        with writing_to(self._path), self._file:
            for encoding in self._waiting:
                encoding.result()
            self._file.mux(self._stream.encode(None))
        if self._left_out:
            _log.warning("%s lacks %d frames: the encoder was behind", self._path, self._left_out)
