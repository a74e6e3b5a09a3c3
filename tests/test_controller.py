"""Algorithm 1, with scripted agents."""

from functools import partial

import numpy as np
import pytest

from edge_tracker import Action, Box, Finding, Frame, sample_bgr
from edge_tracker.agents import Step
from edge_tracker.controller import Controller, Team
from edge_tracker.effort import EFFORTS
from edge_tracker.sweep import sweep

FRAME = Frame(np.zeros((480, 640), np.uint8))
START = Box(100, 100, 40, 40)


class ScriptedActor:
    """Each step moves the box 2 px to the right."""

    def __init__(self, choices):
        self.choices = iter(choices)

    def anchor(self, frame, box):
        pass

    def step(self, frame, box, number, frames_since_anchor, price):
        choice = next(self.choices)
        merits = [{"update": 0.3, choice: 0.6}.get(action, 0) for action in Action]
        return Step(box._replace(x=box.x + 2), merits, 1.0)


class ScriptedExpert:
    """Finds the target 3 px below where it is told to look."""

    def __init__(self, score=0.9):
        self.score, self.likeness, self.looked_at, self.lessons = score, 1.0, [], []

    def select(self, frame, box):
        pass

    def look(self, frame, expected, zoom_out):
        self.looked_at.append(expected)
        return Finding(expected._replace(y=expected.y + 3), self.score, self.likeness)

    def learn(self, frame, box, frames):
        self.lessons.append(box)


def start(actor, expert):
    team = Team(actor, expert, EFFORTS["balanced"], lambda frame: partial(sample_bgr, frame), None)
    return Controller(team, FRAME, START)


@pytest.mark.parametrize(
    ("choices", "actions", "corner", "looks"),
    [
        ("stop", "stop", (102, 100), 0),
        ("search stop", "search stop", (104, 100), 0),
        ("search search stop", "search search stop", (106, 100), 0),
        ("search search search", "search search update", (106, 103), 1),
        ("update", "update", (102, 103), 1),
        ("search reinit", "search reinit", (100, 103), 1),
    ],
)
def test_each_choice_of_the_policy(choices, actions, corner, looks):
    expert = ScriptedExpert()
    result = start(ScriptedActor(choices.split()), expert).follow(FRAME, 1 / 30)
    assert result.actions == tuple(actions.split())
    assert result.box == (*corner, 40, 40)
    assert len(expert.looked_at) == 1 + looks  # one is on the first frame


def test_the_experts_correction_is_not_taken_for_motion():
    controller = start(ScriptedActor(["update", "stop"]), ScriptedExpert())
    assert [controller.follow(FRAME, 1 / 30).box.y for _ in range(2)] == [103, 103]


def test_the_expert_checks_on_an_actor_that_always_stops():
    controller = start(ScriptedActor(["stop"] * 40), ScriptedExpert())
    used = "".join("E" if controller.follow(FRAME, 1 / 30).used_expert else "." for _ in range(40))
    assert "." * 12 not in used
    assert "EE" not in used


@pytest.mark.parametrize(
    ("score", "state", "lessons"),
    [(0.9, "tracking", 1), (0.33, "tracking", 0), (0.1, "coasting", 0)],
)
def test_only_a_sure_sighting_is_learned_from(score, state, lessons):
    expert = ScriptedExpert(score)
    result = start(ScriptedActor(["update"]), expert).follow(FRAME, 1 / 30)
    assert (result.state, len(expert.lessons)) == (state, lessons)


@pytest.mark.parametrize(("choice", "state"), [("update", "tracking"), ("reinit", "coasting")])
def test_something_unlike_the_target_is_only_kept_if_the_actor_followed_it(choice, state):
    expert = ScriptedExpert()
    controller = start(ScriptedActor([choice]), expert)
    expert.score, expert.likeness = 0.38, 0.3
    assert (controller.follow(FRAME, 1 / 30).state, expert.lessons) == (state, [])


@pytest.mark.parametrize(("score", "state"), [(0.3, "lost"), (0.85, "tracking")])
def test_a_lost_target_is_only_regained_on_a_good_score(score, state):
    expert = ScriptedExpert(0.9)
    controller = start(ScriptedActor(["reinit"]), expert)
    expert.score = 0.0
    assert controller.follow(FRAME, 3.0).state == "lost"
    expert.score = score
    assert controller.follow(FRAME, 1 / 30).state == state


def test_a_hidden_target_coasts_the_way_it_was_going():
    expert = ScriptedExpert()
    controller = start(ScriptedActor(["stop", "stop", "reinit"]), expert)
    seen = [controller.follow(FRAME, 1 / 30) for _ in range(2)]
    expert.score = 0.0
    hidden = [controller.follow(FRAME, 1 / 30) for _ in range(5)]
    assert (np.diff([result.box.x for result in seen + hidden]) > 1).all()
    assert {result.actions for result in hidden} == {("reinit",)}


@pytest.mark.parametrize("start", [START, Box(-20, 460, 40, 40), Box(620, -20, 40, 40)])
def test_the_sweep_covers_the_whole_frame_nearest_first(start):
    places = sweep(start, (70, 70), Box(0, 0, 640, 480))
    assert next(places) == start
    centres = np.array([start.centre, *(box.centre for box in places)])
    points = np.mgrid[0:641:16, 0:481:16].reshape(2, -1).T
    assert np.abs(points[:, None] - centres).max(2).min(1).max() <= 35
    assert (np.diff(np.abs(centres - start.centre).max(1)) >= 0).all()


class Placed(ScriptedExpert):
    """Finds `box` with `score` in a close look, and `neighbour` in a wide one or beside it."""

    box, neighbour = START, None

    def look(self, frame, expected, zoom_out):
        if self.neighbour and (zoom_out > 1 or expected.meets(self.neighbour.box)):
            return self.neighbour
        return Finding(self.box, self.score, self.likeness)


def test_a_box_that_has_just_shrunk_is_not_learned():
    expert = Placed()
    controller = start(ScriptedActor(["update"] * 4), expert)
    controller.follow(FRAME, 1 / 30)
    expert.box = START._replace(w=16)
    assert {controller.follow(FRAME, 1 / 30).state for _ in range(3)} == {"tracking"}
    assert expert.lessons == [START]


@pytest.mark.parametrize(("score", "state"), [(0.9, "tracking"), (0.22, "coasting")])
def test_a_neighbour_is_taken_for_a_target_that_jumped_but_not_one_that_faded(score, state):
    expert = Placed()
    controller = start(ScriptedActor(["update"] * 2), expert)
    expert.score = score
    controller.follow(FRAME, 1 / 30)
    expert.score, expert.neighbour = 0.05, Finding(START.shifted(70, 0), 0.6)
    assert controller.follow(FRAME, 1 / 30).state == state
