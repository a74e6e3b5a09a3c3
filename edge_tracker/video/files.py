"""Video files and image folders."""

import logging
import os
import re
from collections.abc import Container, Generator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge_tracker.errors import InputError
from edge_tracker.runtime.frame import Frame
from edge_tracker.video.cut_files import is_cut
from edge_tracker.video.source import USUAL_FRAMES_PER_SECOND, Captured

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}

_log = logging.getLogger(__name__)


def silence_opencv() -> None:
    """For programs that report failures themselves. Call it before any video is opened."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    logger: Any = getattr(cv2.utils, "logging", cv2)  # OpenCV 4 has it at the top level
    logger.setLogLevel(0)


def list_files(folder: Path, suffixes: Container[str]) -> list[Path]:
    """Without hidden ones, such as those that a Mac leaves beside each file on a card."""
    return [p for p in folder.iterdir() if p.suffix.lower() in suffixes and p.name[0] != "."]


def list_images(folder: Path) -> list[Path]:
    """In counting order, so that 2.jpg comes before 10.jpg."""

    def counting_order(path: Path) -> list[int | str]:
        parts = re.split("([0-9]+)", path.name.lower())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    return sorted(list_files(folder, IMAGE_SUFFIXES), key=counting_order)


def read_image(path: Path) -> Frame:
    as_stored = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
    try:
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), as_stored)
    except cv2.error:  # it is empty, or too large
        pixels = None
    if pixels is None:
        raise InputError(
            f"{path} is not a readable image: replace it, or take it out of the folder"
        )
    if pixels.dtype == np.uint16:
        return Frame(pixels)  # the tracker sets a steady gain
    if pixels.dtype != np.uint8:
        # Deep images may use a narrow band of their range, which dividing would flatten.
        pixels = cv2.normalize(pixels, pixels, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return Frame(pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))


class ImageFolder:
    is_live = False

    def __init__(self, images: Sequence[Path], frames_per_second: float | None = None) -> None:
        self.images = images
        self.frames_per_second = frames_per_second or USUAL_FRAMES_PER_SECOND
        self.frame_count = len(images)

    def frames(self) -> Generator[Captured, None, None]:
        for number, path in enumerate(self.images):
            yield Captured(read_image(path), number, number / self.frames_per_second)


class VideoFile:
    """`frames_per_second` replaces the file's own timing.

    Frames are BGR, unless `as_decoded` spares converting what the tracker will never look at.
    Deep grey ones are always GRAY16.
    """

    is_live = False

    def __init__(
        self, path: Path, frames_per_second: float | None = None, as_decoded: bool = False
    ) -> None:
        from edge_tracker.video.decoding import open_video

        self.path, self._as_decoded = path, as_decoded
        self._retimed = frames_per_second is not None
        with open_video(path) as file:
            stream, duration_s = file.streams.video[0], (file.duration or 0) / 1e6
            stated_rate = float(stream.average_rate or USUAL_FRAMES_PER_SECOND)
            self.frame_count = stream.frames or round(duration_s * stated_rate) or None
        self.frames_per_second = frames_per_second or stated_rate
        if is_cut(path):
            raise InputError(
                f"{path} is cut short: copy it again, "
                "or save what is left with `ffmpeg -i FILE -c copy NEW.mkv`"
            )

    def frames(self) -> Generator[Captured, None, None]:
        from edge_tracker.video import decoding

        interval_s = 1 / self.frames_per_second
        number, time_s = 0, -interval_s
        with decoding.open_video(self.path) as file:
            for decoded in decoding.decoded_frames(file):
                stamped_s = decoded.time or 0.0  # raw streams carry no timestamps
                if number == 0:
                    origin_s = stamped_s
                stamped = not self._retimed and stamped_s - origin_s > time_s
                time_s = stamped_s - origin_s if stamped else time_s + interval_s
                yield Captured(decoding.as_frame(decoded, not self._as_decoded), number, time_s)
                number += 1
        if number == 0:
            raise decoding.unreadable(self.path)
        # Some containers only estimate their length, so this cannot be an error.
        if max(number, time_s / interval_s) < 0.95 * (self.frame_count or 0) - 2:
            _log.warning(
                "%s ended after %d of its %d frames: it may be cut short",
                self.path,
                number,
                self.frame_count,
            )
