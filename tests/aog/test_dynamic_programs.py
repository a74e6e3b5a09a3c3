"""Both DPs, against trying everything."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_tracker.aog import parsing, temporal
from edge_tracker.aog.graph import full_graph
from edge_tracker.aog.layout import SLACK_BINS, Layout

LAYOUTS = [Layout((3, 3), (2, 2)), Layout((3, 2), (4, 3)), Layout((1, 3), (3, 3))]


def tilings(graph, region=0):
    """The leaves of every parse tree."""
    found = {frozenset([region])} if region in graph.terminals else set()
    for one, other in graph.and_nodes[region]:
        found |= {a | b for a in tilings(graph, one) for b in tilings(graph, other)}
    return found


def random_model(rng, layout, kept_share):
    full = layout.full_graph
    is_on = rng.random(len(full.regions)) < kept_share
    is_on[0] = True
    templates = np.zeros((2, len(full.regions), *layout.bins, 3), np.float32)
    for index, (top, left, rows, columns) in enumerate(layout.region_bins):
        own = rng.normal(size=(2, rows, columns, 3))
        templates[:, index, top : top + rows, left : left + columns] = own
    biases = rng.normal(size=templates.shape[:2]).astype(np.float32)
    return parsing.Model(layout, full.pruned(is_on), templates, biases)


def response(model, features, region, top, left):
    rows, columns = model.layout.bins
    patch = features[SLACK_BINS + top :, SLACK_BINS + left :][:rows, :columns]
    return ((model.templates[:, region] * patch).sum((1, 2, 3)) + model.biases[:, region]).max()


@pytest.mark.parametrize(
    ("grid", "terminals", "and_nodes"), [((1, 1), 1, 0), ((2, 3), 18, 18), ((3, 3), 36, 48)]
)
def test_the_full_graph_has_every_rectangle_and_every_cut(grid, terminals, and_nodes):
    graph = full_graph(*grid)
    assert (len(graph.terminals), sum(map(len, graph.and_nodes.values()))) == (terminals, and_nodes)


@given(st.lists(st.booleans(), min_size=18, max_size=18))
def test_pruning_keeps_exactly_the_trees_whose_terminals_are_all_on(flags):
    full, is_on = full_graph(2, 3), np.array([True, *flags[1:]])
    possible = {leaves for leaves in tilings(full) if is_on[list(leaves)].all()}
    pruned = full.pruned(is_on)
    assert tilings(pruned) == possible
    assert set(pruned.terminals) == set().union(*possible)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("seed", "kept_share"), [(0, 1.0), (1, 0.7), (2, 0.5)])
def test_the_spatial_dp_finds_the_best_tree_and_shifts(layout, seed, kept_share):
    rng = np.random.default_rng(seed)
    model = random_model(rng, layout, kept_share)
    features = rng.normal(size=(2, *np.add(layout.bins, (3, 4)), 3)).astype(np.float32)
    parses = parsing.parse(model, features)
    is_leaf, shifts = parsing.parse_trees(model, parses)
    trees = tilings(model.graph)
    for window, row, column in np.ndindex(parses.scores.shape):
        best = {
            region: max(
                response(model, features[window], region, row + down, column + across)
                for down, across in itertools.product(
                    *(range(-slack, slack + 1) for slack in layout.slack[region])
                )
            )
            for region in model.graph.terminals
        }
        expected = pytest.approx(max(sum(map(best.get, tree)) for tree in trees), abs=1e-3)
        assert parses.scores[window, row, column] == expected

        leaves = np.flatnonzero(is_leaf[:, window, row, column])
        moves = parsing.SHIFTS[shifts[leaves, window, row, column]]
        assert frozenset(leaves) in trees
        assert expected == sum(
            response(model, features[window], leaf, row + down, column + across)
            for leaf, (down, across) in zip(leaves, moves, strict=True)
        )


def worth(columns, path):
    total = sum(c.gains[i] for c, i in zip(columns, path, strict=True) if i != temporal.ABSENT)
    for column, before, now in zip(columns[1:], path, path[1:], strict=False):
        if now != temporal.ABSENT and before == temporal.ABSENT:
            total -= temporal.RETURN_COST
        elif now != temporal.ABSENT and not column.follows[before, now]:
            return -np.inf
    return total


@given(st.lists(st.integers(0, 3), min_size=1, max_size=5), st.integers(0, 1000))
def test_the_temporal_dp_finds_the_best_path(counts, seed):
    rng = np.random.default_rng(seed)
    columns = [
        temporal.Column(rng.normal(0.1, 0.3, now), rng.random((before, now)) < 0.5)
        for before, now in zip([0, *counts], counts, strict=False)
    ]
    paths = itertools.product(*([temporal.ABSENT, *range(count)] for count in counts))
    best = max(worth(columns, path) for path in paths)
    assert worth(columns, temporal.best_path(columns)) == pytest.approx(best)
