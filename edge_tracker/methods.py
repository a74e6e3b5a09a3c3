"""Puts each method together from its parts."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from edge_tracker import scout
from edge_tracker.agents import LearnedAgents
from edge_tracker.aog.follower import GraphFollower
from edge_tracker.aog.part_model import PartModel
from edge_tracker.controller import Controller, Team
from edge_tracker.effort import EFFORTS
from edge_tracker.errors import InputError
from edge_tracker.experts.choice import choose_expert
from edge_tracker.experts.protocol import Expert
from edge_tracker.geometry import Box, View
from edge_tracker.result import Result
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.program import Runtime
from edge_tracker.track import Track

METHODS = ("hybrid", "pacnet", "aog")

_MOST_TAPS = 2


class Follower(Protocol):
    @property
    def track(self) -> Track: ...

    @property
    def part_model(self) -> PartModel | None: ...

    def follow(self, frame: Frame, elapsed_s: float) -> Result: ...


# Starts on a target. The follower that it last returned must not be used again.
Select = Callable[[Frame, Box], Follower]


def view_of(runtime: Runtime, frame: Frame) -> View:
    return lambda window, size: runtime.sample(frame, window, size, _MOST_TAPS)


def choose_team(
    method: str, effort: str, expert: str | Expert | None, models: Models
) -> Callable[[Runtime], Team]:
    make_expert = choose_expert(expert, models)
    if method == "pacnet":
        for name in scout.NETWORKS:
            del models.networks[name]
    return lambda runtime: Team(
        LearnedAgents(runtime, models.actor_context),
        make_expert(runtime),
        EFFORTS[effort],
        partial(view_of, runtime),
        None if method == "pacnet" else scout.Scout(runtime),
    )


def choose_method(
    method: str, effort: str, expert: str | Expert | None, models: Models
) -> Callable[[Runtime], Select]:
    """Leaves in `models` the networks to load. What it returns takes one target's tensors."""
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}: use one of {', '.join(METHODS)}")
    if effort not in EFFORTS:
        raise InputError(f"unknown effort {effort!r}: use one of {', '.join(EFFORTS)}")
    if method == "aog":
        if expert is not None:
            raise InputError("the aog method has no expert: leave it out, or use another method")
        models.networks.clear()
        return lambda runtime: partial(GraphFollower, partial(view_of, runtime))
    make_team = choose_team(method, effort, expert, models)
    return lambda runtime: partial(Controller, make_team(runtime))
