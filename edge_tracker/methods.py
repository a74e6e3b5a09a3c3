"""Puts each method together from its parts."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from edge_tracker.agents import LearnedAgents
from edge_tracker.controller import Controller
from edge_tracker.effort import EFFORTS
from edge_tracker.errors import InputError
from edge_tracker.experts.choice import choose_expert
from edge_tracker.experts.protocol import Expert
from edge_tracker.geometry import Box
from edge_tracker.result import Result
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.program import Runtime

METHODS = ("hybrid", "pacnet")


class Follower(Protocol):
    def follow(self, frame: Frame, elapsed_s: float) -> Result: ...


# Starts on a target. The follower that it last returned must not be used again.
Select = Callable[[Frame, Box], Follower]


def choose_method(
    method: str, effort: str, expert: str | Expert | None, models: Models
) -> Callable[[Runtime], Select]:
    """Leaves in `models` the networks to load. What it returns takes one target's tensors."""
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}: use one of {', '.join(METHODS)}")
    if effort not in EFFORTS:
        raise InputError(f"unknown effort {effort!r}: use one of {', '.join(EFFORTS)}")
    make_expert = choose_expert(expert, models)

    def prepare(runtime: Runtime) -> Select:
        agents = LearnedAgents(runtime, models.actor_context)
        return partial(Controller, agents, make_expert(runtime), EFFORTS[effort])

    return prepare
