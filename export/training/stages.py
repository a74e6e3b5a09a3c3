"""Trains each network in its stages, and keeps the better of an agent's two."""

import copy
import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from export.checkpoints import checkpoint_path, load_weights, save_weights
from export.data.clips import draw_clip
from export.data.expert_groups import draw_group
from export.data.library import Library
from export.networks.expert import Expert
from export.presets import Preset
from export.training import processes
from export.training.actor import a3c_losses, actor_merit, supervised_actor_losses
from export.training.expert import expert_losses
from export.training.loop import DrawExample, Examples, Objective, fit
from export.training.policy import policy_gradient_losses, policy_merit, supervised_policy_losses

_FIRST_UNSEEN_EXAMPLE = 10**12
_MOST_JUDGING_BATCHES = 150


@dataclass(frozen=True)
class Stages:
    library: Library
    preset: Preset
    run: Path
    start_from: Path | None
    device: torch.device
    workers: int

    def train_expert(self) -> None:
        torch.manual_seed(0)
        expert = Expert()
        self._start(expert, "expert", expert.backbone.load_imagenet_weights)
        self._fit(
            "expert",
            expert,
            partial(draw_group, library=self.library),
            partial(expert_losses, expert),
        )

    def train_actor(self) -> None:
        torch.manual_seed(0)
        actor = self.preset.actor()
        self._start(actor, "actor", actor.observation.load_imagenet_weights)
        objectives = {
            "supervised": partial(
                supervised_actor_losses, actor, self.preset.warm_start_trains_observation
            ),
            "a3c": partial(a3c_losses, actor),
        }
        self._train_agent("actor", actor, objectives, partial(actor_merit, actor))

    def train_policy(self) -> None:
        torch.manual_seed(0)
        policy = self.preset.policy()
        self._start(policy, "policy")
        actor = (
            load_weights(self.preset.actor(), self.run, "actor")
            .requires_grad_(False)
            .to(self.device)
        )
        objectives = {
            "supervised": partial(supervised_policy_losses, policy, actor),
            "gradient": partial(policy_gradient_losses, policy, actor),
        }
        self._train_agent(
            "policy",
            policy,
            objectives,
            partial(policy_merit, policy, actor),
        )

    def carry_over(self, name: str) -> None:
        """Take a network as it is from `start_from`, unless the run has its own."""
        own = checkpoint_path(self.run, name)
        if self.start_from and processes.rank() == 0 and not own.exists():
            shutil.copy(checkpoint_path(self.start_from, name), own)
        processes.wait_for_all()

    def _start(
        self, network: nn.Module, name: str, pretrain: Callable[[], None] | None = None
    ) -> None:
        if self.start_from:
            load_weights(network, self.start_from, name)
        elif pretrain:
            pretrain()
        network.to(self.device)

    def _fit(self, stage: str, network: nn.Module, draw: DrawExample, objective: Objective) -> None:
        fit(
            network,
            draw,
            objective,
            self.preset.recipes[stage],
            checkpoint_path(self.run, stage),
            self.workers,
        )

    def _train_agent(
        self,
        name: str,
        agent: nn.Module,
        objectives: Mapping[str, Objective],
        merit: Callable[..., Tensor],
    ) -> None:
        draw = partial(
            draw_clip,
            library=self.library,
            frames=1 + self.preset.clip_steps,
            patch_px=self.preset.patch_px,
        )
        stages = [f"{name}-{method}" for method in objectives]
        batches = max(
            1,
            min(
                _MOST_JUDGING_BATCHES, *(self.preset.recipes[stage].steps // 5 for stage in stages)
            ),
        )
        results, merits = {}, {}
        for stage, objective in zip(stages, objectives.values(), strict=True):
            self._fit(stage, agent, draw, objective)
            results[stage] = copy.deepcopy(agent)
            merits[stage] = self._judge(draw, merit, batches, self.preset.recipes[stages[-1]].batch)
        if processes.rank() == 0:
            best = max(merits, key=merits.__getitem__)
            save_weights(results[best], self.run, name)
            verdict = json.dumps({"kept": best, "reward": merits})
            (self.run / f"{name}.json").write_text(verdict + "\n")
            print(name, verdict)
        processes.wait_for_all()

    @torch.no_grad()
    def _judge(
        self, draw: DrawExample, merit: Callable[..., Tensor], batches: int, batch: int
    ) -> float:
        """The mean reward on clips that no stage drew, with the same luck each time."""
        torch.manual_seed(0)
        unseen = range(_FIRST_UNSEEN_EXAMPLE, _FIRST_UNSEEN_EXAMPLE + batches * batch)
        loader = DataLoader(Examples(draw), batch, sampler=unseen, num_workers=self.workers)
        total = sum(merit(*(part.to(self.device) for part in clips)).item() for clips in loader)
        return round(total / batches, 4)
