"""What users of other trackers have reported, with each method. Absences are in test_long_term."""

import cv2
import numpy as np
import pytest

from edge_tracker import Box, Tracker
from edge_tracker.methods import METHODS
from tests.helpers import follow, iou
from tests.scenes import BOX, PICTURE, staged, toy

TOY = toy()
STILL = staged((TOY, BOX))


@pytest.fixture(scope="module", params=METHODS)
def tracker(request):
    return Tracker(request.param, "cpu")


def assert_ends_on_the_target(tracker, scene, least_iou=0.5):
    last = follow(tracker, scene)[-1]
    assert last.state == "tracking"
    assert iou(last.box, Box(*scene[-1][1]).clipped(*PICTURE[2:])) > least_iou


@pytest.mark.parametrize(
    "box",
    [(5, 5, 500, 10), (5, 5, 10, 390), (64.7, 41.7, 32.6, 32.6), (-20, -20, 60, 60), PICTURE],
)
def test_an_awkward_box_stays_where_it_is_on_a_still_picture(tracker, box):
    assert_ends_on_the_target(tracker, [(STILL, box)] * 12)


@pytest.mark.parametrize(
    "convert",
    [
        lambda picture: picture[..., 1],
        lambda picture: picture[:-1, :-3, 1:2],
        lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA),
        lambda picture: picture[..., 1].astype(np.uint16) + np.uint16(29_000),
        np.asfortranarray,
    ],
    ids=["grey", "odd", "BGRA", "thermal", "columns first"],
)
def test_any_usual_array_is_a_frame(tracker, convert):
    boxes = [BOX.shifted(4 * number, 0) for number in range(10)]
    assert_ends_on_the_target(tracker, [(convert(staged((TOY, box))), box) for box in boxes])


@pytest.mark.parametrize("size", [(1, 1), (640, 2), (16_000, 8)])
def test_a_frame_of_any_shape_gives_a_box_inside_it(tracker, size):
    picture = cv2.resize(STILL, size)
    for result in follow(tracker, [(picture, (0, 0, *size))] * 4):
        assert result.box == pytest.approx(result.box.clipped(*size))


def test_on_black_frames_the_box_does_not_grow_and_the_target_is_lost(tracker):
    sure = follow(tracker, [(STILL, BOX)] * 3)[-1].confidence
    results = [tracker.update(np.zeros_like(STILL), number / 10) for number in range(40)]
    assert all(r.state != "tracking" and r.confidence < sure for r in results[3:])
    assert max(r.box.w * r.box.h for r in results if r.box) < 2 * BOX.w * BOX.h
    assert results[-1].state == "lost"
    assert_ends_on_the_target(tracker, [(STILL, BOX.shifted(200, 0))] * 3)  # selected again


def test_a_target_that_leaves_the_frame_is_not_claimed(tracker):
    def picture(number):
        wide = np.pad(staged(), ((0, 0), (0, 400), (0, 0)))
        wide[170:218, 560 + 8 * number :][:, :48] = cv2.resize(TOY, (48, 48))
        return wide[:, :640]

    results = follow(tracker, [(picture(number), (560, 170, 48, 48)) for number in range(36)])
    assert {result.state for result in results[20:]} == {"coasting"}


def test_a_sudden_pan(tracker):
    moved = BOX.shifted(150, 40)
    panned = staged((TOY, moved), pan=(150, 40))
    assert_ends_on_the_target(tracker, [(STILL, BOX)] * 10 + [(panned, moved)] * 15)


def test_passing_behind_a_pole(tracker):
    pole = np.full((9, 9, 3), 60, np.uint8), Box(290, 0, 30, 400)
    boxes = [BOX.shifted(4 * number, 0) for number in range(50)]
    assert_ends_on_the_target(tracker, [(staged((TOY, box), pole), box) for box in boxes])


def test_8_pixels_that_move_30_a_frame():
    dot = np.full((8, 8, 3), (20, 20, 240), np.uint8)
    boxes = [Box(20 + 30 * number, 200, 8, 8) for number in range(20)]
    scene = [(staged((dot, box)), box) for box in boxes]
    assert_ends_on_the_target(Tracker(backend="cpu"), scene, least_iou=0.3)
