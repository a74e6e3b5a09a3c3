"""The training set: bounded, and open to correction."""

from collections.abc import Hashable, Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.aog.features import Floats

_WARP_SIGMA = 0.05
_SHIFT_SIGMA_PX = 0.7
_NOISE_LEVELS = 3.0
_NEWEST_KEPT = 8  # of each class, whatever their margins


def warped_copies(picture: NDArray[np.uint8], count: int) -> NDArray[np.uint8]:
    """The picture, and copies with noise under small affine maps about its centre."""
    rng = np.random.default_rng(0)
    centre = (np.array(picture.shape[1::-1]) - 1) / 2
    copies: list[Any] = []
    for _ in range(count):
        linear = np.eye(2) + rng.normal(0, _WARP_SIGMA, (2, 2))
        shift = centre - linear @ centre + rng.normal(0, _SHIFT_SIGMA_PX, 2)
        matrix = np.column_stack([linear, shift])
        size = picture.shape[1::-1]
        copies.append(cv2.warpAffine(picture, matrix, size, borderMode=cv2.BORDER_REPLICATE))
    noise = rng.standard_normal((count, *picture.shape[:2], 1), np.float32) * _NOISE_LEVELS
    return np.concatenate([picture[None], (np.stack(copies) + noise).clip(0, 255).astype(np.uint8)])


class Examples:
    """Each example has a key, by which it can be relabelled. The first is never dropped."""

    def __init__(self, most_positives: int, most_negatives: int) -> None:
        self._most = {True: most_positives, False: most_negatives}
        self._labelled: dict[Hashable, tuple[Floats, bool]] = {}
        self._margins: dict[Hashable, float] = {}
        self.changes = 0

    def label(self, key: Hashable, example: Floats, is_positive: bool | None) -> None:
        """None takes the example out."""
        if self.label_of(key) is is_positive:
            return
        self.changes += 1
        self._margins.pop(key, None)
        self._labelled.pop(key, None)
        if is_positive is not None:
            self._labelled[key] = example, is_positive
            self._make_room(is_positive)

    def label_of(self, key: Hashable) -> bool | None:
        return self._labelled[key][1] if key in self._labelled else None

    def snapshot(self) -> tuple[list[Hashable], list[Floats], NDArray[np.bool_]]:
        examples, labels = zip(*self._labelled.values(), strict=True)
        return list(self._labelled), list(examples), np.array(labels)

    def note_margins(self, keys: Iterable[Hashable], margins: Iterable[float]) -> None:
        """The widest margins go first, which leaves the support vectors."""
        self._margins = {k: m for k, m in zip(keys, margins, strict=True) if k in self._labelled}

    def _make_room(self, is_positive: bool) -> None:
        keys = [key for key, (_, label) in self._labelled.items() if label is is_positive]
        if len(keys) > self._most[is_positive]:
            # An example that no training has seen yet counts as just inside the margin.
            easiest = max(keys[1:-_NEWEST_KEPT], key=lambda key: self._margins.get(key, 0.9))
            del self._labelled[easiest]
            self._margins.pop(easiest, None)
