"""The PACNet paper's rewards (equations 3 to 6), and our price on computation."""

import torch
from torch import Tensor

from edge_tracker.result import Action

SEARCH, STOP, UPDATE, REINIT = range(len(Action))

GOOD_IOU = 0.7
POOR_IOU = 0.5
SEARCH_GAIN = 0.03  # the paper's epsilon, which it gives no value for

# The paper's rewards move in steps, and none is for the box that a frame ends with. Without one,
# there would be no accuracy for a price to be weighed against.
_REWARD_PER_IOU = 10.0
_STEP_COST_IN_EXPERT_CALLS = 0.1


def actor_reward(iou: Tensor) -> Tensor:
    """Equation 3."""
    return torch.where(iou >= POOR_IOU, 2 * iou - 1, -1.0)


def search_reward(iou_gain: Tensor) -> Tensor:
    """Equation 4."""
    return (iou_gain >= SEARCH_GAIN).float() - (iou_gain < 0).float()


def stop_reward(iou: Tensor, step: int) -> Tensor:
    """Equation 5. Its ranges overlap at 0.5, where this gives 0, as equation 3 does."""
    return (iou >= GOOD_IOU).float() / step - (iou < POOR_IOU).float()


def expert_reward(iou: Tensor, delta: float) -> Tensor:
    """Equation 6. Its ranges overlap at delta, where this gives 1, or reinit never could."""
    return (iou <= delta).float() - (iou >= GOOD_IOU).float()


def policy_rewards(iou: Tensor, iou_after_search: Tensor, step: int) -> Tensor:
    """What each action would earn, in the order of `Action`: agents, 4."""
    rewards = (
        search_reward(iou_after_search - iou),
        stop_reward(iou, step),
        expert_reward(iou, POOR_IOU),
        expert_reward(iou, 0.0),
    )
    return torch.stack(rewards, 1)


def frame_reward(final_iou: Tensor, steps: Tensor, used_expert: Tensor, price: Tensor) -> Tensor:
    """Our addition: a frame's accuracy, less what was spent on it."""
    spent = used_expert.float() + _STEP_COST_IN_EXPERT_CALLS * (steps - 1)
    return _REWARD_PER_IOU * final_iou - price * spent
