"""PACNet's policy: it looks at the moved box and chooses search, stop, update or reinit."""

import torch
from torch import Tensor, nn

from edge_tracker.result import Action
from export.networks import observation as seen
from export.networks.observation import Observation

_EVIDENCE = 2 * (seen.SHIFTS + 2 * seen.BOX_CELLS) + 4 + 2
_UNITS = 96


class Policy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(_EVIDENCE, _UNITS),
            nn.ReLU(),
            nn.Linear(_UNITS, _UNITS),
            nn.ReLU(),
            nn.Linear(_UNITS, len(Action) + 1),
        )

    def forward(
        self,
        observation: Observation,
        features: Tensor,
        previous: Tensor,
        anchor: Tensor,
        action: Tensor,
        progress: Tensor,
    ) -> Tensor:
        """A logit for each action, and one for the chance that the box still has an IoU of 0.5.

        `anchor` is the box as the expert last placed it: comparing with it shows slow drift.
        `progress` is the actor's steps in this frame, and the frames since the anchor.
        """
        evidence = [action.abs() * 5, progress / 3]
        for earlier in (previous, anchor):
            similarity = observation.similarity(earlier, features) * 2 - 1
            evidence += [similarity.mean(1), similarity.amax(2), similarity[:, :, seen.SHIFTS // 2]]
        return self.layers(torch.cat(evidence, 1))
