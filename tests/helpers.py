import json
import subprocess
import sys

import cv2
import numpy as np

from edge_tracker import Frame
from edge_tracker.evaluation.metrics import overlaps

COMMAND = [sys.executable, "-m", "edge_tracker"]
FORMATS = ["BGR", "RGB", "BGRA", "RGBA", "GRAY8", "NV12", "I420", "Y42B", "YUY2", "UYVY"]


def iou(one, other):
    return overlaps(np.array([one], float), np.array([other], float))[0]


def follow(tracker, scene, convert=lambda picture: picture):
    """The results for a list of (picture, box), the first frame included."""
    (first, box), *later = scene
    return [tracker.init(convert(first), box)] + [tracker.update(convert(p)) for p, _ in later]


def worst_iou(boxes, scene):
    return min(iou(box, truth) for box, (_, truth) in zip(boxes, scene, strict=True))


def write_video(path, pictures, rate=30):
    writer = cv2.VideoWriter(
        str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, pictures[0].shape[1::-1]
    )
    for picture in pictures:
        writer.write(picture)
    writer.release()
    return path


def tag_a_quarter_turn(mp4):
    """Clockwise, in the matrix of the last track's header, as a phone does."""
    data = bytearray(mp4.read_bytes())
    matrix = data.rindex(b"tkhd") + 44
    data[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    mp4.write_bytes(data)


def read_video(path):
    capture, pictures = cv2.VideoCapture(str(path)), []
    while (picture := capture.read()[1]) is not None:
        pictures.append(picture)
    return pictures


def edge_track(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options
    )


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def box_option(box):
    return ",".join(map(str, box))


def planes_of(bgr, format):
    """Converted by OpenCV, and laid out as it does: one array, but for Y42B."""
    height, width = bgr.shape[:2]
    if format == "BGR":
        return [bgr]
    if format == "NV12":
        i420 = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
        return [np.vstack([i420[:height], i420[height:].reshape(2, -1).T.reshape(-1, width)])]
    if format == "Y42B":
        packed = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_YUY2)
        return [packed[..., 0].copy(), packed[:, ::2, 1].copy(), packed[:, 1::2, 1].copy()]
    name = {"GRAY8": "GRAY"}.get(
        format, f"YUV_{format}" if format in ("I420", "YUY2", "UYVY") else format
    )
    return [cv2.cvtColor(bgr, getattr(cv2, f"COLOR_BGR2{name}"))]


def with_padded_rows(plane):
    wider = np.full((len(plane), plane.shape[1] + 14, *plane.shape[2:]), 255, np.uint8)
    wider[:, : plane.shape[1]] = plane
    return wider[:, : plane.shape[1]]


def frame_in(format, bgr, padded=False):
    frame = Frame(planes_of(bgr, format), format)
    return Frame(list(map(with_padded_rows, frame.planes)), format) if padded else frame


def smooth_picture(width=320, height=240, seed=0):
    knots = np.random.default_rng(seed).integers(30, 226, (8, 10, 3), np.uint8)
    return cv2.resize(knots, (width, height))
