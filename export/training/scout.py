"""What the scout learns: to rank its object above every place in the whole batch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from export.data.expert_groups import VIEWS
from export.networks.expert import cell_offsets
from export.networks.scout import SHRINK, Scout, read_tokens

_POSITIVE_CELLS = 0.9
_NEGATIVE_CELLS = 1.8
_OWN_SCENE_LOG_WEIGHT = 1.5  # a real frame is all one scene, where things are more alike
_NEVER = -1e4


def scout_loss(scout: Scout, crops: Tensor, boxes: Tensor, shown: Tensor) -> Tensor:
    """Takes the expert's normalised crops. Each group's first view is the template."""
    features, objectness = scout(F.avg_pool2d(crops, SHRINK).float())
    templates = read_tokens(features[::VIEWS], boxes[::VIEWS, :2]) * scout.token_weights
    scores = (F.conv2d(features, templates, padding=1) + objectness).flatten(2)
    # Templates, groups, searched views, cells.
    scores = scores.transpose(0, 1).unflatten(1, (-1, VIEWS))[:, :, 1:]
    is_own = torch.eye(len(scores), dtype=torch.bool, device=scores.device)
    own = scores[is_own]

    across, down = cell_offsets(boxes)
    distances = torch.maximum(across.abs(), down.abs()).view(-1, VIEWS, own.shape[-1])[:, 1:]
    distances = distances.masked_fill(~shown.view(-1, VIEWS, 1)[:, 1:], torch.inf)
    is_positive = distances < _POSITIVE_CELLS
    right = own.masked_fill(~is_positive, _NEVER).logsumexp(2)
    nearby = own.masked_fill(distances < _NEGATIVE_CELLS, _NEVER).logsumexp((1, 2))
    elsewhere = scores.logsumexp((2, 3)).masked_fill(is_own, _NEVER).logsumexp(1)
    wrong = torch.logaddexp(nearby + _OWN_SCENE_LOG_WEIGHT, elsewhere)
    return F.softplus(wrong[:, None] - right)[is_positive.any(2)].mean()
