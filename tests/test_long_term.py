"""Losing a target, not taking another for it, and finding it again."""

import tracemalloc

import cv2
import numpy as np
import pytest

from benchmarks import absences
from calib.confidence import fit_logistic
from edge_tracker import Box, InputError, Tracker
from edge_tracker.lookalikes import Lookalikes
from tests.helpers import box_option, edge_track, follow, json_lines, worst_iou
from tests.scenes import BOX, staged, toy

WITH_A_GRAPH = pytest.mark.parametrize("method", ["hybrid", "aog"])
RATE = 15


def play(tracker, pictures, box=BOX):
    first, *later = pictures
    tracker.init(first, box, 0.0)
    return [tracker.update(picture, number / RATE) for number, picture in enumerate(later, 1)]


@WITH_A_GRAPH
def test_the_car_is_followed_with_its_parts_and_repeatably(method, opening):
    results = follow(Tracker(method, "cpu"), opening)
    assert worst_iou([result.box for result in results], opening) > 0.6
    for result in results[1:]:
        assert result.parts
        assert all(part.overlap(result.box) > 0.05 for part in result.parts)
    assert results == follow(Tracker(method, "cpu"), opening)


@WITH_A_GRAPH
@pytest.mark.parametrize(
    "gap", [staged(), staged(seed=1), staged() * 0], ids=["gone", "cut", "blank"]
)
def test_an_absence_is_admitted_and_a_return_anywhere_is_found(method, gap):
    there = Box(540, 40, 48, 48)
    pictures = [staged((toy(), BOX))] * 8 + [gap] * 3 * RATE + [staged((toy(), there))] * 2 * RATE
    results = play(Tracker(method, "cpu"), pictures)
    absent, back = results[7 : 7 + 3 * RATE], results[7 + 3 * RATE :]
    assert [r.state for r in absent[: 2 * RATE - 1]] == ["coasting"] * (2 * RATE - 1)
    assert {r.state for r in absent[2 * RATE + 1 :]} == {"lost"}
    assert max(r.confidence for r in absent[3:]) < 0.5 < results[6].confidence
    found = back[RATE - 1 if method == "hybrid" else -1]
    assert found.state == "tracking" and found.box.overlap(there) > 0.6


def test_the_search_goes_on_however_long_the_target_is_gone(tracker):
    play(tracker, [staged((toy(), BOX))] * 3)
    assert {tracker.update(staged(), 600.0 * n).state for n in range(1, 20)} == {"lost"}
    there = Box(60, 320, 48, 48)
    results = [tracker.update(staged((toy(), there)), 20_000 + n / RATE) for n in range(RATE)]
    assert results[-1].box.overlap(there) > 0.6


@pytest.mark.parametrize("apart_px", [62, 150])
def test_a_twin_seen_beside_the_target_is_not_adopted_when_it_goes(tracker, apart_px):
    def scene(number, with_target):
        twin = (toy(), BOX.shifted(apart_px + number / 3, 6))
        return staged(twin, *[(toy(), BOX)] * with_target)

    present = [True] * 20 + [False] * 6 * RATE + [True] * RATE
    results = play(tracker, [scene(*step) for step in enumerate(present)])
    assert "tracking" not in {result.state for result in results[20 : 19 + 6 * RATE]}
    assert results[-1].state == "tracking" and results[-1].box.overlap(BOX) > 0.6


def test_a_lookalike_is_followed_and_gives_way_to_something_far_better():
    lookalikes, beside = Lookalikes(), BOX.shifted(60, 0)
    lookalikes.note(beside, -3.0, BOX, 0.0)
    assert all(lookalikes.explain(beside.shifted(20 * n, 0), -3.0, BOX, n) for n in range(1, 9))
    assert not lookalikes.explain(beside, -3.0, BOX, 9.0)
    assert not lookalikes.explain(beside.shifted(160, 0), 0.5, BOX, 9.0)


def test_a_half_hidden_target_is_held_with_fewer_parts(tracker):
    wall = np.full((8, 8, 3), 110, np.uint8)
    covers = [BOX._replace(y=BOX.y + max(48 - 3 * n, 24)).grown(1.0) for n in range(50)]
    pictures = [staged((toy(), BOX))] * 6 + [staged((toy(), BOX), (wall, c)) for c in covers]
    results = play(tracker, pictures)
    assert {result.state for result in results} == {"tracking"}
    assert results[-1].box.overlap(BOX) > 0.4


@WITH_A_GRAPH
def test_a_hidden_target_is_carried_along_when_the_camera_pans(method):
    pictures = [staged((toy(), BOX))] * 10 + [staged()] * 2
    pictures += [staged(pan=(12 * n, -5 * n)) for n in range(1, 13)]
    last = play(Tracker(method, "cpu"), pictures)[-1]
    assert last.state == "coasting"
    assert last.box.distance_to(BOX.shifted(144, -60)) < 24


@WITH_A_GRAPH
def test_nothing_is_learned_while_the_target_is_gone(method):
    tracker = Tracker(method, "cpu")
    play(tracker, [staged((toy(), BOX))] * 4 + [staged(seed=1)])
    examples = tracker._targets[1].follower.part_model.examples
    changes = examples.changes
    for seed in range(2, 12):
        tracker.update(staged(seed=seed % 3 + 1))
    assert examples.changes == changes


def test_memory_stops_growing(tracker):
    pictures = [
        staged((toy(), BOX.shifted(n, 0)), (toy(n + 1), BOX.shifted(90, 0))) for n in range(12)
    ]
    tracker.init(pictures[0], BOX)

    def held_bytes(rounds):
        for picture in (pictures * 5 + [staged()] * 12) * rounds:
            tracker.update(picture)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    warm, later = held_bytes(6), held_bytes(8)
    tracemalloc.stop()
    assert later < warm + 2e6


@WITH_A_GRAPH
def test_the_command_line_gives_parts_and_draws_the_graph(method, clip, opening, tmp_path):
    path, box = tmp_path / "graph.png", box_option(opening[0][1])
    done = edge_track("--input", clip, "--box", box, "--method", method, "--draw-graph", path)
    assert done.returncode == 0, done.stderr
    assert np.shape(json_lines(done.stdout)[-1]["parts"])[1] == 4
    picture = cv2.imread(str(path))
    for colour in (60, 160, 40), (200, 110, 20), (40, 40, 220):
        assert (picture[80:] == colour).all(2).sum() > 50


def test_there_is_no_graph_to_draw_in_pacnet(opening):
    tracker = Tracker("pacnet", "cpu")
    assert tracker.init(*opening[0]).parts == tracker.update(opening[1][0]).parts == ()
    with pytest.raises(InputError, match="hybrid or aog"):
        tracker.draw_graph()


@pytest.mark.parametrize("kind", absences.KINDS)
def test_derived_absences_are_labelled_by_what_they_show(kind):
    red = np.full((8, 8, 3), (0, 0, 255), np.uint8)
    boxes = [BOX.shifted(4 * n, n) for n in range(25)]
    clip = absences.Clip([(staged((red, box)), box) for box in boxes], 10.0)
    derived = absences.with_absence(clip, absences.Clip([(staged(seed=1), None)], 10.0), kind, 0)
    assert 25 <= sum(box is None for _, box in derived.shots) <= 30
    for number, (picture, box) in enumerate(derived.shots):
        shown = cv2.boundingRect(cv2.inRange(picture, (0, 0, 255), (0, 0, 255)))
        assert (shown[2] > 0) == (box is not None)
        assert not box or 30 <= number < 33 or shown == box


def test_the_calibration_recovers_known_odds():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20_000, 2))
    is_correct = rng.random(len(values)) < 1 / (1 + np.exp(-(values @ (2.0, -1.0) + 0.5)))
    assert fit_logistic(values, is_correct) == pytest.approx([2.0, -1.0, 0.5], abs=0.08)
