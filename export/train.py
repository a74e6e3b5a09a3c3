"""Train the networks: python -m export.train --footage DIR --stills DIR --run DIR [NETWORK ...]"""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import torch

from export.checkpoints import checkpoint_path, load_weights
from export.data.clips import draw_clip
from export.data.expert_groups import draw_group
from export.data.library import Library
from export.networks.actor import Actor
from export.networks.expert import Expert
from export.networks.policy import Policy
from export.training.agents import actor_losses, policy_losses
from export.training.expert import expert_losses
from export.training.loop import fit


class Recipe(NamedTuple):
    steps: int
    batch: int
    rate: float


# In training order: the policy learns to judge the finished actor.
RECIPES = {
    "expert": Recipe(steps=40_000, batch=16, rate=2e-3),
    "actor": Recipe(steps=5_000, batch=16, rate=3e-3),
    "policy": Recipe(steps=3_000, batch=16, rate=2e-3),
}


def _train(name: str, library: Library, options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    network: torch.nn.Module
    if name == "expert":
        network = expert = Expert()
        if not options.start_from:
            expert.backbone.load_imagenet_weights()
        draw, objective = draw_group, partial(expert_losses, expert)
    elif name == "actor":
        network = actor = Actor()
        draw, objective = draw_clip, partial(actor_losses, actor)
    else:
        network = policy = Policy()
        actor = load_weights(Actor(), options.run, "actor").requires_grad_(False).to(options.device)
        draw, objective = draw_clip, partial(policy_losses, policy, actor)
    if options.start_from:
        load_weights(network, options.start_from, name)
    recipe = RECIPES[name]
    fit(
        network.to(options.device),
        partial(draw, library=library),
        objective,
        steps=options.steps or recipe.steps,
        batch=recipe.batch,
        rate=recipe.rate,
        workers=options.workers,
        checkpoint=checkpoint_path(options.run, name),
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m export.train", description="Train the networks."
    )
    parser.add_argument(
        "networks", nargs="*", metavar="NETWORK", help=f"of {', '.join(RECIPES)} (default: all)"
    )
    parser.add_argument(
        "--footage",
        type=Path,
        action="append",
        required=True,
        help="a folder of labelled sequences; may be repeated",
    )
    parser.add_argument("--stills", type=Path, required=True, help="photos, boxes.csv and cutouts/")
    parser.add_argument(
        "--run", type=Path, required=True, help="where checkpoints go; run again to resume"
    )
    parser.add_argument(
        "--start-from", type=Path, help="weights to begin with, such as export/weights"
    )
    parser.add_argument("--steps", type=int, help="instead of each network's own number")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--workers", type=int, default=1, help="processes that make examples")
    options = parser.parse_args(arguments)
    if unknown := set(options.networks) - set(RECIPES):
        parser.error(f"unknown network {unknown.pop()!r}: choose from {', '.join(RECIPES)}")

    cv2.setNumThreads(1)
    library = Library(options.footage, options.stills, options.run / "cache")
    for name in RECIPES:
        if name in options.networks or not options.networks:
            _train(name, library, options)


if __name__ == "__main__":
    main()
