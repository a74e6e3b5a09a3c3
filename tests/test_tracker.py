import math
import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_tracker import InputError, Tracker
from tests.helpers import FORMATS, follow, frame_in, iou, smooth_picture, worst_iou


def test_follows_the_car_and_admits_when_the_bridge_hides_it(tracker, scene):
    results = follow(tracker, scene)
    hidden = [number for number, (_, box) in enumerate(scene) if box is None]
    in_view = [*range(hidden[0] - 8), *range(hidden[-1] + 12, len(scene))]
    assert {results[n].state for n in in_view} == {"tracking"}
    assert np.mean([iou(results[n].box, scene[n][1]) for n in in_view]) > 0.75
    wholly_hidden = [results[n] for n in hidden[7:-7]]
    assert {result.state for result in wholly_hidden} == {"coasting"}
    assert max(r.confidence for r in wholly_hidden) < min(results[n].confidence for n in in_view)


def test_most_easy_frames_do_without_the_expert(tracker, opening):
    results = follow(tracker, opening)[1:]
    assert 0 < np.mean([result.used_expert for result in results]) < 0.5
    assert all(1 <= len(result.actions) <= 3 for result in results)


def test_a_still_target_does_not_drift(tracker, opening):
    picture, box = opening[0]
    tracker.init(picture, box)
    assert min(iou(tracker.update(picture).box, box) for _ in range(600)) > 0.85


def test_a_bad_array_is_refused_after_good_ones_of_its_shape(tracker, opening):
    follow(tracker, opening[:3])
    picture, box = opening[3]
    with pytest.raises(InputError, match="float64"):
        tracker.update(picture / 255)
    assert iou(tracker.update(picture).box, box) > 0.7


def test_more_effort_means_more_of_the_expert(scene):
    calls = [
        sum(
            result.used_expert
            for result in follow(Tracker(backend="cpu", effort=effort), scene[:90])
        )
        for effort in ("fast", "balanced", "accurate")
    ]
    assert calls[0] < calls[1] < calls[2]


@pytest.mark.parametrize("format", FORMATS)
def test_tracks_in_every_format_with_padded_rows(tracker, opening, format):
    results = follow(tracker, opening, lambda picture: frame_in(format, picture, padded=True))
    assert worst_iou([result.box for result in results], opening) > 0.65


@pytest.mark.parametrize("format", ["BGR", "NV12", "I420", "YUY2"])
def test_a_large_frame_is_never_converted_or_copied(tracker, opening, format):
    picture, box = opening[0]
    frame = frame_in(
        format, cv2.copyMakeBorder(picture, 0, 1620, 0, 2880, cv2.BORDER_WRAP), padded=True
    )
    tracemalloc.start()
    follow(tracker, opening[:9])
    tracker.init(*opening[0])
    small_peak_bytes = tracemalloc.get_traced_memory()[1]
    tracker.init(frame, box)
    for _ in range(8):
        tracker.update(frame)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < small_peak_bytes + frame.width * frame.height / 3


def test_a_reused_buffer_gives_the_same_track(tracker, opening):
    buffer = np.empty_like(opening[0][0])

    def into_buffer(picture):
        buffer[:] = picture
        return buffer

    assert follow(tracker, opening, into_buffer) == follow(tracker, opening)


def test_selecting_again_leaves_nothing_of_the_last_target(tracker, opening):
    follow(tracker, [(picture, (300, 100, 90, 60)) for picture, _ in opening])
    assert follow(tracker, opening) == follow(Tracker(backend="cpu"), opening)


def test_a_vanished_target_coasts_is_lost_and_is_found_elsewhere(tracker, opening):
    follow(tracker, opening)
    picture, box = opening[-1]
    gone = [tracker.update(np.zeros_like(picture)) for _ in range(90)]
    assert [result.state for result in gone[:55]] == ["coasting"] * 55
    assert {(result.state, result.box, result.confidence) for result in gone[65:]} == {
        ("lost", None, 0)
    }
    elsewhere = np.roll(picture, (-120, 330), (0, 1))
    last = [tracker.update(elsewhere) for _ in range(45)][-1]
    assert last.state == "tracking"
    assert iou(last.box, box._replace(x=box.x + 330, y=box.y - 120)) > 0.6


def test_loss_is_timed_by_the_timestamps(tracker, opening):
    picture, box = opening[0]
    tracker.init(picture, box, 1000.0)
    states = [tracker.update(np.zeros_like(picture), 1000 + 0.9 * n).state for n in (1, 2, 3)]
    assert states == ["coasting", "coasting", "lost"]


def test_a_clock_that_stops_or_steps_back_does_no_harm(tracker, opening):
    tracker.init(*opening[0], 5.0)
    boxes = [
        tracker.update(picture, 5.0 - n % 2 + n % 3 * 1e-9).box
        for n, (picture, _) in enumerate(opening[1:])
    ]
    assert worst_iou(boxes, opening[1:]) > 0.65


def test_the_box_follows_a_change_of_frame_size(tracker, opening):
    follow(tracker, opening[:10])
    for picture, box in opening[10:]:
        result = tracker.update(cv2.resize(picture, None, fx=2, fy=2))
        assert iou(result.box, np.multiply(box, 2)) > 0.65


def test_a_box_over_the_edge_is_cut_to_the_frame(tracker):
    assert tracker.init(smooth_picture(), np.array([-10, 200, 50.5, 100])).box == (0, 200, 40.5, 40)


@pytest.fixture(scope="module")
def shared_tracker():
    return Tracker(backend="cpu")


@given(
    st.floats(-0.5, 0.9),
    st.floats(-0.5, 0.9),
    st.floats(1, 400),
    st.floats(1, 400),
    st.integers(12, 321),
    st.integers(12, 241),
)
def test_any_selection_gives_finite_boxes_inside_the_frame(
    shared_tracker, x, y, w, h, width, height
):
    box = (x * width, y * height, w + max(0, -x * width) + 0.01, h + max(0, -y * height) + 0.01)
    shared_tracker.init(smooth_picture(width, height), box)
    for seed in (0, 0, 1, 2, 0):
        result = shared_tracker.update(smooth_picture(width, height, seed))
        left, top, w, h = result.box
        assert 0 <= left < left + w <= width + 1e-6
        assert 0 <= top < top + h <= height + 1e-6
        assert 0 <= result.confidence <= 1


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((400, 10, 20, 20), "outside the 320x240 frame"),
        ((-30, 10, 20, 20), "outside the 320x240 frame"),
        ((10, 10, 0, 20), "under a pixel"),
        ((0.4, 0.4, 0.1, 0.1), "in pixels"),
        ((10, 10, -5, 20), "under a pixel"),
        ((10, math.nan, 5, 20), "not finite"),
        ((10, 10, 5), "four numbers"),
        ("1234", "four numbers"),
        (None, "four numbers"),
    ],
)
def test_an_impossible_box_is_refused_and_the_target_is_kept(tracker, opening, box, cause):
    tracker.init(*opening[0])
    with pytest.raises(InputError, match=cause):
        tracker.init(smooth_picture(), box)
    assert iou(tracker.update(opening[1][0]).box, opening[1][1]) > 0.7


def test_update_needs_a_target(tracker):
    with pytest.raises(InputError, match="call init"):
        tracker.update(smooth_picture())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "kcf"}, "'kcf'"),
        ({"backend": "npu"}, "'npu'"),
        ({"threads": 0}, "threads is 0"),
        ({"effort": "max"}, "'max'"),
        ({"precision": "int4"}, "'int4'"),
        ({"expert": "dimp"}, "nanotrack:DIR"),
    ],
)
def test_unknown_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        Tracker(**options)
