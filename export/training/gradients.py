"""The PACNet paper's losses (equations 7 to 11). Tensors are agents by frames."""

import torch
from torch import Tensor

DISCOUNT = 1.0


def returns(rewards: Tensor, discount: float = DISCOUNT) -> Tensor:
    """The discounted reward from each frame to the end of the clip."""
    total, totals = torch.zeros_like(rewards[:, 0]), []
    for reward in reversed(rewards.unbind(1)):
        total = reward + discount * total
        totals.append(total)
    return torch.stack(totals[::-1], 1)


def advantages(rewards: Tensor, values: Tensor, discount: float = DISCOUNT) -> Tensor:
    """Equation 7. Nothing follows a clip's last frame."""
    next_values = torch.cat([values[:, 1:], torch.zeros_like(values[:, :1])], 1)
    return rewards + discount * next_values - values


def actor_loss(advantage: Tensor, log_odds: Tensor) -> Tensor:
    """Equation 8."""
    return -(advantage.detach() * log_odds).mean()


def critic_loss(rewards: Tensor, values: Tensor, discount: float = DISCOUNT) -> Tensor:
    """Equation 9, with each frame's steps running to the end of the clip."""
    return (returns(rewards.detach(), discount) - values).square().mean()


def policy_loss(outcomes: Tensor, log_odds: Tensor) -> Tensor:
    """Equation 11: `outcomes` is the return that each frame's choices are credited with."""
    return -(outcomes.detach() * log_odds).sum(1).mean()


def above_siblings(outcomes: Tensor, siblings: int) -> Tensor:
    """Each agent's return less the mean of the others that played the same clip.

    This leaves equation 11's gradient unbiased, and takes out how hard the clip was.
    """
    grouped = outcomes.unflatten(0, (-1, siblings))
    return ((grouped - grouped.mean(1, keepdim=True)) * siblings / (siblings - 1)).flatten(0, 1)
