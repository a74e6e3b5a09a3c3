"""Where a network's weights are kept: a training run's folder, or export/weights."""

from pathlib import Path
from typing import TypeVar

import torch
from torch import nn

from edge_tracker.errors import InputError

SHIPPED_WEIGHTS = Path(__file__).with_name("weights")

Network = TypeVar("Network", bound=nn.Module)


def checkpoint_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.pt"


def load_weights(network: Network, folder: Path, name: str) -> Network:
    path = checkpoint_path(folder, name)
    if not path.exists():
        raise InputError(f"{path} does not exist: train the {name} first")
    network.load_state_dict(torch.load(path, map_location="cpu")["weights"])
    return network


def save_weights(network: nn.Module, folder: Path, name: str) -> None:
    """A checkpoint without the optimiser's state: enough to export, or to start from."""
    folder.mkdir(parents=True, exist_ok=True)
    torch.save({"weights": network.state_dict()}, checkpoint_path(folder, name))
