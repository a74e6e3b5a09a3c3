"""Labelled videos and photos, decoded once and then read through the page cache."""

import csv
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.errors import InputError
from edge_tracker.video.files import list_images

Image = NDArray[Any]  # of uint8, which OpenCV's own annotations do not promise
Array = NDArray[Any]


@dataclass(frozen=True)
class Track:
    """One object in a video: an x, y, w, h row for every frame, NaN where it is absent."""

    frames: Image
    boxes: Array
    frames_per_second: float
    weight: float


@dataclass(frozen=True)
class Photo:
    """One object in a photo."""

    image: Image
    box: Array
    label: str
    weight: float


class Library:
    """Everything that training draws from."""

    def __init__(self, footage: Sequence[Path], stills: Path, cache: Path) -> None:
        cache.mkdir(parents=True, exist_ok=True)
        self.tracks = [
            track
            for folder in footage
            for video in sorted(folder.glob("*/video.mp4"))
            for track in _read_tracks(video, cache)
        ]
        self.photos = _read_photos(stills)
        self.cutouts = [
            _read(path, cv2.IMREAD_UNCHANGED) for path in list_images(stills / "cutouts")
        ]
        self._photos_by_label = defaultdict(list)
        for photo in self.photos:
            self._photos_by_label[photo.label].append(photo)
        self._track_odds = np.cumsum([track.weight for track in self.tracks])
        self._photo_odds = np.cumsum([photo.weight for photo in self.photos])

    def draw_track(self, rng: np.random.Generator) -> Track:
        return self.tracks[self._track_odds.searchsorted(rng.random() * self._track_odds[-1])]

    def draw_photo(self, rng: np.random.Generator, label: str | None = None) -> Photo:
        if label is None:
            return self.photos[self._photo_odds.searchsorted(rng.random() * self._photo_odds[-1])]
        alike = self._photos_by_label[label]
        return alike[rng.integers(len(alike))]

    def draw_cutout(self, rng: np.random.Generator) -> Image:
        return self.cutouts[rng.integers(len(self.cutouts))]


def _read(path: Path, flags: int) -> Image:
    if (image := cv2.imread(str(path), flags)) is None:
        raise InputError(f"{path} is not a readable image: replace or remove it")
    return image


def _decoded(video: Path, cache: Path) -> Image:
    stored = cache / f"{hashlib.sha256(video.read_bytes()).hexdigest()[:16]}.npy"
    if not stored.exists():
        capture = cv2.VideoCapture(str(video))
        frames = []
        while (frame := capture.read()[1]) is not None:
            frames.append(frame)
        partial = stored.with_suffix(".partial.npy")
        np.save(partial, frames)
        partial.replace(stored)
    return np.asarray(np.load(stored, mmap_mode="r"))


def _read_tracks(video: Path, cache: Path) -> list[Track]:
    frames = _decoded(video, cache)
    rate = cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FPS)
    objects = [np.loadtxt(video.with_name("groundtruth.txt"), delimiter=",")]
    if (crowd := video.with_name("tracks.txt")).exists():
        rows = np.loadtxt(crowd, delimiter=",")
        objects = []
        for identity in np.unique(rows[:, 1]):
            own = rows[rows[:, 1] == identity]
            objects.append(np.full((len(frames), 4), np.nan))
            objects[-1][own[:, 0].astype(int)] = own[:, 2:]
    # Long videos and crowds show more, but far from in proportion to their size.
    return [
        Track(frames, boxes, rate, (present / rate) ** 0.3 / len(objects) ** 0.5)
        for boxes in objects
        if (present := np.isfinite(boxes[:, 0]).sum()) >= 10
    ]


def _read_photos(stills: Path) -> list[Photo]:
    rows_by_image = defaultdict(list)
    with (stills / "boxes.csv").open(newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            rows_by_image[row["image"]].append(row)
    photos = []
    for name, rows in rows_by_image.items():
        image = _read(stills / name, cv2.IMREAD_COLOR)
        for row in rows:
            box = np.array([float(row[key]) for key in "xywh"])
            # An object that fills its photo is given away by the padding around it.
            roomy = box[2] * box[3] < 0.25 * image.shape[0] * image.shape[1]
            photos.append(
                Photo(image, box, row["label"], len(rows) ** -0.3 * (1 if roomy else 0.4))
            )
    return photos
