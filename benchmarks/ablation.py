"""What each part of the controller is worth: the PACNet paper's Table 1, efforts and baselines.

python -m benchmarks.ablation SEQUENCES [--supervised DIR] [--starts N] [--reverse]
"""

import math
from functools import partial
from pathlib import Path

import cv2

from benchmarks.rule import CorrelationRule, certain
from edge_tracker import Action, Box, Frame, Tracker
from edge_tracker.agents import Agents, Step
from edge_tracker.cli import options as opt
from edge_tracker.cli.evaluate import add_protocol_options
from edge_tracker.controller import Controller
from edge_tracker.effort import EFFORTS, Effort
from edge_tracker.evaluation.datasets import find_sequences
from edge_tracker.evaluation.report import evaluate
from edge_tracker.methods import Select, choose_team
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.program import Runtime

_BALANCED = EFFORTS["balanced"]
_UNCHECKED = _BALANCED._replace(most_frames_unchecked=math.inf)
# The least match that the rule accepts, and how often it calls the expert regardless.
_RULES = ((0.8, 4), (0.7, 6), (0.6, 8))


class _Restricted:
    """The learned agents, with only some actions open to the policy."""

    def __init__(self, agents: Agents, actions: set[Action]) -> None:
        self._agents, self._actions = agents, actions

    def anchor(self, frame: Frame, box: Box) -> None:
        self._agents.anchor(frame, box)

    def step(
        self, frame: Frame, box: Box, number: int, frames_since_anchor: int, price: float
    ) -> Step:
        # Without the expert, the count would grow past any that the policy was trained on.
        frames_since_anchor = min(frames_since_anchor, int(_BALANCED.most_frames_unchecked))
        step = self._agents.step(frame, box, number, frames_since_anchor, price)
        merits = zip(Action, step.merits, strict=True)
        return step._replace(merits=[m if a in self._actions else -math.inf for a, m in merits])


class _AlwaysExpert:
    def anchor(self, frame: Frame, box: Box) -> None:
        pass

    def step(
        self, frame: Frame, box: Box, number: int, frames_since_anchor: int, price: float
    ) -> Step:
        return certain(box, Action.UPDATE)


class _Variant(Tracker):
    def __init__(self, models: Path | None, effort: Effort, agents: Agents | set[Action]) -> None:
        super().__init__("pacnet", "cpu", models=models)
        make_team = choose_team("pacnet", "balanced", None, Models(models))

        def prepare(runtime: Runtime) -> Select:
            team = make_team(runtime)
            own = _Restricted(team.agents, agents) if isinstance(agents, set) else agents
            return partial(Controller, team._replace(agents=own, effort=effort))

        self._prepare = prepare
        self._spares.clear()


def variants(models: Path | None, supervised: Path | None) -> dict[str, Tracker]:
    trackers: dict[str, Tracker] = {
        "actor alone": _Variant(models, _UNCHECKED, {Action.STOP}),
        "search and stop": _Variant(models, _UNCHECKED, {Action.SEARCH, Action.STOP}),
        "no search": _Variant(models, _BALANCED, set(Action) - {Action.SEARCH}),
        **{effort: Tracker("pacnet", "cpu", effort=effort, models=models) for effort in EFFORTS},
        "expert on every frame": _Variant(models, _BALANCED, _AlwaysExpert()),
    }
    if supervised:
        trackers["supervised start"] = Tracker("pacnet", "cpu", models=supervised)
    for least_match, frames in _RULES:
        effort = _BALANCED._replace(most_frames_unchecked=frames)
        trackers[f"rule {least_match}/{frames}"] = _Variant(
            models, effort, CorrelationRule(least_match)
        )
    return trackers


def main() -> None:
    parser = opt.Parser("python -m benchmarks.ablation", "Score variants of the controller.")
    add_protocol_options(parser)
    parser.add_argument("--models", type=Path, metavar="DIR", help="instead of the packaged ones")
    parser.add_argument(
        "--supervised", type=Path, metavar="DIR", help="models from before reinforcement learning"
    )
    options = parser.parse_args()

    cv2.setNumThreads(1)
    trackers = variants(options.models, options.supervised)
    report = evaluate(find_sequences(options.folder), trackers, options.starts, options.reverse)
    print(report.table())
    report.save(options.output)


if __name__ == "__main__":
    main()
