from functools import partial

import cv2
import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from export.checkpoints import SHIPPED_WEIGHTS, load_networks
from export.data.clips import draw_clip
from export.data.expert_groups import draw_group
from export.data.library import Library
from export.graphs import ExpertGraph, conjugate_gradient
from export.networks import expert
from export.networks.compact import CompactActor, CompactPolicy
from export.presets import PRESETS
from export.training.actor import a3c_losses, actor_merit
from export.training.environment import Environment
from export.training.expert import expert_losses
from export.training.loop import Recipe, fit
from export.training.policy import policy_gradient_losses, policy_merit, roll_out


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="module")
def clips(library):
    return default_collate([draw_clip(np.random.default_rng(n), library, 6, 96) for n in range(36)])


@pytest.fixture
def shipped():
    return load_networks(SHIPPED_WEIGHTS, PRESETS["compact"])


def from_clips(clips):
    def draw(rng):
        index = rng.integers(len(clips[0]))
        return tuple(part[index].numpy() for part in clips)

    return draw


@torch.no_grad()
def judged(merit, *arguments):
    torch.manual_seed(0)
    return merit(*arguments).item()


def test_published_layouts_are_read_with_their_absences(library):
    assert [len(track.present) for track in library.tracks] == [12, 14, 13]


def test_photos_and_cutouts_are_read(footage, tmp_path):
    (tmp_path / "cutouts").mkdir()
    cv2.imwrite(str(tmp_path / "cutouts/a.png"), np.full((20, 30, 4), 255, np.uint8))
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((200, 300, 3), np.uint8))
    (tmp_path / "boxes.csv").write_text("\ufeffimage,x,y,w,h,label\r\na.png,10,20,30,40,cat\r\n")
    library = Library([footage], tmp_path, tmp_path / "cache")
    assert [(photo.box.tolist(), photo.label) for photo in library.photos] == [
        ([10, 20, 30, 40], "cat")
    ]
    assert [cutout.shape for cutout in library.cutouts] == [(20, 30, 4)]


def test_the_experts_examples_have_the_object_in_their_boxes(library, shipped):
    groups = default_collate([draw_group(np.random.default_rng(n), library) for n in range(6)])
    torch.manual_seed(0)
    assert expert_losses(shipped.expert, *groups)["iou"] > 0.55


def test_the_classifier_is_the_same_as_a_convolution_and_as_a_product():
    torch.manual_seed(0)
    ridge, weights = (
        torch.randn(1, expert.GRID**2, expert.RIDGE_CHANNELS),
        torch.randn(1, expert.RIDGE_WEIGHTS, 1),
    )
    torch.testing.assert_close(
        ExpertGraph(expert.Expert()).ridge_scores(ridge, weights).flatten(),
        (expert.ridge_samples(ridge) @ weights).flatten(),
    )


def test_conjugate_gradient_solves_the_ridge_system():
    torch.manual_seed(0)
    samples, target = torch.randn(20, 6).double(), torch.randn(1, 6).double()
    gram = samples.T @ samples
    weights = conjugate_gradient(gram, target, 0.5, torch.zeros_like(target), 6)
    torch.testing.assert_close(weights @ (gram + 0.5 * torch.eye(6)), target)


def test_the_state_is_the_frame_over_context_times_the_box():
    ramp = torch.arange(96, dtype=torch.uint8).view(1, 1, 1, 96, 1).expand(1, 2, 96, 96, 3)
    observation = torch.nn.Identity()
    observation.crop_px, observation.context = 12, 1.5
    world = Environment(
        observation, (ramp, torch.ones(1, 2, 4), torch.ones(1, 2, dtype=torch.bool)), 0.1
    )
    # 16 px wide and centred on x = 60, so the crop spans 48 to 72 in steps of 2.
    crop = world.observe(torch.tensor([[12, 0, 16, 16]]) / 48)
    assert ((crop[0, 0, 0] + 1) * 127.5).tolist() == pytest.approx(np.arange(48.5, 72, 2), abs=1e-3)


def test_a3c_alone_raises_the_actors_reward(clips, tmp_path):
    torch.manual_seed(0)
    actor = CompactActor()
    actor.belief.bias.data[:2] = -2  # it hardly moves the box
    before = judged(actor_merit, actor, *clips)
    fit(
        actor,
        from_clips(clips),
        partial(a3c_losses, actor),
        Recipe(200, 12, 3e-3),
        tmp_path / "a.pt",
    )
    assert judged(actor_merit, actor, *clips) > before + 0.2


def test_policy_gradient_alone_raises_the_policys_reward(clips, shipped, tmp_path):
    torch.manual_seed(0)
    policy, actor = CompactPolicy(), shipped.actor.requires_grad_(False)
    policy.decide[-1].bias.data[3] = 1  # a liking for reinit
    before = judged(policy_merit, policy, actor, *clips)
    fit(
        policy,
        from_clips(clips),
        partial(policy_gradient_losses, policy, actor),
        Recipe(20, 6, 3e-3),
        tmp_path / "p.pt",
    )
    assert judged(policy_merit, policy, actor, *clips) > before + 1


@torch.no_grad()
def test_a_frame_ends_at_its_first_choice_that_is_not_search(clips, shipped):
    torch.manual_seed(0)
    rollout = roll_out(CompactPolicy(), shipped.actor, clips, siblings=2, explore=True)
    frames = {
        tuple(c[t].tolist())
        for c, t in zip(rollout.choice.flatten(0, 1), rollout.taken.flatten(0, 1), strict=True)
    }
    assert frames == {(0,) * searches + (last,) for searches in range(3) for last in (1, 2, 3)}


def test_an_interrupted_training_resumes_to_the_same_weights(clips, tmp_path):
    def train(checkpoint, calls_allowed=99):
        torch.manual_seed(0)
        actor, calls = CompactActor(), iter(range(calls_allowed))

        def objective(*batch):
            if next(calls, None) is None:
                raise KeyboardInterrupt
            return a3c_losses(actor, *batch)

        fit(
            actor,
            from_clips(clips),
            objective,
            Recipe(6, 2, 1e-3, muon=True),
            tmp_path / checkpoint,
        )
        return actor.state_dict()

    with pytest.raises(KeyboardInterrupt):
        train("broken.pt", calls_allowed=4)
    torch.testing.assert_close(train("broken.pt", calls_allowed=2), train("whole.pt"))
    assert (tmp_path / "broken.jsonl").read_text() == (tmp_path / "whole.jsonl").read_text()
