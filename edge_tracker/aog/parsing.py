"""The spatial DP: at every place, the best parse tree with the best shift for each part."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edge_tracker.aog.features import Floats
from edge_tracker.aog.graph import Flags, Graph
from edge_tracker.aog.layout import SLACK_BINS, Layout

_STEPS = range(-SLACK_BINS, SLACK_BINS + 1)
# Down and across. No shift comes first, so that it wins a tie.
SHIFTS = np.array(sorted(itertools.product(_STEPS, _STEPS), key=lambda shift: math.hypot(*shift)))
# Patches overlap, so copying all of them out would take a hundred times the features' memory.
_GATHERED_BYTES = 2_000_000


@dataclass(frozen=True, eq=False)
class Model:
    """A terminal is itself a choice of appearances: the first frame's, and the present one."""

    layout: Layout
    graph: Graph
    templates: Floats  # appearances, regions, rows, columns, channels: zero outside the region
    biases: Floats  # appearances, regions

    @cached_property
    def terminals(self) -> NDArray[np.intp]:
        return np.array(self.graph.terminals)

    @cached_property
    def filters(self) -> Floats:
        return self.templates[:, self.terminals].reshape(-1, self.templates[0, 0].size)

    @cached_property
    def shift_costs(self) -> Floats:
        """Shifts, terminals: nothing within a terminal's slack, and infinite beyond it."""
        allowed = (np.abs(SHIFTS)[:, None] <= self.layout.slack[self.terminals]).all(2)
        return np.where(allowed, 0, np.inf).astype(np.float32)


class Parses(NamedTuple):
    """The last axes of each are the places."""

    or_scores: Floats  # regions
    terminal_scores: Floats  # regions: -inf where the graph has no such terminal
    shifted: Floats  # shifts, the graph's terminals

    @property
    def scores(self) -> Floats:
        return np.asarray(self.or_scores[0])


def patches_of(features: Floats, rows: int, columns: int) -> Floats:
    """A view of every patch of this size: windows, tops, lefts, rows, columns, channels."""
    return np.moveaxis(sliding_window_view(features, (rows, columns), (1, 2)), 3, 5)


def responses_at(filters: Floats, patches: Floats, places: Sequence[NDArray[np.intp]]) -> Floats:
    """Filters, places. `places` holds the windows, the tops and the lefts."""
    step = _GATHERED_BYTES // filters[0].nbytes
    responses = np.empty((len(filters), len(places[0])), np.float32)
    for start in range(0, len(places[0]), step):
        gathered = patches[tuple(axis[start : start + step] for axis in places)]
        responses[:, start : start + step] = filters @ gathered.reshape(len(gathered), -1).T
    return responses


def combine(graph: Graph, terminal_scores: Floats) -> Floats:
    """Every Or-node's score: an And-node adds its children, and an Or-node takes its best."""
    or_scores = terminal_scores.copy()
    for index, cuts in reversed(graph.and_nodes.items()):
        for one, other in cuts:
            np.maximum(or_scores[index], or_scores[one] + or_scores[other], out=or_scores[index])
    return or_scores


def parse(model: Model, features: Floats) -> Parses:
    """Score every place of every window at which all parts have room to move."""
    patches = patches_of(features, *model.layout.bins)
    count, tops, lefts = patches.shape[:3]
    everywhere = list(np.indices((count, tops, lefts)).reshape(3, -1))
    responses = responses_at(model.filters, patches, everywhere)
    responses += model.biases[:, model.terminals].reshape(-1, 1)
    responses = responses.reshape(len(model.templates), -1, count, tops, lefts).max(0)
    rows, columns = tops - 2 * SLACK_BINS, lefts - 2 * SLACK_BINS
    shifted = np.stack(
        [responses[..., y : y + rows, x : x + columns] for y, x in SHIFTS + SLACK_BINS]
    )
    shifted -= model.shift_costs[..., None, None, None]
    terminal_scores = np.full((len(model.graph.regions), count, rows, columns), -np.inf, np.float32)
    terminal_scores[model.terminals] = shifted.max(0)
    return Parses(combine(model.graph, terminal_scores), terminal_scores, shifted)


def parse_examples(model: Model, examples: Floats) -> Parses:
    """Each example has room for exactly one place."""
    return Parses(*(values[..., 0, 0] for values in parse(model, examples)))


def parse_trees(model: Model, parses: Parses) -> tuple[Flags, NDArray[np.intp]]:
    """Trace back: which terminals each place's best tree ends in, and their shifts' indices."""
    or_scores = parses.or_scores
    is_open = np.zeros(or_scores.shape, bool)
    is_open[0] = True
    is_leaf = np.zeros_like(is_open)
    for index, cuts in model.graph.and_nodes.items():
        undecided = is_open[index]
        for one, other in cuts:
            is_taken = undecided & (or_scores[one] + or_scores[other] >= or_scores[index])
            is_open[one] |= is_taken
            is_open[other] |= is_taken
            undecided = undecided & ~is_taken
        is_leaf[index] = undecided
    shifts = np.zeros(or_scores.shape, np.intp)
    shifts[model.terminals] = parses.shifted.argmax(0)
    return is_leaf, shifts


def seen_parts(model: Model, seen_from: Floats, example: Floats) -> NDArray[np.intp]:
    """The top, left, rows and columns, in bins, of the parts that score above `seen_from`.

    In this tree a hidden part counts for nothing, rather than against the parts beside it.
    """
    parses = parse_examples(model, example[None])
    margins = parses.terminal_scores - seen_from[:, None]
    margins[0] = -np.inf  # the whole object says nothing of its parts
    gains = np.where(np.isfinite(margins), margins.clip(0), -np.inf)
    is_leaf, shifts = parse_trees(model, parses._replace(or_scores=combine(model.graph, gains)))
    seen = is_leaf[:, 0] & (margins[:, 0] > 0)
    bins = model.layout.region_bins[seen]
    bins[:, :2] += SHIFTS[shifts[seen, 0]]
    return np.asarray(bins)
