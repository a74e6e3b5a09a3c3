"""Features, the SVM, the training set, scheduling, and what a lesson changes."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

from edge_tracker import Box, Frame, sample_bgr
from edge_tracker.aog import parsing, scheduling, temporal
from edge_tracker.aog.candidates import Candidate
from edge_tracker.aog.examples import Examples
from edge_tracker.aog.features import HOG_CHANNELS, features_of
from edge_tracker.aog.follower import CAPACITY
from edge_tracker.aog.history import History
from edge_tracker.aog.part_model import PartModel
from edge_tracker.aog.svm import fit_svm
from edge_tracker.flow import Still
from tests.scenes import BOX, PICTURE, staged, toy


def view(picture):
    return partial(sample_bgr, Frame(picture), most_taps=2)


@pytest.fixture
def model():
    return PartModel(view(staged((toy(), BOX))), BOX, PICTURE, CAPACITY)


@pytest.mark.parametrize("orientation", [0, 2, 7, 9, 13, 17])
def test_hog_puts_a_ramp_in_its_orientation(orientation):
    angle, (y, x) = orientation * np.pi / 9, np.mgrid[-12:12, -12:12]
    ramp = 128 + 7 * (x * np.cos(angle) + y * np.sin(angle))
    picture = np.dstack([np.full_like(ramp, 90), ramp, np.full_like(ramp, 30)]).round()
    hog = features_of(picture[None].astype(np.uint8))[0, 1, 1, :HOG_CHANNELS]
    # All four normalisations clip at 0.2, in the signed and in the unsigned channel.
    expected = np.zeros(HOG_CHANNELS)
    expected[[orientation, 18 + orientation % 9]] = 0.4
    expected[27:] = 0.2357 * 0.2
    np.testing.assert_allclose(hog, expected, atol=1e-3)


def test_the_svm_is_at_the_minimum_of_its_loss():
    rng = np.random.default_rng(0)
    is_positive = rng.random(60) < 0.4
    signs = np.where(is_positive, 1, -1)
    points = (rng.normal(size=(60, 8)) + 0.6 * signs[:, None]).astype(np.float32)
    coefficients = fit_svm(points @ points.T, is_positive, 3.0)
    weights = coefficients @ points
    shortfalls = np.maximum(1 - signs * (points @ weights), 0)
    np.testing.assert_allclose(weights, 2 * 3.0 * (shortfalls * signs) @ points, atol=1e-3)
    assert 0 < np.count_nonzero(coefficients) < 40


def test_median_flow_measures_shift_and_growth_and_admits_a_blank():
    before = staged((toy(), BOX))
    moved = BOX.shifted(5, -3).grown(1.08)
    window = BOX.grown(3)
    first, second, blank = (
        Still.of(view(picture), window, (96, 96))
        for picture in (before, staged((toy(), moved)), before * 0)
    )
    assert first.flow_to(second, BOX).overlap(moved) > 0.9
    assert blank.flow_to(blank, BOX) is None


def test_the_first_graph_is_pruned_and_tells_the_object_from_the_scene(model):
    graph = model.learned.model.graph
    assert graph.and_nodes[0] and 3 <= len(graph.terminals) < len(graph.regions)
    there = BOX.shifted(40, 28)
    best, *others = model.search(view(staged((toy(), there))), [BOX], 14, 4)
    assert best.box.overlap(there) > 0.75
    assert best.score > 0.7 > 0.5 > max(other.score for other in others)


def test_a_new_look_is_learned_and_the_first_templates_are_kept(model):
    first = model.learned.model.templates[0].copy()
    views = [view(staged((toy(seed), BOX))) for seed in (0, 5)]

    def scores():
        return [model.best_at(each, [BOX], 0)[0].score for each in views]

    assert scores()[1] < 0.7
    for shift in (-1, 0, 1):
        (seen,) = model.best_at(views[1], [BOX.shifted(shift, 0)], 0)
        model.examples.label(seen, seen.example, True)
    model.study(100, 1)
    assert min(scores()) > 0.85
    np.testing.assert_array_equal(model.learned.model.templates[0], first)


def test_the_structure_gives_up_a_part_that_keeps_changing(model):
    def corner_terminals():
        graph = model.learned.model.graph
        return [graph.area_shares[t] for t in graph.terminals if graph.coverage[t, 0] == 0]

    before = model.learned.model.graph.terminals
    for seed in range(1, 30):
        corner = Box(BOX.x, BOX.y, BOX.w / 3, BOX.h / 3)
        (seen,) = model.best_at(view(staged((toy(), BOX), (toy(seed), corner))), [BOX], 0)
        model.examples.label(seen, seen.example, True)
    model.study(100, 1)
    assert model.learned.model.graph.terminals != before
    assert len(corner_terminals()) >= 1


def test_only_the_parts_in_view_are_reported(model):
    cover = BOX._replace(y=BOX.y + BOX.h * 0.6)
    whole, half = (
        model.parts(model.best_at(view(staged((toy(), BOX), *extra)), [BOX], 0)[0])
        for extra in ([], [(np.full((8, 8, 3), 120, np.uint8), cover)])
    )
    assert sum(part.w * part.h for part in whole) == pytest.approx(BOX.w * BOX.h)
    assert half and all(part.y < cover.y - 5 for part in half)
    assert sum(part.w * part.h for part in half) < 0.9 * BOX.w * BOX.h


def test_scheduling_finds_the_same_best_place_and_drops_most_others(model):
    windows = model.wide_windows(view(staged((toy(), BOX.shifted(60, -30)))), [BOX])
    learned = model.learned
    full = parsing.parse(learned.model, windows.features).scores
    scheduled = scheduling.scheduled_scores(learned.model, learned.schedule, windows.features)
    is_kept = np.isfinite(scheduled)
    assert scheduled.argmax() == full.argmax()
    assert is_kept.mean() < 0.05
    np.testing.assert_allclose(scheduled[is_kept], full[is_kept], atol=1e-4)


def test_a_wide_parse_never_holds_every_patch_at_once(model):
    features = model.wide_windows(view(staged()), [BOX] * 4).features
    tracemalloc.start()
    parsing.parse(model.learned.model, features)
    scheduling.scheduled_scores(model.learned.model, model.learned.schedule, features)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 10_000_000


def test_the_temporal_dp_corrects_the_training_set():
    examples, here, there = Examples(30, 30), Box(0, 0, 10, 10), Box(50, 0, 10, 10)
    history = History(examples)

    def frame(flowed, *scored):
        candidates = [Candidate(box, score, np.zeros(1)) for box, score in scored]
        return history.extend(candidates, flowed, 0.3, 0.6), candidates

    def labels(candidates):
        return list(map(examples.label_of, candidates))

    frame([], (here, 0.4))
    _, (decoy, faint) = frame([here], (there, 0.65), (here, 0.35))
    _, doubtful = frame([there, here], (here, 0.5))
    assert labels(doubtful) == [None]
    chosen, sure = frame([here], (here, 0.9))
    assert chosen != temporal.ABSENT
    assert labels([faint, decoy, *doubtful, *sure]) == [True, False, True, True]


def test_a_positive_is_withdrawn_when_the_path_goes_elsewhere():
    examples, here, there = Examples(30, 30), Box(0, 0, 10, 10), Box(50, 0, 10, 10)
    history = History(examples)
    decoy, target, later = (
        Candidate(box, score, np.zeros(1))
        for box, score in ((there, 0.7), (here, 0.62), (here, 0.9))
    )
    history.extend([decoy, target], [], 0.3, 0.6)
    assert (examples.label_of(decoy), examples.label_of(target)) == (True, False)
    history.extend([later], [None, here], 0.3, 0.6)
    assert (examples.label_of(decoy), examples.label_of(target)) == (False, True)


def test_the_training_set_is_bounded_and_keeps_the_first_example():
    examples = Examples(12, 15)
    for key in range(200):
        examples.label(key, np.zeros(1), key % 2 == 0)
    keys, _, is_positive = examples.snapshot()
    assert (is_positive.sum(), (~is_positive).sum()) == (12, 15)
    assert {0, 198, 199} <= set(keys)
