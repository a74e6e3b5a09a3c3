"""The networks and training settings that go together."""

from collections.abc import Callable
from typing import NamedTuple

from export.networks.agents import Actor, Policy
from export.networks.compact import CompactActor, CompactPolicy
from export.networks.paper import PaperActor, PaperPolicy
from export.training.loop import Recipe

AGENTS = 12  # the paper's M
_CLIP_STEPS = 5  # the paper's L: the frames that follow the one with the given box


class Preset(NamedTuple):
    actor: Callable[[], Actor]
    policy: Callable[[], Policy]
    patch_px: int
    clip_steps: int
    # Keep pretrained features as they are until the layers on top of them make sense.
    warm_start_trains_observation: bool
    recipes: dict[str, Recipe]  # by stage, in training order


_EXPERT = Recipe(steps=40_000, batch=16, rate=2e-3, muon=True)
_PAPERS_OWN = Recipe(steps=40_000, batch=AGENTS, rate=1e-6, weight_decay=1e-4, constant_rate=True)

PRESETS = {
    "compact": Preset(
        CompactActor,
        CompactPolicy,
        patch_px=96,
        # Longer than the paper's clips, to span the time between the expert's calls.
        clip_steps=10,
        warm_start_trains_observation=True,
        recipes={
            "expert": _EXPERT,
            "actor-supervised": Recipe(steps=15_000, batch=16, rate=3e-3, muon=True),
            "actor-a3c": Recipe(steps=400, batch=AGENTS, rate=3e-5, weight_decay=1e-4),
            "policy-supervised": Recipe(steps=500, batch=AGENTS, rate=3e-3),
            "policy-gradient": Recipe(steps=1_200, batch=AGENTS, rate=1e-3, weight_decay=1e-4),
        },
    ),
    "paper": Preset(
        PaperActor,
        PaperPolicy,
        patch_px=256,
        clip_steps=_CLIP_STEPS,
        warm_start_trains_observation=False,
        recipes={
            "expert": _EXPERT,
            "actor-supervised": Recipe(steps=10_000, batch=AGENTS, rate=2e-4),
            "actor-a3c": _PAPERS_OWN,
            "policy-supervised": Recipe(steps=2_000, batch=AGENTS, rate=1e-4),
            "policy-gradient": _PAPERS_OWN,
        },
    ),
}
