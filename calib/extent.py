"""Fits the weights that turn a click into a box, and scores them on sequences left out of the fit.

python -m calib.extent DIR
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_tracker.cli import options as opt
from edge_tracker.control.extent import WEIGHTS, Array, candidates, consensus
from edge_tracker.evaluation.datasets import find_sequences
from edge_tracker.evaluation.metrics import overlaps
from edge_tracker.geometry import Box

_FRAMES = (0, 61, 30)  # start, stop and step
_CLICKS_PER_FRAME = 2
_AIM_BOXES = 0.15  # how far from the centre a click may land
_FIXED_SIDE_FRAMES = 0.25  # for the square that is compared with
_SHARPNESS = 20  # how strongly the fit prefers the very best candidates
_RIDGE = 0.05
_FOLDS = 4


class _Click(NamedTuple):
    sequence: int
    truth: Array
    boxes: Array
    cues: Array
    fixed_square: Box

    def iou(self, boxes: Array | Sequence[Box]) -> Array:
        return overlaps(np.array(boxes), np.tile(self.truth, (len(boxes), 1)))


def _clicks(folder: Path) -> Iterator[_Click]:
    random = np.random.default_rng(0)
    for index, sequence in enumerate(find_sequences(folder)):
        with closing(sequence.recording.frames()) as frames:
            for frame, number, *_ in itertools.islice(frames, *_FRAMES):
                truth = sequence.boxes[number]
                side = _FIXED_SIDE_FRAMES * min(frame.width, frame.height)
                for _ in range(_CLICKS_PER_FRAME if np.isfinite(truth).all() else 0):
                    x, y = truth[:2] + truth[2:] * (0.5 + random.uniform(-1, 1, 2) * _AIM_BOXES)
                    square = Box.around(x, y, side, side)
                    yield _Click(index, truth, *candidates(frame, x, y), square)


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max())
    return np.asarray(odds / odds.sum())


def _fit(clicks: Sequence[_Click]) -> Array:
    """Softmax regression over each click's candidates, by damped Newton steps."""
    wanted = [_softmax(_SHARPNESS * click.iou(click.boxes)) @ click.cues for click in clicks]
    weights = np.zeros(len(WEIGHTS))
    for _ in range(8):
        slope, curvature = -_RIDGE * weights, _RIDGE * np.eye(len(weights))
        for click, wanted_cues in zip(clicks, wanted, strict=True):
            chances = _softmax(click.cues @ weights)
            centred = click.cues - chances @ click.cues
            slope += wanted_cues - chances @ click.cues
            curvature += (centred.T * chances) @ centred
        weights += 0.8 * np.linalg.solve(curvature, slope)
    return weights


def main() -> None:
    parser = opt.Parser("python -m calib.extent", "Fit the weights in control/extent.py.")
    parser.add_argument("folder", type=Path, metavar="DIR", help="labelled training sequences")
    clicks = list(_clicks(parser.parse_args().folder))
    ious = []
    for fold in range(_FOLDS):
        weights = _fit([click for click in clicks if click.sequence % _FOLDS != fold])
        for click in (click for click in clicks if click.sequence % _FOLDS == fold):
            found = consensus(click.boxes, click.cues @ weights)
            ious.append(click.iou([found, click.fixed_square]))
    for name, values in zip(("left out", "a fixed square"), np.transpose(ious), strict=True):
        print(f"{name}: mean IoU {values.mean():.2f}, {np.mean(values >= 0.5):.0%} at 0.5 or more")
    print(f"weights from all {len(clicks)} clicks:")
    for name, weight in zip(WEIGHTS, _fit(clicks), strict=True):
        print(f'    "{name}": {weight:.2f},')


if __name__ == "__main__":
    main()
