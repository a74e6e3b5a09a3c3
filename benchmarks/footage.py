"""The demo scene at any size and in each form that a benchmark needs."""

import itertools
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np

from edge_tracker import Box, Frame
from edge_tracker.video import demo_scene
from edge_tracker.video.pictures import Picture

RATE = demo_scene.FRAMES_PER_SECOND
_OPENING_FRAMES = 30


@cache
def _opening() -> list[tuple[Picture, Box | None]]:
    return list(itertools.islice(demo_scene.aerial_scene(), _OPENING_FRAMES))


def pictures(size: tuple[int, int]) -> list[Picture]:
    """The scene's opening, in which the car is in plain view."""
    return [np.asarray(cv2.resize(picture, size)) for picture, _ in _opening()]


def water(size: tuple[int, int]) -> Picture:
    """A picture with nothing to track."""
    waves = np.random.default_rng(0).normal((140, 90, 40), 3, (90, 160, 3)).astype(np.uint8)
    return np.asarray(cv2.resize(waves, size))


def there_and_back(frame_count: int, picture_count: int = _OPENING_FRAMES) -> list[int]:
    """Indices into the pictures, with no jump however many there are."""
    last = picture_count - 1
    return [last - abs(number % (2 * last) - last) for number in range(frame_count)]


def boxes(size: tuple[int, int], count: int = 1) -> list[Box]:
    """The car, and then patches of ground."""
    car = _opening()[0][1]
    assert car
    patches = (Box(x, y, 48, 48) for y in (90, 170, 400) for x in range(320, 820, 100))
    scale = size[0] / demo_scene.SIZE[0]
    return [Box(*(scale * value for value in box)) for box in [car, *patches][:count]]


def nv12(picture: Picture) -> Frame:
    luma, chroma = np.split(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420), [len(picture)])
    return Frame([luma, cv2.merge(list(chroma.reshape(2, len(picture) // 2, -1)))], "NV12")


def h264(path: Path, shown: Sequence[Picture], laps: int = 1) -> Path:
    """The pictures are encoded once, however many times the video repeats them."""
    with av.open(str(path), "w") as file:
        stream = file.add_stream("h264", RATE, {"preset": "superfast", "bf": "0"})
        stream.codec_context.height, stream.codec_context.width = shown[0].shape[:2]
        frames = (av.VideoFrame.from_ndarray(picture, "bgr24") for picture in shown)
        packets = [p for frame in itertools.chain(frames, [None]) for p in stream.encode(frame)]
        for number, packet in enumerate(packets * laps):
            repeat = av.Packet(bytes(packet))
            repeat.stream, repeat.is_keyframe = stream, packet.is_keyframe
            repeat.time_base, repeat.pts, repeat.dts = Fraction(1, RATE), number, number
            file.mux(repeat)
    return path


def raw_camera(folder: Path, distinct: Sequence[Picture], order: Iterable[int]) -> str:
    """A launch line that gives NV12 frames with no decoding, as a camera does."""
    folder.mkdir()
    for index, picture in enumerate(distinct):
        (folder / f"picture{index}").write_bytes(b"".join(map(bytes, nv12(picture).planes)))
    for number, index in enumerate(order):
        (folder / str(number)).symlink_to(f"picture{index}")
    height, width = distinct[0].shape[:2]
    return (
        f'multifilesrc location="{folder}/%d" ! '
        f"rawvideoparse format=nv12 width={width} height={height} framerate={RATE}/1"
    )
