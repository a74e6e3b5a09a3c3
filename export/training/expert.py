"""What the expert learns: where the target is, and what IoU each cell's box will have."""

import torch
from torch import Tensor
from torch.nn import functional as F

from export.data.expert_groups import VIEWS
from export.networks import expert as net
from export.training.overlap import iou_and_giou
from export.training.scout import scout_loss

# For each searched view: the views that give its first and its recent template.
_FIRST = [1, 0, 0, 0]
_RECENT = [2, 2, 1, 1]
_POSITIVE_CELLS = 0.8
_NEGATIVE_CELLS = 1.3


def _jitter(boxes: Tensor, strength: Tensor | float) -> Tensor:
    """Remembered boxes come from the tracker or a hurried operator, so they are never exact."""
    noise = torch.randn_like(boxes) * strength
    return torch.cat(
        [boxes[:, :2] + noise[:, :2] * boxes[:, 2:], boxes[:, 2:] * (1.3 * noise[:, 2:]).exp()], 1
    )


def _ridge_scores(ridge: Tensor, boxes: Tensor, drifted: Tensor) -> Tensor:
    """Fit the classifier to two views and score the others, in the dual form: it is the smaller."""
    samples = net.ridge_samples(ridge).unflatten(0, (-1, VIEWS)).unbind(1)
    exact, rough = (
        net.ridge_labels(b).unflatten(0, (-1, VIEWS)).unbind(1) for b in (boxes, drifted)
    )
    penalty = 2 * net.RIDGE_PENALTY * torch.eye(2 * net.GRID**2, device=ridge.device)
    weights = {}
    for one, other in sorted(set(zip(_FIRST, _RECENT, strict=True))):
        seen = torch.cat([samples[one], samples[other]], 1)
        kernel = (seen @ seen.mT).float() + penalty
        duals, _ = torch.linalg.solve_ex(kernel, torch.cat([exact[one], rough[other]], 1))
        weights[one, other] = (seen * duals).sum(1, keepdim=True)
    memories = zip(_FIRST, _RECENT, strict=True)
    scores = [(view * weights[pair]).sum(2) for view, pair in zip(samples, memories, strict=True)]
    return torch.stack(scores, 1).flatten(0, 1)


def _predict(expert: net.Expert, crops: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    features = expert.embed(crops)
    # Often far off: a head that trusts the recent view would confirm its own mistakes.
    drifted = _jitter(boxes, 0.05 + 0.35 * torch.rand_like(boxes[:, :1]) ** 3)
    first = net.read_template(features.keys, _jitter(boxes, 0.02)).unflatten(0, (-1, VIEWS))[
        :, _FIRST
    ]
    recent = net.read_template(features.keys, drifted).unflatten(0, (-1, VIEWS))[:, _RECENT]
    chance = torch.rand(*first.shape[:2], 1, 1, device=crops.device)
    # A recent template may be the first one still, or have slipped onto something else.
    recent = torch.where(chance < 0.2, first, torch.where(chance > 0.94, recent.roll(1, 0), recent))
    ridge_scores = _ridge_scores(features.ridge, boxes, drifted)
    templates = torch.cat([first, recent], 2).flatten(0, 1)
    return expert.locate(features, templates, ridge_scores).float(), ridge_scores.float()


def expert_losses(
    expert: net.Expert, crops: Tensor, boxes: Tensor, shown: Tensor
) -> dict[str, Tensor]:
    """Takes a batch of `draw_group`'s groups."""
    crops, boxes, shown = crops.flatten(0, 1), boxes.flatten(0, 1).float(), shown.view(-1, 1)
    crops = crops.permute(0, 3, 1, 2).bfloat16().sub_(127.5).div_(127.5)
    with torch.autocast(crops.device.type, torch.bfloat16):
        raw, ridge_scores = _predict(expert, crops, boxes)

    logits, places, log_sizes = net.decode(raw)
    logits, predicted = logits[:, 0], torch.cat([places, log_sizes.exp()], 1).mT
    iou, giou = iou_and_giou(predicted, boxes[:, None])
    across, down = net.cell_offsets(boxes)
    distance = torch.maximum(across.abs(), down.abs()).flatten(1)
    positive = (distance < _POSITIVE_CELLS) & shown
    near = (distance < _NEGATIVE_CELLS) & shown
    closeness = net.ridge_labels(boxes)[..., 0] * shown

    wanted = iou.detach() * positive
    focus = torch.where(positive, 1.0, logits.detach().sigmoid() * ~near)
    errors = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    quality = (errors * focus).sum() / positive.sum()
    # Tracking takes the best cell, so also train the ranking itself.
    misranked = logits.logsumexp(1, True) - logits.masked_fill(~near, -1e4).logsumexp(1, True)
    ranking = (misranked * shown).sum() / shown.sum()
    # An absence is only admitted if even the best cell is low.
    absence = (F.softplus(logits.amax(1, keepdim=True)) * ~shown).sum() / len(shown)
    weights = closeness * near
    box = ((1 - giou) * weights).sum() / weights.sum()
    residuals = ridge_scores.flatten(1) - closeness
    ridge = torch.where(closeness > 0.05, residuals, residuals.relu()).square().sum(1).mean()
    best_iou = (iou.gather(1, logits.argmax(1, keepdim=True)) * shown).sum() / shown.sum()
    scout = scout_loss(expert.scout, crops, boxes, shown)
    loss = 0.3 * scout + quality + 0.3 * ranking + 0.5 * absence + 3 * box + 0.5 * ridge
    return {
        "loss": loss,
        "quality": quality,
        "ranking": ranking,
        "absence": absence,
        "box": box,
        "ridge": ridge,
        "scout": scout,
        "iou": best_iou,
    }
