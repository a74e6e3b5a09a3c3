"""Writes an annotated video, encoding on its own thread."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.errors import InputError
from edge_tracker.geometry import Box
from edge_tracker.result import Result
from edge_tracker.runtime.cpu_crop import sample_bgr
from edge_tracker.runtime.frame import Frame
from edge_tracker.video.overlay import draw_results

# What every OpenCV wheel can encode.
_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
_MOST_WAITING_FRAMES = 4


def video_codec(path: Path) -> int:
    if path.suffix.lower() not in _CODECS:
        raise InputError(f"cannot record to {path}: end its name in {', '.join(_CODECS)}")
    return cv2.VideoWriter.fourcc(*_CODECS[path.suffix.lower()])


class Recorder:
    """The video has the first frame's size, and one picture for each of the source's frames."""

    def __init__(self, path: Path, first: Frame, frames_per_second: float) -> None:
        self._path = path
        self._size = first.width, first.height
        self._writer = cv2.VideoWriter(
            str(path.absolute()), cv2.CAP_FFMPEG, video_codec(path), frames_per_second, self._size
        )
        if not self._writer.isOpened():
            raise InputError(
                f"cannot record {first.width}x{first.height} video to {path}: check the free space"
            )
        self._encoder = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()

    def write(self, frame: Frame, result: Result, dropped_before: int = 0) -> None:
        """Dropped frames are filled with this one, so that the video keeps real time."""
        picture = sample_bgr(
            frame, Box(0, 0, frame.width, frame.height), (frame.width, frame.height)
        )
        self._waiting.append(
            self._encoder.submit(self._encode, picture, result, 1 + dropped_before)
        )
        if len(self._waiting) > _MOST_WAITING_FRAMES:
            self._waiting.popleft().result()

    def _encode(self, picture: NDArray[np.uint8], result: Result, copies: int) -> None:
        draw_results(picture, {1: result})
        fitted = picture if picture.shape[1::-1] == self._size else cv2.resize(picture, self._size)
        for _ in range(copies):
            self._writer.write(fitted)

    def close(self) -> None:
        self._encoder.shutdown()
        self._writer.release()
        for encoding in self._waiting:
            encoding.result()
        # OpenCV does not report failed writes, so see whether the file opens.
        if (
            self._waiting
            and not cv2.VideoCapture(str(self._path.absolute()), cv2.CAP_FFMPEG).isOpened()
        ):
            raise InputError(
                f"{self._path} was not written whole: check the free space on its disk"
            )
