"""What holds for any boxes, any window, and any order of calls."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from edge_tracker import Box, Frame, InputError, Tracker, sample_bgr
from edge_tracker.geometry import even_window, search_window, selected_box, typed_box
from edge_tracker.methods import METHODS
from edge_tracker.track import LOST_AFTER_S
from tests.helpers import FORMATS, frame_in, iou, smooth_picture
from tests.scenes import BOX, staged, toy

PICTURE = smooth_picture()
places, sides = st.floats(-300, 500), st.floats(1, 600)
boxes = st.builds(Box, places, places, sides, sides)


@given(boxes, boxes)
def test_overlap_is_symmetric_and_agrees_with_the_evaluations(one, other):
    assert one.overlap(other) == pytest.approx(other.overlap(one))
    assert one.overlap(other) == pytest.approx(iou(one, other), abs=1e-9)
    assert one.overlap(one) == pytest.approx(1)


@given(boxes, boxes, boxes)
def test_a_box_that_is_carried_there_and_back_is_unchanged(box, before, after):
    assert before.carried(before, after) == pytest.approx(after, abs=1e-6)
    assert box.carried(before, after).carried(after, before) == pytest.approx(box, abs=1e-6)


@given(boxes)
def test_a_thin_target_is_less_thin_in_its_window(box):
    window = even_window(box)
    assert window.centre == pytest.approx(box.centre, abs=1e-6)
    assert window.w > box.w and window.h > box.h
    assert (box.w / window.w) / (box.h / window.h) == pytest.approx((box.w / box.h) ** 0.5)
    square = box._replace(h=box.w)
    assert even_window(square) == pytest.approx(search_window(square))


@given(st.tuples(*[st.floats() | places] * 4))
def test_any_four_numbers_are_refused_or_cut_to_the_frame(values):
    try:
        x, y, w, h = box = selected_box(values, 320, 240)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert 0 <= x <= x + w <= 320 + 1e-9 and 0 <= y <= y + h <= 240 + 1e-9 and min(w, h) >= 1
        assert selected_box(box, 320, 240) == box


@given(
    boxes,
    st.sampled_from([",", ", ", " ", "\t", ";", "; "]),
    st.sampled_from(["  ", " ,", "()", "[]"]),
)
def test_a_box_reads_back_however_it_is_typed(box, between, ends):
    assert typed_box(ends[0] + between.join(map(str, box)) + ends[1]) == box


@given(
    st.sampled_from([name for name in FORMATS if name != "GRAY8"]),
    st.builds(Box, st.floats(4, 150), st.floats(4, 100), st.floats(1, 160), st.floats(1, 130)),
    st.tuples(st.integers(1, 64), st.integers(1, 64)),
    st.sampled_from([1, 2, 4]),
)
def test_every_format_gives_the_same_crop(format, window, size, taps):
    crop = sample_bgr(frame_in(format, PICTURE, padded=True), window, size, taps)
    exact = sample_bgr(Frame(PICTURE), window, size, taps)
    assert crop.shape == (size[1], size[0], 3)
    # Chroma planes may take fewer taps, which shows where one pixel covers much of the picture.
    is_fine = max(window.w / size[0], window.h / size[1]) < 16
    assert not is_fine or cv2.absdiff(crop, exact).mean() < 6


@given(boxes, st.sampled_from([1, 2, 4]))
def test_beyond_the_frame_a_crop_is_as_if_the_frame_had_a_grey_border(window, taps):
    bordered = cv2.copyMakeBorder(PICTURE, 300, 900, 300, 900, cv2.BORDER_CONSTANT, value=[128] * 3)
    crop = sample_bgr(Frame(PICTURE), window, (32, 32), taps)
    inside = sample_bgr(Frame(bordered), window.shifted(300, 300), (32, 32), taps)
    assert cv2.absdiff(crop, inside).max() <= 4


@given(boxes, st.booleans(), st.booleans(), st.booleans())
def test_a_turned_frame_is_cropped_as_it_looks(window, transpose, flip_rows, flip_columns):
    looks = PICTURE.transpose(1, 0, 2) if transpose else PICTURE
    looks = looks[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1].copy()
    turned = frame_in("NV12", PICTURE).turned(transpose, flip_rows, flip_columns)
    inside = window.clipped(turned.width - 2, turned.height - 2)
    if min(inside[2:]) > 4:
        crops = (sample_bgr(frame, inside, (32, 32)) for frame in (turned, Frame(looks)))
        assert cv2.absdiff(*crops).mean() < 6


_SEEN = staged((toy(), BOX))
SCENES = {
    "seen": _SEEN,
    "moved": staged((toy(), BOX.shifted(250, 90))),
    "gone": staged(),
    "black": np.zeros_like(_SEEN),
    "small and grey": _SEEN[::2, ::2, 1],
    "thermal": _SEEN[..., 1].astype(np.uint16) + np.uint16(29_000),
}
scenes = st.sampled_from(list(SCENES))
selections = st.sampled_from([BOX, Box(-5, 20, 900, 6), Box(60.5, 40.5, 2, 2), Box(0, 0, 640, 400)])


class Calls(RuleBasedStateMachine):
    """`unseen_s` is the time since each target was last reported as tracked."""

    def __init__(self, tracker):
        super().__init__()
        self.tracker, self.now_s, self.unseen_s, self.used_ids = tracker, 0.0, {}, set()
        for id in tracker.ids:
            tracker.remove(id)

    @rule(scene=scenes, box=selections)
    def init(self, scene, box):
        assert self.tracker.init(SCENES[scene], box, self.now_s).state == "tracking"
        self.unseen_s, self.used_ids = {1: 0.0}, {1}

    @precondition(lambda self: len(self.unseen_s) < 3)
    @rule(scene=scenes, box=selections)
    def add(self, scene, box):
        id = self.tracker.add(SCENES[scene], box, self.now_s)
        assert id not in self.used_ids
        self.unseen_s[id] = 0.0
        self.used_ids.add(id)

    @precondition(lambda self: len(self.unseen_s) > 1)
    @rule()
    def remove_the_oldest(self):
        self.tracker.remove(id := next(iter(self.unseen_s)))
        del self.unseen_s[id]

    @rule()
    def make_a_mistake(self):
        before = self.tracker.results
        for frame, box in (_SEEN, (700, 0, 9, 9)), (None, BOX):
            with pytest.raises(InputError):
                self.tracker.init(frame, box)
        assert self.tracker.results == before

    @precondition(lambda self: self.unseen_s)
    @rule(scene=scenes, elapsed_s=st.sampled_from([1 / 32, 0.75, 3600]), count=st.integers(1, 3))
    def update(self, scene, elapsed_s, count):
        height, width = SCENES[scene].shape[:2]
        for _ in range(count):
            self.now_s += elapsed_s
            for id, result in self.tracker.update_all(SCENES[scene], self.now_s).items():
                self.unseen_s[id] = (
                    0 if result.state == "tracking" else self.unseen_s[id] + elapsed_s
                )
                assert (result.state == "lost") == (self.unseen_s[id] > LOST_AFTER_S)
                assert (result.state == "lost") == (result.box is None)
                assert 0 <= result.confidence <= 1
                assert result.state == "tracking" or not result.parts
                for x, y, w, h in filter(None, [result.box, *result.parts]):
                    assert 0 <= x < x + w <= width + 1e-6 and 0 <= y < y + h <= height + 1e-6

    @invariant()
    def the_targets_are_those_asked_for(self):
        assert self.tracker.ids == tuple(self.unseen_s) == tuple(self.tracker.results)


@pytest.mark.parametrize("method", METHODS)
def test_any_order_of_calls_keeps_the_states_promises(method):
    tracker, few = Tracker(method, "cpu"), settings(max_examples=6, stateful_step_count=14)
    run_state_machine_as_test(lambda: Calls(tracker), settings=few)
