"""Several targets in one tracker."""

import numpy as np
import pytest

from edge_tracker import Finding, InputError, Tracker
from tests.helpers import follow, iou

ELSEWHERE = (300, 100, 90, 60)


def test_each_target_is_followed_as_if_it_were_alone(tracker, opening):
    (first, car), *later = opening
    assert [tracker.add(first, box) for box in (car, ELSEWHERE)] == [1, 2]
    together = [tracker.results] + [tracker.update_all(picture) for picture, _ in later]
    for id, box in ((1, car), (2, ELSEWHERE)):
        alone = follow(Tracker(backend="cpu"), [(first, box), *later])
        assert [results[id] for results in together] == alone


def test_targets_in_batches_are_followed_as_if_alone(opening):
    (first, car), *later = opening[:12]
    tracker = Tracker("pacnet", "cpu", precision="fp32")
    boxes = [car.grown(0.9 + number / 100) for number in range(21)]
    for box in boxes:
        tracker.add(first, box)
    together = [tracker.update_all(picture) for picture, _ in later]
    assert any(results[1].used_expert for results in together)
    for id in (1, 16, 18, 21):  # at each end of a batch of 16, in one of 4, and left over
        alone = follow(tracker, [(first, boxes[id - 1]), *later])[1:]
        np.testing.assert_allclose([r[id].box for r in together], [r.box for r in alone], atol=0.05)


def test_ids_are_not_reused_until_the_next_init(tracker, opening):
    picture, car = opening[0]
    assert tracker.update_all(picture) == {}
    assert tracker.add(picture, ELSEWHERE, id=np.int64(7)) == 7
    assert tracker.add(picture, ELSEWHERE) == 8
    tracker.remove(8)
    assert tracker.add(picture, car) == 9
    assert tracker.ids == (7, 9)
    assert tracker.update(picture) is tracker.results[7]
    assert tracker.results[9].actions
    tracker.init(picture, car)
    assert tracker.add(picture, ELSEWHERE) == 2
    assert tracker.ids == (1, 2)


def test_a_target_catches_up_without_disturbing_the_others(tracker, opening):
    tracker.init(*opening[0], 50.0)
    late = tracker.add(*opening[0], 1.0)
    for number, (picture, _) in enumerate(opening[1:], 1):
        assert list(tracker.update_all(picture, 1 + number / 30, ids=[late])) == [late]
    assert iou(tracker.results[late].box, opening[-1][1]) > 0.65
    assert tracker.update_all(np.zeros_like(picture), 50.1, ids=[1])[1].state == "coasting"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda t, p: t.add(p, (-50, 0, 9, 9)), "outside"),
        (lambda t, p: t.add(p, ELSEWHERE, id=1), "already a target 1"),
        (lambda t, p: t.add(p, ELSEWHERE, id="car"), "whole number"),
        (lambda t, p: t.add(p, ELSEWHERE, id=-1), "whole number"),
        (lambda t, p: t.add(p, ELSEWHERE, "noon"), "timestamp"),
        (lambda t, p: t.remove(5), r"no target 5: the ids are \[1\]"),
        (lambda t, p: t.update_all(p, ids=[1, 5]), "no target 5"),
    ],
)
def test_a_refusal_changes_nothing(tracker, opening, call, cause):
    expected = follow(tracker, opening[:2])
    tracker.init(*opening[0])
    with pytest.raises(InputError, match=cause):
        call(tracker, opening[0][0])
    assert tracker.update_all(opening[1][0]) == {1: expected[1]}
    assert tracker.add(*opening[1]) == 2


def test_the_number_of_targets_is_limited(tracker, opening, monkeypatch):
    monkeypatch.setattr("edge_tracker.tracker.MOST_TARGETS", 2)
    for _ in range(2):
        tracker.add(*opening[0])
    with pytest.raises(InputError, match="at most 2 targets"):
        tracker.add(*opening[0])


def test_an_expert_object_is_never_shared_by_two_targets(opening):
    class Still:
        def select(self, frame, box):
            self.box = box

        def look(self, frame, expected, zoom_out):
            return Finding(self.box, 1.0)

        def learn(self, frame, box, frames):
            pass

    expert = Still()
    tracker = Tracker(backend="cpu", expert=expert)
    tracker.init(*opening[0])
    with pytest.raises(InputError, match="its own Tracker"):
        tracker.add(opening[0][0], ELSEWHERE)
    assert iou(expert.box, opening[0][1]) > 0.99


def test_a_sample_is_the_window_at_the_size_asked_for(tracker, opening):
    picture = opening[0][0]
    sample = tracker.sample(picture, (10, 20, 64, 32), (64, 32))
    np.testing.assert_array_equal(sample, picture[20:52, 10:74])
    for window, size, taps in (
        ((0, 0, 0, 9), (8, 8), 1),
        ((0, 0, 9, 9), (8, 0), 1),
        ((0, 0, 9, 9), (8, 8), 3),
    ):
        with pytest.raises(InputError):
            tracker.sample(picture, window, size, taps)
