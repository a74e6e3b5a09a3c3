"""Where a network's weights are kept: a training run's folder, or export/weights."""

from pathlib import Path
from typing import NamedTuple, TypeVar

import torch
from torch import nn

from edge_tracker.errors import InputError
from export.networks.agents import Actor, Policy
from export.networks.expert import Expert
from export.presets import Preset

SHIPPED_WEIGHTS = Path(__file__).with_name("weights")

Network = TypeVar("Network", bound=nn.Module)


class Networks(NamedTuple):
    actor: Actor
    policy: Policy
    expert: Expert


def checkpoint_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.pt"


def load_weights(network: Network, folder: Path, name: str) -> Network:
    path = checkpoint_path(folder, name)
    if not path.exists():
        raise InputError(f"{path} does not exist: train the {name} first")
    try:
        network.load_state_dict(torch.load(path, map_location="cpu")["weights"])
    except RuntimeError:
        raise InputError(
            f"{path} is damaged, or holds another preset's {name}: check --preset"
        ) from None
    return network


def load_networks(folder: Path, preset: Preset, supervised: bool = False) -> Networks:
    """With `supervised`, the agents are those from before reinforcement learning."""
    stage = "-supervised" if supervised else ""
    return Networks(
        load_weights(preset.actor(), folder, f"actor{stage}"),
        load_weights(preset.policy(), folder, f"policy{stage}"),
        load_weights(Expert(), folder, "expert"),
    )


def save_weights(
    network: nn.Module, folder: Path, name: str, dtype: torch.dtype = torch.float32
) -> None:
    """A checkpoint without the optimiser's state: enough to export, or to start from."""
    folder.mkdir(parents=True, exist_ok=True)
    weights = {key: value.to(dtype) for key, value in network.state_dict().items()}
    torch.save({"weights": weights}, checkpoint_path(folder, name))
