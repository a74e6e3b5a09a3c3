"""Scores the steadiest parts first, and drops or accepts a place as soon as they settle it."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.aog.features import Floats
from edge_tracker.aog.graph import Flags, Graph
from edge_tracker.aog.layout import SLACK_BINS
from edge_tracker.aog.parsing import (
    Model,
    Parses,
    combine,
    parse,
    parse_examples,
    patches_of,
    responses_at,
)

# Where each threshold lies between the hard negatives' mean, 0, and the positives', 1. Positives
# that were trained on score higher than new ones will, so their lowest is not low enough.
_REJECT_BELOW = 0.2
_ACCEPT_FROM = 0.8
_DENSE_SHARE = 0.1  # of places: from here, parsing all of them together is the cheaper
_FEW_PLACES = 12  # parsing this many in full costs less than one more stage


class Thresholds(NamedTuple):
    reject: float
    accept: float


class Stage(NamedTuple):
    """A terminal, and the And-nodes that can be scored once it and those before it are."""

    terminal: int
    thresholds: Thresholds
    and_nodes: dict[tuple[int, int], Thresholds]


class Schedule(NamedTuple):
    stages: tuple[Stage, ...]
    # For each region, its terminal's mean score on the negatives, and its rise to the positives'.
    floors: Floats
    rises: Floats


def _between(scores: Floats, is_positive: Flags, share: float) -> Any:
    low, high = scores[..., ~is_positive].mean(-1), scores[..., is_positive].mean(-1)
    return low + share * (high - low)


def _thresholds(scores: Floats, is_positive: Flags) -> Thresholds:
    """No known positive is rejected, and no known negative accepted."""
    reject = min(_between(scores, is_positive, _REJECT_BELOW), scores[is_positive].min())
    accept = max(_between(scores, is_positive, _ACCEPT_FROM), scores[~is_positive].max())
    return Thresholds(float(reject), float(accept))


def _terminals_below(graph: Graph) -> dict[int, set[int]]:
    below: dict[int, set[int]] = {}
    for index, cuts in reversed(graph.and_nodes.items()):
        own = {index}.intersection(graph.terminals)
        below[index] = own.union(*(below[child] for cut in cuts for child in cut))
    return below


def plan(graph: Graph, variances: Floats, examples: Parses, is_positive: Flags) -> Schedule:
    """The whole object's terminal comes last: it costs the most, and cannot be partly hidden."""
    below = _terminals_below(graph)
    waiting = [cut for cuts in graph.and_nodes.values() for cut in cuts]
    stages, scored = [], set()
    for terminal in sorted(graph.terminals, key=lambda index: (index == 0, variances[index])):
        scored.add(terminal)
        and_nodes = {
            (one, other): _thresholds(examples.or_scores[[one, other]].sum(0), is_positive)
            for one, other in waiting
            if below[one] | below[other] <= scored
        }
        waiting = [cut for cut in waiting if cut not in and_nodes]
        thresholds = _thresholds(examples.terminal_scores[terminal], is_positive)
        stages.append(Stage(terminal, thresholds, and_nodes))
    scores = np.nan_to_num(examples.terminal_scores, neginf=0.0)
    floors = _between(scores, is_positive, 0.0)
    return Schedule(tuple(stages), floors, _between(scores, is_positive, 1.0) - floors)


def _terminal_scores(
    model: Model, terminal: int, features: Floats, places: NDArray[np.intp]
) -> Any:
    """One terminal's best shift at some places, reading only the patches within its slack."""
    top, left, rows, columns = model.layout.region_bins[terminal]
    shape = (len(features), *(np.subtract(features.shape[1:3], model.layout.bins) + 1))
    kernel = np.ones(2 * model.layout.slack[terminal] + 1, np.uint8)
    anchors = tuple(places.T + np.array([[0], [SLACK_BINS], [SLACK_BINS]]))

    def local_max(maps: NDArray[Any]) -> NDArray[Any]:
        return cv2.dilate(maps.reshape(-1, shape[2]), kernel).reshape(shape)

    is_anchor = np.zeros(shape, np.uint8)
    is_anchor[anchors] = 1
    needed = np.nonzero(local_max(is_anchor))
    patches = patches_of(features[:, top:, left:], rows, columns)
    templates = model.templates[:, terminal, top : top + rows, left : left + columns]
    responses = responses_at(templates.reshape(len(templates), -1), patches, needed)
    maps = np.zeros(shape, np.float32)
    maps[needed] = (responses + model.biases[:, terminal, None]).max(0)
    return local_max(maps)[anchors]


def _likely_places(
    model: Model, schedule: Schedule, features: Floats, places: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Those of the places, each (window, row, column), that are worth a full parse."""
    scores = np.full((len(model.graph.regions), len(places)), -np.inf, np.float32)
    for terminal, thresholds, and_nodes in schedule.stages:
        if len(places) <= _FEW_PLACES:
            break
        scores[terminal] = _terminal_scores(model, terminal, features, places)
        tests = [(scores[terminal], thresholds)]
        if and_nodes:
            or_scores = combine(model.graph, scores)
            tests += [
                (or_scores[one] + or_scores[other], t) for (one, other), t in and_nodes.items()
            ]
        is_kept = np.all([values >= reject for values, (reject, _) in tests], 0)
        is_accepted = is_kept & np.any([values > accept for values, (_, accept) in tests], 0)
        if is_accepted.any():
            return np.asarray(places[is_accepted])
        places, scores = places[is_kept], scores[:, is_kept]
    return places


def scheduled_scores(model: Model, schedule: Schedule, features: Floats) -> Floats:
    """What `parse` scores, but with -inf at the places that the schedule drops."""
    example_bins = np.add(model.layout.bins, 2 * SLACK_BINS)
    examples = patches_of(features, *example_bins)
    scores = np.full(examples.shape[:3], -np.inf, np.float32)
    places = tuple(_likely_places(model, schedule, features, np.argwhere(scores)).T)
    if len(places[0]) > _DENSE_SHARE * scores.size:
        return parse(model, features).scores
    if len(places[0]):
        scores[places] = parse_examples(model, examples[places]).scores
    return scores
