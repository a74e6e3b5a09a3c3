"""The optimisation loop that every stage shares."""

import copy
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from export.networks.layers import Conv
from export.training import processes
from export.training.curves import log_figures

DrawExample = Callable[[np.random.Generator], tuple[np.ndarray, ...]]
# Takes a batch of examples. Returns the loss under "loss", and any other figures worth logging.
Objective = Callable[..., dict[str, Tensor]]

_MOST_WARM_UP_STEPS = 150
_DECAY_SHARE = 0.6
_SAVES = 10
_MOST_STEPS_UNSAVED = 500
_RATE_SHARES = {"backbone": 0.3, "scout": 3.0}  # one is pretrained, and the other tiny


class Recipe(NamedTuple):
    steps: int
    batch: int  # for each process
    rate: float
    weight_decay: float = 0.0
    muon: bool = False  # for filter matrices: it learns more than Adam from each example
    constant_rate: bool = False

    def rate_share(self, step: int) -> float:
        """Warm up, hold, and fall to nothing."""
        if self.constant_rate:
            return 1.0
        warm_up_steps = min(_MOST_WARM_UP_STEPS, self.steps / 10)
        return min(step / warm_up_steps, 1.0, (self.steps + 1 - step) / (self.steps * _DECAY_SHARE))


class Examples(Dataset[tuple[np.ndarray, ...]]):
    """Example i depends on i alone, so a resumed run sees what an unbroken one would."""

    def __init__(self, draw: DrawExample) -> None:
        self._draw = draw

    def __getitem__(self, index: int) -> tuple[np.ndarray, ...]:
        return self._draw(np.random.default_rng(index))


def _optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    dense = {m.direction for m in network.modules() if isinstance(m, Conv) and m.groups == 1}
    matrices: list[dict[str, Any]] = []
    others: list[dict[str, Any]] = []
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            rate = recipe.rate * _RATE_SHARES.get(name.partition(".")[0], 1.0)
            for_muon = recipe.muon and parameter in dense and min(parameter.shape) >= 16
            (matrices if for_muon else others).append({"params": [parameter], "peak_lr": rate})
    adam = torch.optim.Adam(others, betas=(0.9, 0.98), weight_decay=recipe.weight_decay, fused=True)
    if not matrices:
        return [adam]
    return [torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"), adam]


class _Training:
    """All that must survive an interruption."""

    def __init__(self, network: nn.Module, recipe: Recipe, checkpoint: Path) -> None:
        self._network, self._recipe, self._checkpoint = network, recipe, checkpoint
        self._optimisers = _optimisers(network, recipe)
        self.average, self.step = copy.deepcopy(network), 0
        if checkpoint.exists():
            saved = torch.load(checkpoint, map_location="cpu")
            self.step = saved["step"]
            network.load_state_dict(saved["latest"])
            self.average.load_state_dict(saved["weights"])
            for optimiser, state in zip(self._optimisers, saved["optimisers"], strict=True):
                optimiser.load_state_dict(state)

    def descend(self, loss: Tensor) -> None:
        self.step += 1
        parameters = list(self._network.parameters())
        self._network.zero_grad()
        loss.backward()
        processes.average([p.grad for p in parameters if p.grad is not None])
        nn.utils.clip_grad_norm_(parameters, 5.0, error_if_nonfinite=True)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * self._recipe.rate_share(self.step)
            optimiser.step()
        with torch.no_grad():
            for averaged, latest in zip(self.average.parameters(), parameters, strict=True):
                averaged.lerp_(latest, min(1.0, max(0.002, 10 / self.step)))

    def save(self) -> None:
        state = {
            "step": self.step,
            "weights": self.average.state_dict(),
            "latest": self._network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
        }
        partial = self._checkpoint.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(self._checkpoint)


def fit(
    network: nn.Module,
    draw: DrawExample,
    objective: Objective,
    recipe: Recipe,
    checkpoint: Path,
    workers: int = 0,
) -> None:
    """Train to the recipe's last step, carrying on from `checkpoint` if it exists.

    The network ends with a running average of its weights, which is the checkpoint's "weights".
    """
    training = _Training(network, recipe, checkpoint)
    rank, count = processes.rank(), processes.count()
    per_step = recipe.batch * count
    own_examples = range(training.step * per_step + rank, recipe.steps * per_step, count)
    batches = DataLoader(Examples(draw), recipe.batch, sampler=own_examples, num_workers=workers)
    device = next(network.parameters()).device
    save_every = max(1, min(_MOST_STEPS_UNSAVED, recipe.steps // _SAVES))
    figures = defaultdict(list)
    progress = tqdm(
        batches,
        checkpoint.stem,
        recipe.steps,
        initial=training.step,
        mininterval=2,
        disable=rank > 0,
    )
    for examples in progress:
        torch.manual_seed(training.step * count + rank)
        outcome = objective(*(part.to(device) for part in examples))
        training.descend(outcome["loss"])
        for name, value in outcome.items():
            figures[name].append(value.item())
        if training.step % save_every == 0 or training.step == recipe.steps:
            means = {name: round(float(np.mean(values)), 4) for name, values in figures.items()}
            figures.clear()
            if rank == 0:
                progress.set_postfix(means)
                log_figures(checkpoint.with_suffix(".jsonl"), training.step, means)
                training.save()
    network.load_state_dict(training.average.state_dict())
    processes.wait_for_all()
