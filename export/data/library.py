"""Labelled videos and photos, decoded once and then read through the page cache."""

import csv
import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge_tracker.errors import InputError
from edge_tracker.evaluation import datasets
from edge_tracker.video.files import ImageFolder, VideoFile, list_images, read_image
from export.data import effects
from export.data.effects import Array, Image

_FEWEST_FRAMES = 10
_MOST_STAND_IN_PHOTOS = 3000
_STAND_IN_PHOTO_PX = 320


@dataclass(frozen=True)
class Track:
    """One object in a video: an x, y, w, h row for every frame, NaN where it is absent."""

    frames: "Image | _ImageFiles"
    boxes: Array
    present: Array  # the numbers of the frames that show it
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
    """Everything that training draws from. Without `stills`, photos are cut from the footage."""

    def __init__(self, footage: Sequence[Path], stills: Path | None, cache: Path) -> None:
        sequences = [sequence for folder in footage for sequence in datasets.find_sequences(folder)]
        cache.mkdir(parents=True, exist_ok=True)
        self.tracks = [track for sequence in sequences for track in _read_tracks(sequence, cache)]
        if not self.tracks:
            raise InputError(
                f"no target is in view for {_FEWEST_FRAMES} frames: add longer sequences"
            )
        self._track_odds = np.cumsum([track.weight for track in self.tracks])
        if stills:
            self.photos = _read_photos(stills)
            self.cutouts = [
                _read(path, cv2.IMREAD_UNCHANGED) for path in list_images(stills / "cutouts")
            ]
        else:
            rng = np.random.default_rng(0)
            count = min(_MOST_STAND_IN_PHOTOS, _FEWEST_FRAMES * len(self.tracks))
            self.photos = [_photo_of(self.draw_track(rng), rng) for _ in range(count)]
            self.cutouts = [effects.soft_sprite(photo.image, photo.box) for photo in self.photos]
        self._photos_by_label = defaultdict(list)
        for photo in self.photos:
            self._photos_by_label[photo.label].append(photo)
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


class _ImageFiles:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> Image:
        return read_image(self._paths[index]).planes[0]


def _decoded(sequence: datasets.Sequence, video: VideoFile, cache: Path) -> Image:
    """A video cannot be read at random, so its frames are stored as they are."""
    stored = cache / f"{hashlib.sha256(video.path.read_bytes()).hexdigest()[:16]}.frames"
    with closing(video.frames()) as frames:
        shape = next(frames).frame.planes[0].shape
    if not stored.exists():
        with tempfile.NamedTemporaryFile(dir=cache, delete=False) as partial:
            for captured in video.frames():
                partial.write(captured.frame.planes[0].data)
        Path(partial.name).replace(stored)
    decoded = np.asarray(np.memmap(stored, np.uint8, "r")).reshape(-1, *shape)
    sequence.check_length(len(decoded))
    return decoded


def _read_tracks(sequence: datasets.Sequence, cache: Path) -> list[Track]:
    recording, objects = sequence.recording, [sequence.boxes]
    frames: Image | _ImageFiles
    if isinstance(recording, ImageFolder):
        frames = _ImageFiles(recording.images)
    else:
        frames = _decoded(sequence, recording, cache)
        if (crowd := recording.path.with_name("tracks.txt")).exists():
            rows = np.loadtxt(crowd, delimiter=",", ndmin=2)
            objects = []
            for identity in np.unique(rows[:, 1]):
                own = rows[rows[:, 1] == identity]
                objects.append(np.full((len(frames), 4), np.nan))
                objects[-1][own[:, 0].astype(int)] = own[:, 2:]
    rate, tracks = recording.frames_per_second, []
    for boxes in objects:
        present = np.flatnonzero(np.nan_to_num(boxes[:, 2:]).min(1) > 1)
        if len(present) >= _FEWEST_FRAMES:
            # Long videos and crowds show more, but far from in proportion to their size.
            weight = (len(present) / rate) ** 0.3 / len(objects) ** 0.5
            tracks.append(Track(frames, boxes, present, rate, weight))
    return tracks


def _photo_of(track: Track, rng: np.random.Generator) -> Photo:
    index = rng.choice(track.present)
    corner, size = track.boxes[index, :2], track.boxes[index, 2:]
    zoom, middle = _STAND_IN_PHOTO_PX / 5 / size.max(), np.full(2, _STAND_IN_PHOTO_PX / 2)
    image = effects.warp(
        track.frames[index], corner + size / 2, np.eye(2) * zoom, middle, _STAND_IN_PHOTO_PX
    )
    return Photo(image, np.concatenate([middle - size * zoom / 2, size * zoom]), "object", 1.0)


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
