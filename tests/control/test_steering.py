import math
from contextlib import closing

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_tracker import Box, Frame, InputError
from edge_tracker.control import history
from edge_tracker.control.extent import extent_at
from edge_tracker.control.history import History, Still
from edge_tracker.control.link import Commands, Drop, DropAll, Moment, PickBox, PickPoint
from edge_tracker.control.steering import Steering
from tests.helpers import iou, smooth_picture
from tests.running import wait_for


def shares(box):
    return Box(*np.divide(box, (960, 540) * 2))


class Loop:
    """Plays the scene to its 110th frame and stays there, with no time to spare between frames."""

    def __init__(self, tracker, scene, shown_size=(960, 540)):
        self.tracker, self.scene, self.shown_size = tracker, scene, shown_size
        self.commands, self.history, self.number = Commands(), History(), -1
        self.steering = Steering(tracker, self.commands, self.history)

    def step(self):
        self.number += 1
        picture, self.truth = self.scene[min(self.number, 110)]
        time_s = self.number / 30
        self.results = self.tracker.update_all(picture, time_s, self.steering.present_ids)
        jpeg = cv2.imencode(".jpg", cv2.resize(picture, self.shown_size))[1].tobytes()
        self.history.add(Still(self.number, time_s, jpeg))
        frame, sample = Frame(picture), self.tracker.sample
        self.steering.obey(Moment(frame, self.number, time_s, self.results, 1.0, 30, sample))

    def ask(self, command):
        reply = self.commands.send(command)
        wait_for(lambda: self.step() or reply.done())
        self.step()
        return reply.result()


@pytest.fixture
def loop(tracker, scene):
    loop = Loop(tracker, scene)
    with closing(loop.steering):
        yield loop


@pytest.mark.parametrize("shown_size", [(960, 540), (640, 360)])
def test_a_pick_in_the_past_catches_up_while_other_targets_go_on(loop, scene, shown_size):
    loop.shown_size = shown_size
    other = loop.ask(PickBox(Box(0.6, 0.2, 0.1, 0.1)))
    while loop.number < 60:
        loop.step()
    assert iou(scene[5][1], loop.truth) == 0
    reply = loop.commands.send(PickBox(shares(scene[5][1]), frame_number=5, replace=False))
    while not reply.done():
        loop.step()
        assert list(loop.results) == [other]
    assert 65 < loop.number < 90
    loop.step()
    assert iou(loop.results[reply.result()].box, loop.truth) > 0.6


def test_a_point_becomes_the_object_under_it(loop, scene):
    id = loop.ask(PickPoint(*shares(scene[0][1]).centre))
    assert iou(loop.results[id].box, loop.truth) > 0.5


def test_commands_are_obeyed_in_order(loop):
    loop.commands.send(PickPoint(0.5, 0.5))
    loop.ask(DropAll())
    assert not loop.results
    ids = [loop.ask(PickBox(Box(x, 0.2, 0.1, 0.1), replace=False)) for x in (0.2, 0.4, 0.6)]
    loop.ask(Drop(ids[1]))
    assert list(loop.results) == [ids[0], ids[2]]
    only = loop.ask(PickBox(Box(0.2, 0.2, 0.1, 0.1)))
    assert list(loop.results) == [only] and only not in ids


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (PickBox(Box(0.5, 0.5, 0, 0)), "under a pixel"),
        (PickBox(Box(math.nan, 0.5, 0.1, 0.1)), "not finite"),
        (PickPoint(math.nan, 0.5), "outside the picture"),
        (PickPoint(0.5, 0.5, frame_number=999), "too old"),
        (Drop(7), "no target 7"),
    ],
)
def test_a_refused_command_leaves_the_target(loop, command, cause):
    id = loop.ask(PickBox(Box(0.2, 0.2, 0.1, 0.1)))
    with pytest.raises(InputError, match=cause):
        loop.ask(command)
    assert list(loop.results) == [id]


@pytest.mark.parametrize(("size", "interval_s"), [(10, 1), (history.MOST_BYTES // 21, 0.01)])
def test_history_is_bounded_in_time_and_in_bytes(size, interval_s):
    stills, jpeg = History(), bytes(size)
    for number in range(100):
        stills.add(Still(number, number * interval_s, jpeg))
    assert stills.first_from(0).number == 79


@pytest.mark.parametrize("size", [(12, 8), (40, 90), (260, 150)])
def test_a_click_finds_objects_of_any_size(size):
    picture, (w, h) = smooth_picture(960, 540) // 2, size
    picture[200 : 200 + h, 300 : 300 + w] = smooth_picture(w, h, seed=1) // 2 + (0, 60, 128)
    assert iou(extent_at(Frame(picture), 300 + 0.4 * w, 200 + 0.6 * h), (300, 200, w, h)) > 0.55


@given(st.integers(1, 60), st.integers(1, 60), st.floats(0, 1), st.floats(0, 1))
def test_a_click_anywhere_gives_a_box_in_the_frame(width, height, across, down):
    frame = Frame(np.zeros((height, width), np.uint8))
    x, y, w, h = extent_at(frame, across * width, down * height)
    assert min(x, y) >= 0 and min(w, h) >= 1 and x + w <= width + 1e-6 and y + h <= height + 1e-6
