"""What the policy learns: first the action that the paper rewards most, then by policy gradient."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from edge_tracker.controller import MOST_STEPS
from export.networks.agents import Actor, Move, Policy, move
from export.training import gradients, rewards
from export.training.environment import Environment
from export.training.rewards import REINIT, SEARCH, STOP, UPDATE

SIBLINGS = 3
PRICES = (-3.0, 5.0)  # the paper's rewards already charge 2 for calling the expert on a good box

_SHAKINESS = 0.14
_ENTROPY_BONUS = 0.02


class _Step(NamedTuple):
    made: Move
    box: Tensor
    iou: Tensor


class Rollout(NamedTuple):
    """Agents by frames, then by steps and by actions where that applies."""

    log_odds: Tensor
    holding_logit: Tensor
    iou: Tensor
    paper_rewards: Tensor
    choice: Tensor
    taken: Tensor  # whether the frame got as far as this step
    reward: Tensor
    final_iou: Tensor
    used_expert: Tensor


@torch.no_grad()
def _all_steps(
    actor: Actor, world: Environment, box: Tensor, anchor: Tensor, lstm_state: Tensor
) -> list[_Step]:
    """The actor's steps in one frame, had the policy let it take them all."""
    steps = []
    for _ in range(MOST_STEPS):
        made = actor(anchor, world.observe(box), lstm_state)
        box, lstm_state = move(box, made.action), made.lstm_state
        steps.append(_Step(made, box, world.iou(box)))
    return steps


def _where(condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
    return torch.where(condition.view(-1, *[1] * (chosen.ndim - 1)), chosen, otherwise)


def roll_out(
    policy: Policy, actor: Actor, clips: Sequence[Tensor], siblings: int, explore: bool
) -> Rollout:
    """Algorithm 1, with a price for the expert drawn for each clip."""
    world = Environment(actor.observation, clips, shakiness=_SHAKINESS, siblings=siblings)
    box = world.selection()
    agents = torch.arange(len(box), device=box.device)
    price = torch.empty_like(box[::siblings, 0]).uniform_(*PRICES).repeat_interleave(siblings)
    anchor = actor.anchor(world.observe(box))
    lstm_state, since_anchor = box.new_zeros(len(box), actor.state_size), torch.zeros_like(price)
    frames = []
    while world.frames_left:
        steps = _all_steps(actor, world, world.next_frame(box), anchor, lstm_state)
        since_anchor = since_anchor + 1
        outputs, options = [], []
        for number, step in enumerate(steps, 1):
            progress = torch.stack([torch.full_like(price, number), since_anchor, price], 1)
            outputs.append(policy(step.made, progress))
            after_search = steps[min(number, MOST_STEPS - 1)].iou
            options.append(rewards.policy_rewards(step.iou, after_search, number))
        logits, holding_logit = torch.stack(outputs, 1).split(4, 2)
        out_of_steps = torch.zeros_like(logits[0])
        out_of_steps[-1, SEARCH] = -1e4
        log_odds, paper_rewards = (logits + out_of_steps).log_softmax(2), torch.stack(options, 1)
        # Drawn either way, so that rollouts from one seed meet the same luck.
        noise = -torch.empty_like(log_odds).exponential_().log()
        choice = (log_odds + noise * explore).argmax(2)

        last = (choice != SEARCH).int().argmax(1)
        taken = torch.arange(MOST_STEPS, device=box.device) <= last[:, None]
        used_expert = choice[agents, last] != STOP
        actors_box = torch.stack([step.box for step in steps])[last, agents]
        box = _where(used_expert, world.demonstration(), actors_box)
        anchor = _where(used_expert, actor.anchor(world.observe(box)), anchor)
        lstm_state = torch.stack([step.made.lstm_state for step in steps])[last, agents]
        lstm_state = lstm_state * ~used_expert[:, None]
        since_anchor = since_anchor * ~used_expert

        final_iou = world.iou(box)
        earned = (paper_rewards.gather(2, choice[..., None])[..., 0] * taken).sum(1)
        reward = earned + rewards.frame_reward(final_iou, last + 1, used_expert, price)
        frames.append(
            (
                log_odds,
                holding_logit[..., 0],
                torch.stack([step.iou for step in steps], 1),
                paper_rewards,
                choice,
                taken,
                reward,
                final_iou,
                used_expert,
            )
        )
    return Rollout(*(torch.stack(part, 1) for part in zip(*frames, strict=True)))


def best_actions(iou: Tensor, paper_rewards: Tensor) -> Tensor:
    """The action that the paper rewards most. Where it is indifferent, the box is corrected."""
    labels = torch.where(iou >= rewards.GOOD_IOU, STOP, UPDATE)
    labels = torch.where(iou == 0, REINIT, labels)
    return torch.where((paper_rewards[..., SEARCH] > 0) & (iou < rewards.GOOD_IOU), SEARCH, labels)


def _with_holding(loss: Tensor, rollout: Rollout) -> dict[str, Tensor]:
    holding = F.binary_cross_entropy_with_logits(
        rollout.holding_logit, (rollout.iou >= 0.5).float()
    )
    return {
        "loss": loss + holding,
        "holding": holding,
        "reward": rollout.reward.mean(),
        "iou": rollout.final_iou.mean(),
        "expert_share": rollout.used_expert.float().mean(),
    }


def supervised_policy_losses(policy: Policy, actor: Actor, *clips: Tensor) -> dict[str, Tensor]:
    rollout = roll_out(policy, actor, clips, siblings=1, explore=True)
    labels = best_actions(rollout.iou, rollout.paper_rewards)
    return _with_holding(F.nll_loss(rollout.log_odds.flatten(0, 2), labels.flatten()), rollout)


def policy_gradient_losses(policy: Policy, actor: Actor, *clips: Tensor) -> dict[str, Tensor]:
    rollout = roll_out(policy, actor, clips, SIBLINGS, explore=True)
    chosen = rollout.log_odds.gather(3, rollout.choice[..., None])[..., 0]
    # A choice is only credited with what comes after it.
    outcomes = gradients.above_siblings(gradients.returns(rollout.reward), SIBLINGS)
    loss = gradients.policy_loss(outcomes, (chosen * rollout.taken).sum(2)) / outcomes.shape[1]
    entropy = -(rollout.log_odds.exp() * rollout.log_odds).sum(3).mean()
    return _with_holding(loss - _ENTROPY_BONUS * entropy, rollout)


def policy_merit(policy: Policy, actor: Actor, *clips: Tensor) -> Tensor:
    """The mean reward, without exploration."""
    return roll_out(policy, actor, clips, siblings=1, explore=False).reward.mean()
