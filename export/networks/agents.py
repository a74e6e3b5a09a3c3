"""PACNet's actor-critic and policy, whatever their observation network and size."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from edge_tracker.agents import LARGEST_GROWTH, LARGEST_SHIFT
from edge_tracker.result import Action

_FIRST_EXPLORATION = 0.03  # the standard deviation of an action, in box sizes


def columns(table: Tensor, *numbers: int) -> Tensor:
    """It exports as one operator, where indexing takes three."""
    return table.index_select(1, torch.tensor(numbers, device=table.device))


def move(boxes: Tensor, actions: Tensor) -> Tensor:
    """The paper's equation 1, on centre-and-size boxes."""
    return boxes + actions * columns(boxes, 2, 3, 2, 3)


class Observation(nn.Module):
    """The Siamese network that both agents see crops through. It returns their features."""

    crop_px: int
    context: float  # the paper's mu: a crop spans this many boxes

    def load_imagenet_weights(self) -> None:
        """A network with no pretrained form starts as it is."""


class Move(NamedTuple):
    action: Tensor  # in box sizes
    lstm_state: Tensor
    evidence: Tensor  # how the crop compares with the anchor, which the policy also reads


class Actor(nn.Module):
    """Finds the anchor, which is the box as the user or the expert last placed it, in a crop."""

    anchor_shape: tuple[int, ...]
    limits: Tensor

    def __init__(self, observation: Observation, summarise: nn.Module, units: int) -> None:
        super().__init__()
        self.observation, self.summarise = observation, summarise
        self.lstm = nn.LSTMCell(units, units)
        self.correction = zeroed(nn.Linear(units, 4))
        self.critic = nn.Linear(units, 1)
        self.log_exploration = nn.Parameter(torch.full((4,), math.log(_FIRST_EXPLORATION)))
        limits = torch.tensor([LARGEST_SHIFT, LARGEST_SHIFT, LARGEST_GROWTH, LARGEST_GROWTH])
        self.register_buffer("limits", limits, persistent=False)

    @property
    def state_size(self) -> int:
        return 2 * self.lstm.hidden_size

    def anchor(self, features: Tensor) -> Tensor:
        """What to keep of the anchor's crop."""
        return features

    def compare(self, anchor: Tensor, features: Tensor) -> Tensor:
        raise NotImplementedError

    def act(self, evidence: Tensor, hidden: Tensor) -> Tensor:
        return 0.2 * self.correction(hidden)

    def forward(self, anchor: Tensor, features: Tensor, lstm_state: Tensor) -> Move:
        evidence = self.compare(anchor, features)
        hidden, cell = self.lstm(self.summarise(evidence), lstm_state.chunk(2, 1))
        action = self.act(evidence, hidden).clamp(-self.limits, self.limits)
        return Move(action, torch.cat([hidden, cell], 1), evidence)

    def value(self, lstm_state: Tensor, frames_left: int) -> Tensor:
        """The critic: the reward expected from the state just seen to the end of the clip."""
        # Detached, since its error would swamp the actor's gradient in the layers that they share.
        return self.critic(lstm_state.chunk(2, 1)[0].detach())[:, 0] * frames_left


def zeroed(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Policy(nn.Module):
    def __init__(self, evidence: int, units: int) -> None:
        super().__init__()
        self.describe = nn.Linear(evidence, units)
        self.circumstances = nn.Linear(4 + 3, units)
        self.decide = nn.Sequential(
            nn.ReLU(), nn.Linear(units, units), nn.ReLU(), nn.Linear(units, len(Action) + 1)
        )

    def forward(self, step: Move, progress: Tensor) -> Tensor:
        """A logit for each action, and one for the chance that the moved box has an IoU of 0.5.

        `progress` is the actor's steps in this frame, the frames since the anchor, and the price of
        calling the expert.
        """
        circumstances = self.circumstances(torch.cat([step.action.abs() * 5, progress / 3], 1))
        return self.decide(self.describe(step.evidence) + circumstances)
