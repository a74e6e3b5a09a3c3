"""PACNet's actor-critic and policy, whatever their observation network and size."""

import math

import torch
from torch import Tensor, nn

from edge_tracker.agents import LARGEST_GROWTH, LARGEST_SHIFT
from edge_tracker.result import Action

_FIRST_EXPLORATION = 0.03  # the standard deviation of an action, in box sizes


def move(boxes: Tensor, actions: Tensor) -> Tensor:
    """The paper's equation 1, on centre-and-size boxes."""
    return boxes + actions * boxes[:, 2:].repeat(1, 2)


class Observation(nn.Module):
    """The Siamese network that both agents see crops through. It returns their features."""

    crop_px: int
    context: float  # the paper's mu: a crop spans this many boxes
    feature_shape: tuple[int, ...]

    def load_imagenet_weights(self) -> None:
        """A network with no pretrained form starts as it is."""


class Actor(nn.Module):
    limits: Tensor

    def __init__(self, observation: Observation, units: int) -> None:
        super().__init__()
        self.observation = observation
        self.lstm = nn.LSTMCell(units, units)
        self.correction = nn.Linear(units, 4)
        nn.init.zeros_(self.correction.weight)
        nn.init.zeros_(self.correction.bias)
        self.critic = nn.Linear(units, 1)
        self.log_exploration = nn.Parameter(torch.full((4,), math.log(_FIRST_EXPLORATION)))
        limits = torch.tensor([LARGEST_SHIFT, LARGEST_SHIFT, LARGEST_GROWTH, LARGEST_GROWTH])
        self.register_buffer("limits", limits, persistent=False)

    @property
    def state_size(self) -> int:
        return 2 * self.lstm.hidden_size

    def compare(self, previous: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The LSTM's input, and any estimate of the action that needs no memory."""
        raise NotImplementedError

    def act(self, estimate: Tensor, output: Tensor) -> Tensor:
        """The action, from that estimate and the LSTM's four outputs."""
        return estimate + 0.2 * output

    def forward(
        self, previous: Tensor, features: Tensor, lstm_state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The action, in box sizes, and the next LSTM state."""
        summary, estimate = self.compare(previous, features)
        hidden, cell = self.lstm(summary, lstm_state.chunk(2, 1))
        action = self.act(estimate, self.correction(hidden))
        return torch.maximum(torch.minimum(action, self.limits), -self.limits), torch.cat(
            [hidden, cell], 1
        )

    def value(self, lstm_state: Tensor, frames_left: int) -> Tensor:
        """The critic: the reward expected from the state just seen to the end of the clip."""
        # Detached, since its error would swamp the actor's gradient in the layers that they share.
        return self.critic(lstm_state.chunk(2, 1)[0].detach())[:, 0] * frames_left


class Policy(nn.Module):
    def __init__(self, evidence: int, units: int) -> None:
        super().__init__()
        self.describe = nn.Linear(evidence, units)
        self.circumstances = nn.Linear(4 + 3, units)
        self.decide = nn.Sequential(
            nn.ReLU(), nn.Linear(units, units), nn.ReLU(), nn.Linear(units, len(Action) + 1)
        )

    def evidence(self, features: Tensor, previous: Tensor, anchor: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(
        self, features: Tensor, previous: Tensor, anchor: Tensor, action: Tensor, progress: Tensor
    ) -> Tensor:
        """A logit for each action, and one for the chance that the box still has an IoU of 0.5.

        `anchor` is the features of the box as the expert last placed it. `progress` is the actor's
        steps in this frame, the frames since the anchor, and the price of calling the expert.
        """
        circumstances = self.circumstances(torch.cat([action.abs() * 5, progress / 3], 1))
        return self.decide(self.describe(self.evidence(features, previous, anchor)) + circumstances)
