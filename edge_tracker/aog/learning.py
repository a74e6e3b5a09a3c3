"""Learns the graph's appearances by latent SVM, and its structure by pruning.

A terminal's template is its piece of one template of the whole object, plus a correction of its
own. So a terminal that is off, or that no positive chose, is still ready to be turned on.

Learning is a generator of short steps, for the caller to spread over frames.
"""

from collections.abc import Generator
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from edge_tracker.aog.examples import Examples
from edge_tracker.aog.features import CHANNELS, Floats
from edge_tracker.aog.graph import Flags, Graph
from edge_tracker.aog.layout import SLACK_BINS, Layout, unshifted
from edge_tracker.aog.parsing import SHIFTS, Model, Parses, parse_examples, parse_trees, patches_of
from edge_tracker.aog.scheduling import Schedule, plan
from edge_tracker.aog.svm import fit_svm

Outcome = TypeVar("Outcome")

_COST = 10.0
_OWN_WEIGHT = 0.3  # how much freer a terminal is than its piece of the whole
_BIAS_WEIGHT = 1.0
# Parts cut from the whole tie with it. If it won ties, it would take every example and starve them.
_WHOLE_HANDICAP = 0.05
_KEPT_SHARE = 0.4  # of the terminals
_EXAMPLES_PER_STEP = 48


class Learned(NamedTuple):
    model: Model  # what searches: the first appearances, and the present ones
    present: Model
    first: Model
    schedule: Schedule


def finish(steps: Generator[None, None, Outcome]) -> Outcome:
    """Take all of the steps at once."""
    while True:
        try:
            next(steps)
        except StopIteration as finished:
            outcome: Outcome = finished.value
            return outcome


def _parse_in_steps(model: Model, examples: Floats) -> Generator[None, None, Parses]:
    pieces = []
    for start in range(0, len(examples), _EXAMPLES_PER_STEP):
        pieces.append(parse_examples(model, examples[start : start + _EXAMPLES_PER_STEP]))
        yield
    return Parses(*(np.concatenate(values, -1) for values in zip(*pieces, strict=True)))


def _cells(layout: Layout, examples: Floats, shifts: NDArray[np.intp]) -> Floats:
    """What each cell of the grid reads under its shift: cells, examples, values."""
    corners = np.indices(layout.grid).reshape(2, -1).T * layout.cell_bins + SLACK_BINS
    tops, lefts = np.moveaxis(corners[:, None] + SHIFTS[shifts], 2, 0)
    cells = patches_of(examples, *layout.cell_bins)[np.arange(len(examples)), tops, lefts]
    return np.asarray(cells.reshape(*shifts.shape, -1))


def _fit(
    layout: Layout,
    graph: Graph,
    examples: Floats,
    is_positive: Flags,
    trees: tuple[Flags, NDArray[np.intp]],
) -> Generator[None, None, Model]:
    """The convex step: the best templates for these parse trees."""
    is_leaf, shifts = trees
    owners = (is_leaf[:, None] & (graph.coverage > 0)[..., None]).argmax(0)  # cells, examples
    cells = _cells(layout, examples, np.take_along_axis(shifts, owners, 0))
    scale = 1 / (layout.bins[0] * layout.bins[1])  # so that the cost means the same for any layout
    kernel = np.full((len(examples),) * 2, _BIAS_WEIGHT, np.float32)
    for values, owner in zip(cells, owners, strict=True):
        kernel += values @ values.T * (scale + scale * _OWN_WEIGHT * (owner[:, None] == owner))
    yield
    coefficients = fit_svm(kernel, is_positive, _COST)
    yield
    is_owner = owners[:, None] == np.arange(len(graph.regions))[:, None]
    shares = (1 + _OWN_WEIGHT * is_owner) * graph.coverage.T[..., None] * (coefficients * scale)
    templates = (shares.astype(np.float32) @ cells).reshape(
        *layout.grid, -1, *layout.cell_bins, CHANNELS
    )
    templates = templates.transpose(2, 0, 3, 1, 4, 5).reshape(1, -1, *layout.bins, CHANNELS)
    biases = graph.area_shares[None] * (_BIAS_WEIGHT * coefficients.sum())
    biases[0, 0] -= _WHOLE_HANDICAP
    return Model(layout, graph, templates, biases)


def _variances(model: Model, positives: Floats) -> Floats:
    """How unsteady the rest of the object's score is without each terminal: low is good.

    It is taken for each unit of the area that is left, or only the largest would ever be kept.
    """
    bin_scores = (unshifted(positives) * model.templates[0, 0]).sum(3)
    (rows, columns), (down, across) = model.layout.grid, model.layout.cell_bins
    cell_scores = bin_scores.reshape(-1, rows, down, columns, across).sum((2, 4))
    left_out = 1 - model.graph.coverage
    rests = cell_scores.reshape(len(positives), -1) @ left_out.T
    return np.asarray(rests.var(0) / np.maximum(left_out.sum(1), 1), np.float32)


def _steadiest(full: Graph, variances: Floats) -> Graph:
    """The limit rises until some whole set of parts is within it."""
    for limit in np.sort(variances)[round(_KEPT_SHARE * len(variances)) :]:
        graph = full.pruned(variances <= limit)
        if graph.and_nodes[0]:
            break
    return graph


def _mixture(first: Model, present: Model, negatives: Floats) -> Model:
    """The first templates never change, so their branch is handicapped by their false alarms."""
    templates = np.concatenate([first.templates, present.templates])
    biases = np.concatenate([first.biases, present.biases])
    inner = unshifted(negatives).reshape(len(negatives), -1)
    kept = present.terminals
    scores = templates[:, kept].reshape(2, len(kept), -1) @ inner.T + biases[:, kept, None]
    alarms = scores.mean(2) + 2 * scores.std(2)
    biases[0, kept] -= np.maximum(alarms[0] - alarms[1], 0)
    return Model(present.layout, present.graph, templates, biases)


def fit_whole_object(layout: Layout, examples: Examples) -> Generator[None, None, Model]:
    """One rigid template, from which the parts are cut."""
    _, listed, is_positive = examples.snapshot()
    full = layout.full_graph
    is_leaf = np.zeros((len(full.regions), len(listed)), bool)
    is_leaf[0] = True
    trees = is_leaf, np.zeros(is_leaf.shape, np.intp)
    graph = full.pruned(is_leaf[:, 0])
    return (yield from _fit(layout, graph, np.stack(listed), is_positive, trees))


def learn(
    present: Model, first: Model | None, examples: Examples
) -> Generator[None, None, Learned]:
    """One round of the paper's section 5.2. With no `first`, the result becomes the first graph."""
    keys, listed, is_positive = examples.snapshot()
    layout, stacked = present.layout, np.stack(listed)

    def retrain(model: Model) -> Generator[None, None, Model]:
        trees = parse_trees(model, (yield from _parse_in_steps(model, stacked)))
        return (yield from _fit(layout, model.graph, stacked, is_positive, trees))

    if first:
        present = yield from retrain(present)
    variances = _variances(present, stacked[is_positive])
    graph = _steadiest(layout.full_graph, variances)
    yield
    if graph.terminals != present.graph.terminals:
        present = yield from retrain(replace(present, graph=graph))
    model = _mixture(first, present, stacked[~is_positive]) if first else present
    yield
    parses = yield from _parse_in_steps(model, stacked)
    examples.note_margins(keys, np.where(is_positive, parses.scores, -parses.scores).tolist())
    return Learned(model, present, first or present, plan(graph, variances, parses, is_positive))
