"""Fits the confidence to labelled footage: python -m calib.confidence FOOTAGE [--ship]

The networks have learned from the same footage, and find it easier than they will find the field.
So each clip is also tracked from further off, at a third of its rate, and through absences.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.absences import KINDS, Clip, clips_of, with_absence
from edge_tracker import EdgeTrackError, Frame, InputError
from edge_tracker.cli.options import Parser
from edge_tracker.confidence import WEIGHTS_PATH, Clues
from edge_tracker.evaluation.datasets import find_sequences
from edge_tracker.evaluation.metrics import CORRECT_IOU
from edge_tracker.geometry import selected_box
from edge_tracker.methods import Select, choose_method
from edge_tracker.runtime.backends import open_backend
from edge_tracker.runtime.models import Models

_DISTANT_TARGET_PX = 18
_SKIP = 3
_PENALTY = 0.02
_NEWTON_STEPS = 25

Floats = NDArray[np.float64]


def _from_afar(clip: Clip) -> Clip:
    picture, box = clip.shots[0]
    assert box is not None
    scale = min(1.0, _DISTANT_TARGET_PX / (box.w * box.h) ** 0.5)
    return clip.resized((round(picture.shape[1] * scale), round(picture.shape[0] * scale)))


def _variations(clip: Clip, other: Clip, number: int) -> Iterator[Clip]:
    hurried = Clip(clip.shots[::_SKIP], clip.frames_per_second / _SKIP)
    yield hurried
    yield _from_afar(hurried)
    yield _from_afar(clip)
    yield with_absence(hurried, other, list(KINDS)[number % len(KINDS)], number)


def _outcomes(select: Select, clip: Clip) -> Iterator[tuple[Clues, bool]]:
    """The clues behind each box, and whether it was correct."""
    (picture, first), *later = clip.shots
    assert first is not None
    follower = select(Frame(picture), selected_box(first, *picture.shape[1::-1]))
    for picture, truth in later:
        box = follower.follow(Frame(picture), 1 / clip.frames_per_second).box
        if box and follower.track.clues:
            yield follower.track.clues, bool(truth and truth.overlap(box) >= CORRECT_IOU)


def fit_logistic(values: Floats, is_correct: Floats) -> list[float]:
    """A weight for each column, and then the bias."""
    rows = np.column_stack([values, np.ones(len(values))])
    penalty = _PENALTY * np.eye(rows.shape[1])
    weights = np.zeros(rows.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = (1 + np.tanh(rows @ weights / 2)) / 2
        curvature = (rows.T * chances * (1 - chances)) @ rows + penalty
        weights += np.linalg.solve(curvature, rows.T @ (is_correct - chances) - penalty @ weights)
    return list(weights.round(3).tolist())


def calibrate(
    clips: Iterable[tuple[Clip, Clip]], models: Path | None = None
) -> dict[str, list[float]]:
    """Takes each clip with another to cut to."""
    selects = {}
    for method in ("hybrid", "aog"):
        loaded = Models(models)
        prepare = choose_method(method, "balanced", None, loaded)
        selects[method] = prepare(open_backend("cpu", "auto", loaded, 1)[0].open_target())
    rows = defaultdict(list)
    for number, (clip, other) in enumerate(clips):
        variations = list(_variations(clip, other, number))
        # The graph alone is far slower, and has few clues to fit.
        runs = [("hybrid", v) for v in variations] + [("aog", variations[number % 2 * 3])]
        for method, variation in runs:
            for clues, is_correct in _outcomes(selects[method], variation):
                rows[clues.situation].append((*clues.values, is_correct))
    tables = {situation: np.array(rows[situation]) for situation in sorted(rows)}
    if len(tables) < 3 or any(np.ptp(table[:, -1]) == 0 for table in tables.values()):
        raise InputError("the footage shows too few successes or failures: give more sequences")
    return {name: fit_logistic(table[:, :-1], table[:, -1]) for name, table in tables.items()}


def main() -> None:
    parser = Parser("python -m calib.confidence", "Fit the confidence, and print its weights.")
    parser.add_argument("footage", type=Path, help="labelled sequences that are not for measuring")
    parser.add_argument("--models", type=Path, metavar="DIR", help="default: the packaged ones")
    parser.add_argument("--ship", action="store_true", help="replace the package's weights")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    pairs = clips_of(find_sequences(options.footage))
    text = json.dumps(calibrate(((clip, other) for _, clip, other in pairs), options.models)) + "\n"
    print(text, end="")
    if options.ship:
        WEIGHTS_PATH.write_text(text)


if __name__ == "__main__":
    try:
        main()
    except EdgeTrackError as error:
        sys.exit(f"calib.confidence: {error}")
