"""What the actor learns: first from the true boxes, then from equation 3's reward alone."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from export.networks.agents import Actor, move
from export.training import gradients
from export.training.environment import Environment
from export.training.overlap import iou_and_giou
from export.training.rewards import actor_reward

_SHAKINESS = 0.1
_WITHIN_REACH_IOU = 0.2


class Rollout(NamedTuple):
    """Each is agents by frames."""

    iou: Tensor
    following: Tensor  # generalised IoU with the first box, had that moved with the object
    fair: Tensor  # the object has not been hidden
    log_odds: Tensor
    values: Tensor


def roll_out(actor: Actor, clips: Sequence[Tensor], explore: bool) -> Rollout:
    """One action a frame. Exploring draws it from a Gaussian around the actor's own."""
    world = Environment(actor.observation, clips, shakiness=_SHAKINESS)
    box = followed = world.selection()
    anchor = actor.anchor(world.observe(box))
    lstm_state = box.new_zeros(len(box), actor.state_size)
    frames = []
    while frames_left := world.frames_left:
        box, followed = world.next_frame(box.detach()), world.carried(followed)
        action, lstm_state, _ = actor(anchor, world.observe(box), lstm_state)
        odds = torch.distributions.Normal(action, actor.log_exploration.exp())
        action = odds.sample() if explore else action
        box = move(box, action)
        value = actor.value(lstm_state, frames_left)
        following = iou_and_giou(box, followed)[1]
        frames.append(
            (world.iou(box), following, world.seen_throughout, odds.log_prob(action).sum(1), value)
        )
    return Rollout(*(torch.stack(part, 1) for part in zip(*frames, strict=True)))


def _with_critic(loss: Tensor, rollout: Rollout) -> dict[str, Tensor]:
    rewards = actor_reward(rollout.iou)
    critic = gradients.critic_loss(rewards, rollout.values)
    return {
        "loss": loss + 0.1 * critic,
        "critic": critic,
        "reward": rewards.mean(),
        "iou": rollout.iou.mean(),
    }


def supervised_actor_losses(
    actor: Actor, trains_observation: bool, *clips: Tensor
) -> dict[str, Tensor]:
    """It learns to follow the object. Learning to correct its box would not suit new objects."""
    actor.observation.requires_grad_(trains_observation)
    rollout = roll_out(actor, clips, explore=False)
    actor.observation.requires_grad_(True)
    # Once the object is hidden or out of reach, the box is the expert's business.
    counted = rollout.fair & (rollout.iou > _WITHIN_REACH_IOU)
    return _with_critic(5 * ((1 - rollout.following) * counted).mean(), rollout)


def a3c_losses(actor: Actor, *clips: Tensor) -> dict[str, Tensor]:
    """The agents' gradients are averaged, where A3C applies each as it comes."""
    rollout = roll_out(actor, clips, explore=True)
    advantage = gradients.advantages(actor_reward(rollout.iou), rollout.values)
    return _with_critic(gradients.actor_loss(advantage * rollout.fair, rollout.log_odds), rollout)


def actor_merit(actor: Actor, *clips: Tensor) -> Tensor:
    """The mean reward, without exploration."""
    return actor_reward(roll_out(actor, clips, explore=False).iou).mean()
