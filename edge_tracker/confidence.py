"""The chance that a box has an IoU of 0.5 or more, from what the tracker knows of it.

Each situation has its own clues, and a logistic model of them that `calib.confidence` fits.
"""

import json
import math
from operator import mul
from pathlib import Path
from typing import NamedTuple

WEIGHTS_PATH = Path(__file__).with_name("models") / "confidence.json"

_WEIGHTS: dict[str, list[float]] = json.loads(WEIGHTS_PATH.read_bytes())
_SETTLED_AFTER_S = 1.0


def logistic(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


class Clues(NamedTuple):
    situation: str
    values: tuple[float, ...]

    @property
    def confidence(self) -> float:
        *weights, bias = _WEIGHTS[self.situation]
        return logistic(sum(map(mul, weights, self.values)) + bias)


class Sighting(NamedTuple):
    """What the expert last made of the target."""

    score: float
    evidence: float
    first_resemblance: float
    misfit: float  # 1 less the IoU of the expert's box and the tracker's


def _settling(unbroken_s: float) -> float:
    """1 for a target that has just been found again, falling to 0."""
    return math.exp(-unbroken_s / _SETTLED_AFTER_S)


def tracked(sighting: Sighting, holding: float, box_px: float, unbroken_s: float) -> Clues:
    """`holding` is the policy's belief that the actor has kept hold since the sighting."""
    return Clues("tracked", (*sighting, holding, 10 / max(box_px, 10), _settling(unbroken_s)))


def parsed(score: float, first_score: float, unbroken_s: float) -> Clues:
    return Clues("parsed", (score, first_score, _settling(unbroken_s)))


def coasting(unseen_s: float, trace_score: float) -> Clues:
    return Clues("coasting", (math.sqrt(unseen_s), trace_score))
