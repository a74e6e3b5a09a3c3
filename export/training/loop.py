"""The optimisation loop that every network shares."""

import copy
import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from export.networks.layers import Conv

DrawExample = Callable[[np.random.Generator], tuple[np.ndarray, ...]]
# Takes a batch of examples. Returns the loss under "loss", and any other figures worth logging.
Objective = Callable[..., dict[str, Tensor]]

_WARM_UP_STEPS = 150
_DECAY_SHARE = 0.6
_SAVE_EVERY_STEPS = 500
_AVERAGE_EVERY_STEPS = 5
_BACKBONE_RATE_SHARE = 0.3


class _Examples(Dataset[tuple[np.ndarray, ...]]):
    """Example i depends on i alone, so a resumed run sees what an unbroken one would."""

    def __init__(self, draw: DrawExample) -> None:
        self._draw = draw

    def __getitem__(self, index: int) -> tuple[np.ndarray, ...]:
        return self._draw(np.random.default_rng(index))


def _optimisers(network: nn.Module, rate: float) -> list[torch.optim.Optimizer]:
    """Muon for filter matrices, which learns more from each example; AdamW for the rest."""
    dense = {m.direction for m in network.modules() if isinstance(m, Conv) and m.groups == 1}
    matrices: list[dict[str, Any]] = []
    others: list[dict[str, Any]] = []
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            share = _BACKBONE_RATE_SHARE if name.startswith("backbone") else 1.0
            group = {"params": [parameter], "lr": rate * share, "peak_lr": rate * share}
            (matrices if parameter in dense and min(parameter.shape) >= 16 else others).append(
                group
            )
    adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
    if not matrices:
        return [adam]
    return [torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"), adam]


def fit(
    network: nn.Module,
    draw: DrawExample,
    objective: Objective,
    *,
    steps: int,
    batch: int,
    rate: float,
    workers: int,
    checkpoint: Path,
) -> None:
    """Train to `steps`, carrying on from `checkpoint` if it exists.

    The checkpoint's "weights" are a running average, so they are fit for export at any time.
    """
    optimisers = _optimisers(network, rate)
    average = copy.deepcopy(network)
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu")
        done = saved["step"]
        network.load_state_dict(saved["latest"])
        average.load_state_dict(saved["weights"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)

    figures = defaultdict(list)
    device = next(network.parameters()).device
    batches = DataLoader(
        _Examples(draw), batch, sampler=range(done * batch, steps * batch), num_workers=workers
    )
    progress = tqdm(batches, desc=checkpoint.stem, initial=done, total=steps, mininterval=5)
    for step, examples in enumerate(progress, done + 1):
        outcome = objective(*(part.to(device) for part in examples))
        network.zero_grad()
        outcome["loss"].backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0, error_if_nonfinite=True)
        schedule = min(step / _WARM_UP_STEPS, 1.0, (steps + 1 - step) / (steps * _DECAY_SHARE))
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * schedule
            optimiser.step()
        if step % _AVERAGE_EVERY_STEPS == 0:
            with torch.no_grad():
                for averaged, latest in zip(
                    average.parameters(), network.parameters(), strict=True
                ):
                    averaged.lerp_(latest, min(1.0, max(0.01, 50 / step)))
        for name, value in outcome.items():
            figures[name].append(value.item())

        if step % _SAVE_EVERY_STEPS == 0 or step == steps:
            means = {name: round(float(np.mean(values)), 4) for name, values in figures.items()}
            figures.clear()
            progress.set_postfix(means)
            with checkpoint.with_suffix(".jsonl").open("a") as log:
                print(json.dumps({"step": step, **means}), file=log)
            state = {
                "step": step,
                "weights": average.state_dict(),
                "latest": network.state_dict(),
                "optimisers": [optimiser.state_dict() for optimiser in optimisers],
            }
            torch.save(state, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
