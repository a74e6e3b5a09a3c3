"""How strongly the expert's findings say that something is the target, and not just its kind."""

import numpy as np
from numpy.typing import NDArray

from edge_tracker.experts.protocol import Finding

Descriptor = NDArray[np.float32]

# Log odds for each unit, from a logistic regression on candidates in training footage.
_SCORE_WEIGHT = 12.0
_FIRST_VIEW_WEIGHT = 3.0
_NEAREST_VIEW_WEIGHT = 9.0
_LIKENESS_WEIGHT = 3.0
_OTHER_OBJECT_WEIGHT = 30.0
_OTHER_OBJECT_MARGIN = 0.03
_TYPICAL_RESEMBLANCE = 0.87  # stands in for an expert that gives no descriptors
_TYPICAL_STRENGTH = 22.7
_OWN_STANDARD_SHARE = 0.5  # a faint target is held to a lower standard, but not wholly
_USUAL_RATE = 0.1

_MOST_VIEWS = 24
_SAME_VIEW = 0.93
_MERGE_RATE = 0.2


class _Gallery:
    """A bounded memory of views. The one that was seen least recently goes first."""

    def __init__(self) -> None:
        self._views: Descriptor | None = None

    def add(self, view: Descriptor | None) -> None:
        if view is None:
            return
        kept = np.empty((0, len(view)), np.float32) if self._views is None else self._views
        if len(kept) and (cosines := kept @ view).max() > _SAME_VIEW:
            nearest = cosines.argmax()
            view = kept[nearest] + _MERGE_RATE * (view - kept[nearest])
            view, kept = view / np.linalg.norm(view), np.delete(kept, nearest, 0)
        self._views = np.concatenate([kept[1 - _MOST_VIEWS :], view[None]])

    def resemblance(self, view: Descriptor) -> float:
        return 0.0 if self._views is None else float((self._views @ view).max())


class Identity:
    def __init__(self, first: Finding) -> None:
        self._first = first.descriptor
        self._own, self._others = _Gallery(), _Gallery()
        self._own.add(first.descriptor)
        self._usual_likeness, self._usual_strength = first.likeness, _TYPICAL_STRENGTH

    def evidence(self, found: Finding) -> float:
        """About 0 for the target as it usually looks, and 1 less for each e-fold of doubt."""
        standard = _TYPICAL_STRENGTH + _OWN_STANDARD_SHARE * (
            self._usual_strength - _TYPICAL_STRENGTH
        )
        strength, confusion = self._measure(found)
        return strength - standard - confusion

    def likeness(self, found: Finding) -> float:
        """As a share of what the target usually gets."""
        return found.likeness / max(self._usual_likeness, 0.05)

    def first_resemblance(self, found: Finding) -> float:
        if found.descriptor is None or self._first is None:
            return _TYPICAL_RESEMBLANCE
        return float(self._first @ found.descriptor)

    def note_usual(self, found: Finding) -> None:
        self._usual_strength += _USUAL_RATE * (self._measure(found)[0] - self._usual_strength)
        self._usual_likeness += _USUAL_RATE * (found.likeness - self._usual_likeness)

    def learn(self, found: Finding) -> None:
        self._own.add(found.descriptor)

    def learn_other(self, found: Finding) -> None:
        self._others.add(found.descriptor)

    def _measure(self, found: Finding) -> tuple[float, float]:
        """How like the target it is, and how much more like a known other object."""
        first = nearest = self.first_resemblance(found)
        other = 0.0
        if found.descriptor is not None:
            nearest = max(first, self._own.resemblance(found.descriptor))
            other = self._others.resemblance(found.descriptor)
        strength = (
            _SCORE_WEIGHT * found.score
            + _FIRST_VIEW_WEIGHT * first
            + _NEAREST_VIEW_WEIGHT * nearest
            + _LIKENESS_WEIGHT * min(self.likeness(found), 1.1)
        )
        return strength, _OTHER_OBJECT_WEIGHT * max(0.0, other - nearest + _OTHER_OBJECT_MARGIN)
