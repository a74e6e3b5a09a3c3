"""Each expected value is worked out by hand from the PACNet paper."""

import math

import pytest
import torch
from torch import tensor

from edge_tracker import Action
from export.networks.agents import move
from export.training import gradients, rewards
from export.training.policy import best_actions


def test_equation_1_moves_and_scales_by_the_box_size():
    moved = move(tensor([[100.0, 50, 40, 20]]), tensor([[0.25, -0.5, 0.1, -0.2]]))
    assert moved.tolist() == [[110, 40, 44, 16]]


def test_equation_3_the_actors_reward():
    assert rewards.actor_reward(tensor([0, 0.49, 0.5, 0.75, 1])).tolist() == [-1, -1, 0, 0.5, 1]


def test_equation_4_search():
    assert rewards.search_reward(tensor([-0.001, 0, 0.029, 0.03, 0.4])).tolist() == [-1, 0, 0, 1, 1]


@pytest.mark.parametrize("step", [1, 2, 3])
def test_equation_5_stop(step):
    earned = rewards.stop_reward(tensor([0.49, 0.51, 0.69, 0.7, 0.9]), step)
    assert earned.tolist() == pytest.approx([-1, 0, 0, 1 / step, 1 / step])


def test_equation_6_update_and_reinit():
    iou = tensor([0, 0.3, 0.6, 0.7])
    earned = dict(zip(Action, rewards.policy_rewards(iou, iou + 0.1, 2).T.tolist(), strict=True))
    assert earned == {
        "search": [1, 1, 1, 1],
        "stop": [-1, -1, 0, 0.5],
        "update": [1, 1, 0, -1],
        "reinit": [1, 0, 0, -1],
    }


def test_the_price_is_paid_for_the_expert_and_for_further_steps():
    earned = rewards.frame_reward(
        tensor([0.8] * 3), tensor([1, 1, 3]), tensor([False, True, False]), tensor(2.0)
    )
    assert earned.tolist() == pytest.approx([8, 6, 7.6])


def test_the_warm_start_copies_the_best_rewarded_action():
    iou, after_search = tensor([0.8, 0.4, 0.4, 0.0]), tensor([0.8, 0.8, 0.4, 0.0])
    labels = best_actions(iou, rewards.policy_rewards(iou, after_search, 1))
    assert [list(Action)[label] for label in labels] == ["stop", "search", "update", "reinit"]


REWARDS, VALUES = tensor([[1.0, 0.5, -1]]), tensor([[0.2, 0.4, -0.5]])


@pytest.mark.parametrize(
    ("discount", "expected"), [(1, [1.2, -0.4, -0.5]), (0.5, [1.0, -0.15, -0.5])]
)
def test_equation_7_the_advantage(discount, expected):
    assert gradients.advantages(REWARDS, VALUES, discount)[0].tolist() == pytest.approx(expected)


def test_equation_8_the_actors_loss_does_not_train_the_critic():
    advantage = tensor([[2.0, -1]], requires_grad=True)
    log_odds = tensor([[0.5, 0.25]]).log().requires_grad_()
    loss = gradients.actor_loss(advantage, log_odds)
    loss.backward()
    assert loss.item() == pytest.approx(-(2 * math.log(0.5) - math.log(0.25)) / 2, abs=1e-6)
    assert (log_odds.grad.tolist(), advantage.grad) == ([[-1, 0.5]], None)


@pytest.mark.parametrize(("discount", "errors"), [(1, [0.3, -0.9, -0.5]), (0.5, [0.8, -0.4, -0.5])])
def test_equation_9_the_critics_loss(discount, errors):
    expected = sum(error**2 for error in errors) / 3
    assert gradients.critic_loss(REWARDS, VALUES, discount).item() == pytest.approx(expected)


def test_equation_11_the_policys_loss():
    outcomes, odds = tensor([[3.0, 3], [-1, -1]]), tensor([[0.5, 0.25], [0.1, 1]])
    expected = -(3 * math.log(0.5 * 0.25) - math.log(0.1)) / 2
    assert gradients.policy_loss(outcomes, odds.log()).item() == pytest.approx(expected)


def test_each_agent_is_measured_against_the_others_on_its_clip():
    outcomes = torch.tensor([[1.0], [2], [6], [10], [10], [10]])
    assert gradients.above_siblings(outcomes, 3)[:, 0].tolist() == [-3, -1.5, 4.5, 0, 0, 0]
