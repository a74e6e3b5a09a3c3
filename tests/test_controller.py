"""Algorithm 1, with scripted agents."""

import numpy as np
import pytest

from edge_tracker import Action, Box, Finding, Frame
from edge_tracker.agents import Step
from edge_tracker.controller import Controller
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
        odds = {action: {"update": 0.3, choice: 0.6}.get(action, 0) for action in Action}
        return Step(box._replace(x=box.x + 2), odds, 1.0)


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
    result = Controller(
        ScriptedActor(choices.split()), expert, EFFORTS["balanced"], FRAME, START
    ).follow(FRAME, 1 / 30)
    assert result.actions == tuple(actions.split())
    assert result.box == (*corner, 40, 40)
    assert len(expert.looked_at) == 1 + looks  # one is on the first frame


def test_the_experts_correction_is_not_taken_for_motion():
    controller = Controller(
        ScriptedActor(["update", "stop"]), ScriptedExpert(), EFFORTS["balanced"], FRAME, START
    )
    assert [controller.follow(FRAME, 1 / 30).box.y for _ in range(2)] == [103, 103]


def test_the_expert_checks_on_an_actor_that_always_stops():
    controller = Controller(
        ScriptedActor(["stop"] * 40), ScriptedExpert(), EFFORTS["balanced"], FRAME, START
    )
    used = "".join("E" if controller.follow(FRAME, 1 / 30).used_expert else "." for _ in range(40))
    assert "." * 12 not in used
    assert "EE" not in used


@pytest.mark.parametrize(
    ("score", "state", "lessons"),
    [(0.9, "tracking", 1), (0.48, "tracking", 0), (0.1, "coasting", 0)],
)
def test_only_a_sure_sighting_is_learned_from(score, state, lessons):
    expert = ScriptedExpert(score)
    result = Controller(
        ScriptedActor(["update"]), expert, EFFORTS["balanced"], FRAME, START
    ).follow(FRAME, 1 / 30)
    assert (result.state, result.confidence, len(expert.lessons)) == (state, score, lessons)


@pytest.mark.parametrize(("choice", "state"), [("update", "tracking"), ("reinit", "coasting")])
def test_something_unlike_the_target_is_only_kept_if_the_actor_followed_it(choice, state):
    expert = ScriptedExpert()
    controller = Controller(ScriptedActor([choice]), expert, EFFORTS["balanced"], FRAME, START)
    expert.likeness = 0.3
    assert (controller.follow(FRAME, 1 / 30).state, expert.lessons) == (state, [])


@pytest.mark.parametrize(("score", "state"), [(0.65, "lost"), (0.85, "tracking")])
def test_a_lost_target_is_only_regained_near_its_usual_score(score, state):
    expert = ScriptedExpert(0.9)
    controller = Controller(ScriptedActor(["reinit"]), expert, EFFORTS["balanced"], FRAME, START)
    expert.score = 0.0
    assert controller.follow(FRAME, 3.0).state == "lost"
    expert.score = score
    assert controller.follow(FRAME, 1 / 30).state == state


def test_a_hidden_target_coasts_the_way_it_was_going():
    expert = ScriptedExpert()
    controller = Controller(
        ScriptedActor(["stop", "stop", "reinit"]), expert, EFFORTS["balanced"], FRAME, START
    )
    seen = [controller.follow(FRAME, 1 / 30) for _ in range(2)]
    expert.score = 0.0
    hidden = [controller.follow(FRAME, 1 / 30) for _ in range(5)]
    assert (np.diff([result.box.x for result in seen + hidden]) > 1).all()
    assert {result.actions for result in hidden} == {("reinit",)}


@pytest.mark.parametrize("start", [START, Box(-20, 460, 40, 40), Box(620, -20, 40, 40)])
def test_the_sweep_covers_the_whole_frame_nearest_first_and_repeats(start):
    places = sweep(start, 70, 640, 480)
    assert next(places) == start
    centres = np.array([start.centre, *(box.centre for box in iter(places.__next__, start))])
    points = np.mgrid[0:641:16, 0:481:16].reshape(2, -1).T
    assert np.abs(points[:, None] - centres).max(2).min(1).max() <= 35
    assert (np.diff(np.abs(centres - start.centre).max(1)) >= 0).all()
