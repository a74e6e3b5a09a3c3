"""What the actor and the policy learn, from the actor's own attempts at following clips."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from edge_tracker.controller import MOST_STEPS
from edge_tracker.result import Action
from export.networks import observation as seen
from export.networks.actor import LSTM_UNITS, Actor, move
from export.networks.policy import Policy
from export.training.overlap import iou_and_giou

# The labels follow the paper's rewards (equations 4 to 6), with a stricter bar for stopping:
# our expert is cheap enough to be worth calling for a smaller gain.
_STOP_IOU = 0.78
_REINIT_IOU = 0.25
_SEARCH_GAIN = 0.03


class Attempt(NamedTuple):
    """One step of the actor, and what it then sees."""

    frame: int
    step: int
    action: Tensor
    box: Tensor
    features: Tensor
    previous: Tensor
    anchor: Tensor


def _crop(patches: Tensor, boxes: Tensor) -> Tensor:
    axis = (torch.arange(seen.CROP_PX, device=boxes.device) + 0.5) / seen.CROP_PX - 0.5
    unit_grid = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), 2) * seen.CONTEXT
    grid = boxes[:, None, None, :2] + unit_grid * boxes[:, None, None, 2:]
    return F.grid_sample(patches, grid, padding_mode="reflection", align_corners=False)


def _follow(
    actor: Actor, patches: Tensor, truth: Tensor, steps: int, motion: float
) -> Iterator[Attempt]:
    """Track each clip. The patches are centred on the object, so its motion is made up here."""
    frames = (patches.permute(1, 0, 4, 2, 3).float().contiguous() / 127.5 - 1).unbind()
    batch = len(patches)
    box = move(truth[:, 0], torch.randn_like(truth[:, 0]) * 0.02)
    observation = actor.observation
    anchor = previous = observation.inside_box(observation(_crop(frames[0], box)))
    lstm_state = box.new_zeros(batch, 2 * LSTM_UNITS)
    shakiness = torch.empty_like(box[:, :1]).exponential_() * motion
    for frame in range(1, len(frames)):
        jolt = torch.randn_like(box) * shakiness * box.new_tensor([1, 1, 0, 0])
        box = move(box, jolt.clamp(-1.5, 1.5))
        features = observation(_crop(frames[frame], box))
        for step in range(1, steps + 1):
            action, lstm_state = actor(previous, features, lstm_state)
            moved = move(box, action)
            box = moved.detach()
            features = observation(_crop(frames[frame], box))
            yield Attempt(frame, step, action, moved, features, previous, anchor)
        previous = observation.inside_box(features)


def actor_losses(
    actor: Actor, patches: Tensor, truth: Tensor, visible: Tensor
) -> dict[str, Tensor]:
    """Takes a batch of `draw_clip`'s clips."""
    steps = 2 if torch.rand(()) < 0.15 else 1
    losses, overlaps = [], []
    for attempt in _follow(actor, patches, truth, steps, motion=0.11):
        iou, giou = iou_and_giou(attempt.box, truth[:, attempt.frame])
        # Once the object is hidden or out of reach, the box is the expert's business.
        fair = visible[:, : attempt.frame + 1].all(1) & (iou > 0.2)
        losses.append(((1 - giou) * fair).mean())
        overlaps.append(iou.detach().mean())
    return {"loss": 5 * torch.stack(losses).mean(), "iou": torch.stack(overlaps).mean()}


def best_actions(iou: Tensor, iou_after_search: Tensor) -> Tensor:
    """The index in `Action` of the right choice, given what one more step would have reached."""
    index = list(Action).index
    search_pays = (iou_after_search > iou + _SEARCH_GAIN) & (iou_after_search >= _STOP_IOU)
    labels = torch.full_like(iou, index(Action.UPDATE), dtype=torch.long)
    labels[iou >= _STOP_IOU] = index(Action.STOP)
    labels[iou < _REINIT_IOU] = index(Action.REINIT)
    labels[search_pays] = index(Action.SEARCH)
    return labels


def policy_losses(
    policy: Policy, actor: Actor, patches: Tensor, truth: Tensor, visible: Tensor
) -> dict[str, Tensor]:
    """Takes a batch of `draw_clip`'s clips. The actor stays as it is."""
    with torch.no_grad():
        attempts = list(_follow(actor, patches, truth, MOST_STEPS, motion=0.2))
    ious = [iou_and_giou(a.box, truth[:, a.frame])[0] * visible[:, a.frame] for a in attempts]
    logits, labels = [], []
    for number, attempt in enumerate(attempts):
        progress = truth.new_tensor([attempt.step, attempt.frame]).expand(len(truth), 2)
        evidence = (attempt.features, attempt.previous, attempt.anchor, attempt.action, progress)
        logits.append(policy(actor.observation, *evidence))
        labels.append(best_actions(ious[number], ious[number + (attempt.step < MOST_STEPS)]))
    all_logits, all_labels = torch.cat(logits), torch.cat(labels)
    choice = F.cross_entropy(all_logits[:, :-1], all_labels)
    holding = F.binary_cross_entropy_with_logits(
        all_logits[:, -1], (torch.cat(ious) >= 0.5).float()
    )
    agreement = (all_logits[:, :-1].argmax(1) == all_labels).float().mean()
    return {"loss": choice + holding, "choice": choice, "holding": holding, "agreement": agreement}
