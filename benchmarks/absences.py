"""Derives a long-term set from labelled footage: the target goes, and comes back.

python -m benchmarks.absences SEQUENCES OUTPUT
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker import Box, InputError
from edge_tracker.cli.options import Parser
from edge_tracker.evaluation import datasets
from edge_tracker.evaluation.presentation import with_progress
from edge_tracker.evaluation.protocol import opening

Picture = NDArray[Any]
Shot = tuple[Picture, Box | None]

BEFORE_S, ABSENT_S, AFTER_S = 3.0, 3.0, 2.0

_TRANSITION_S = 0.3  # how long the occluder takes to slide on, and the camera to turn away
_OCCLUDER_BOXES = 1.5


class Clip(NamedTuple):
    shots: list[Shot]
    frames_per_second: float

    def resized(self, size: tuple[int, int]) -> "Clip":
        old, new = Box(0, 0, *self.shots[0][0].shape[1::-1]), Box(0, 0, *size)
        shots = [
            (cv2.resize(picture, size, interpolation=cv2.INTER_AREA), box and box.carried(old, new))
            for picture, box in self.shots
        ]
        return Clip(shots, self.frames_per_second)


def _blanked(picture: Picture, box: Box | None, elsewhere: Picture, progress: float) -> Shot:
    return np.zeros_like(picture), None


def _cut(picture: Picture, box: Box | None, elsewhere: Picture, progress: float) -> Shot:
    return elsewhere, None


def _occluded(picture: Picture, box: Box | None, elsewhere: Picture, progress: float) -> Shot:
    """A piece of the same scene slides over the target, and stays on it."""
    if box is None:
        return picture, None
    height, width = picture.shape[:2]
    cover = box.grown(_OCCLUDER_BOXES)
    source = np.roll(picture, (height // 2, width // 2), (0, 1))
    if cover.w > width / 2 and cover.h > height / 2:
        source = elsewhere  # any piece of this scene would show some of the target
    x, y, w, h = (round(v) for v in cover._replace(w=cover.w * progress).clipped(width, height))
    covered = picture.copy()
    covered[y : y + h, x : x + max(w, 0)] = source[y : y + h, x : x + max(w, 0)]
    return covered, box if cover.x + cover.w * progress < box.x + box.w else None


def _panned(picture: Picture, box: Box | None, elsewhere: Picture, progress: float) -> Shot:
    """The camera turns right until the target has left, and other scenery comes into view."""
    height, width = picture.shape[:2]
    shift = min(width, round(progress * (box.x + 1.5 * box.w if box else width)))
    turned = np.hstack([picture[:, shift:], elsewhere[:, :shift]])
    left = box and box._replace(x=box.x - shift).clipped(width, height)
    return turned, left if left and left.w >= 1 else None


KINDS: dict[str, Callable[[Picture, Box | None, Picture, float], Shot]] = {
    "blanked": _blanked,
    "occluded": _occluded,
    "panned": _panned,
    "cut": _cut,
}


def _to_and_fro(shots: Sequence[Shot]) -> Iterator[Shot]:
    return itertools.cycle([*shots, *shots[-2:0:-1]])


def _moved_anywhere(shots: list[Shot], rng: np.random.Generator) -> list[Shot]:
    """Wrap the pictures around by any amount that keeps the target in one piece."""
    boxes = np.array([box for _, box in shots if box] or [Box(0, 0, 1, 1)])
    least = -boxes[:, :2].min(0).clip(0)
    most = (shots[0][0].shape[1::-1] - (boxes[:, :2] + boxes[:, 2:]).max(0)).clip(0)
    right, down = rng.uniform(least, most).astype(int).tolist()
    return [
        (np.roll(picture, (down, right), (0, 1)), box and box.shifted(right, down))
        for picture, box in shots
    ]


def with_absence(clip: Clip, other: Clip, kind: str, seed: int) -> Clip:
    """The footage runs on during the absence. Unless occluded, the target returns anywhere."""
    rate, shots = clip.frames_per_second, _to_and_fro(clip.shots)
    before, during, after = (
        list(itertools.islice(shots, round(seconds * rate)))
        for seconds in (BEFORE_S, ABSENT_S, AFTER_S)
    )
    size, hide = before[0][0].shape[1::-1], KINDS[kind]
    hidden = [
        hide(*shot, cv2.resize(elsewhere, size), min(1.0, number / rate / _TRANSITION_S))
        for number, shot, (elsewhere, _) in zip(
            itertools.count(1), during, _to_and_fro(other.shots)
        )
    ]
    if hide is not _occluded:
        after = _moved_anywhere(after, np.random.default_rng(seed))
    return Clip(before + hidden + after, rate)


def _read_clip(sequence: datasets.Sequence) -> Clip:
    """As much as one absence needs, from the first frame that shows the target."""
    rate = sequence.recording.frames_per_second
    shots = opening(sequence, round((BEFORE_S + ABSENT_S + AFTER_S) * rate))
    return Clip([(frame.planes[0], box) for frame, box in shots], rate)


def clips_of(sequences: list[datasets.Sequence]) -> Iterator[tuple[str, Clip, Clip]]:
    """Each sequence's name and clip, and another's clip to cut to."""
    if len(sequences) < 2:
        raise InputError("there is no other place to cut to: give two or more sequences")
    for index, sequence in enumerate(with_progress(sequences)):
        # Neighbours in a data set often share a scene, and even the target.
        yield (
            sequence.name,
            _read_clip(sequence),
            _read_clip(sequences[index - len(sequences) // 2]),
        )


def _write(clip: Clip, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    size, codec = clip.shots[0][0].shape[1::-1], cv2.VideoWriter.fourcc(*"mp4v")
    writer = cv2.VideoWriter(str(folder / "video.mp4"), codec, clip.frames_per_second, size)
    for picture, _ in clip.shots:
        writer.write(picture)
    writer.release()
    boxes = [box or (np.nan,) * 4 for _, box in clip.shots]
    np.savetxt(folder / "groundtruth.txt", boxes, "%.2f", ",")


def main() -> None:
    parser = Parser("python -m benchmarks.absences", "Write a long-term set that eval can score.")
    parser.add_argument("folder", type=Path, help="two or more labelled sequences")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    for index, (name, clip, other) in enumerate(clips_of(datasets.find_sequences(options.folder))):
        for seed, kind in enumerate(KINDS, index * len(KINDS)):
            _write(with_absence(clip, other, kind, seed), options.output / kind / f"{name}-{kind}")


if __name__ == "__main__":
    main()
