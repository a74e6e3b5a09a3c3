"""The networks as the tracker calls them: with named tensors and explicit state.

Only the learned layers follow the export's precision. Coordinates and the ridge classifier stay
in FP32, since FP16 steps by 2 px across a 4K frame. There is no branch or loop in any graph, so
that each can be captured in a CUDA graph. The first dimension is the targets: shapes are given for
one, and every graph takes any number.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from export.networks import expert as net
from export.networks.agents import Actor, Policy, columns, move
from export.networks.layers import unit_length
from export.networks.scout import CHANNELS as SCOUT_CHANNELS
from export.networks.scout import SHRINK, Scout

_BOX = (1, 4)
_TEMPLATES = (1, 2 * net.TEMPLATE_TOKENS, net.CHANNELS)
_CLASSIFIER = (1, net.RIDGE_WEIGHTS, 1)
_MOMENTS = (1, net.RIDGE_WEIGHTS + 1, net.RIDGE_WEIGHTS)

_PRIOR_SIGMA_WINDOWS = 0.33
_RESIZE_PENALTY = 0.15
# How far apart two boxes are: their edges' distances across and down, added, in box sizes.
_EDGE_SHARES = [[1], [1], [0.5], [0.5]]
_SAME_OBJECT_BOXES = 0.32
_OTHER_OBJECT_BOXES = 1.0
_FIRST_FRAME_SHARE = 0.25
_SOLVER_STEPS = 4
_TILE_PX = (128, 192)
_TYPICAL_SPREADS = 1.5 * SCOUT_CHANNELS
_WHITENING_PENALTY = 1.0


class Graph(nn.Module):
    inputs: Mapping[str, tuple[int, ...]]
    outputs: tuple[str, ...]

    def lowered(self, *tensors: Tensor) -> list[Tensor]:
        """The tensors in the precision of the learned layers."""
        return [tensor.to(next(self.parameters()).dtype) for tensor in tensors]


def _agents_crop(actor: Actor) -> tuple[int, ...]:
    return 1, 3, actor.observation.crop_px, actor.observation.crop_px


class AgentsGraph(Graph):
    """One step of the actor, and what the policy makes of it.

    `decision` is the moved box, a logit for each action, and one for the box still holding.
    """

    outputs = ("decision", "next_lstm_state")

    def __init__(self, actor: Actor, policy: Policy) -> None:
        super().__init__()
        self.actor, self.policy = actor, policy
        self.inputs = {
            "agents_crop": _agents_crop(actor),
            "anchor": (1, *actor.anchor_shape),
            "lstm_state": (1, actor.state_size),
            "box": _BOX,
            "progress": (1, 3),
        }

    def forward(
        self, crop: Tensor, anchor: Tensor, lstm_state: Tensor, box: Tensor, progress: Tensor
    ) -> tuple[Tensor, ...]:
        crop, anchor, lstm_state, progress = self.lowered(crop, anchor, lstm_state, progress)
        step = self.actor(anchor, self.actor.observation(crop), lstm_state)
        decision = [move(box, step.action.float()), self.policy(step, progress).float()]
        return torch.cat(decision, 1), step.lstm_state.float()


class AnchorGraph(Graph):
    """What the actor keeps of a box that the user or the expert has placed."""

    outputs = ("anchor",)

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.actor = actor
        self.inputs = {"agents_crop": _agents_crop(actor)}

    def forward(self, crop: Tensor) -> tuple[Tensor, ...]:
        return (self.actor.anchor(self.actor.observation(*self.lowered(crop))).float(),)


def _of_cell(table: Tensor, ranks: Tensor) -> Tensor:
    """The best cell's column of a table that is batch, values, cells."""
    return table.gather(2, ranks.argmax(2, keepdim=True).expand(-1, table.shape[1], -1))


class ExpertGraph(Graph):
    """Boxes are centre and size, in window sides from the window's centre.

    `prior` is the logarithms of the expected size, and how far to trust the window's place, 0 to 1.
    `finding` is the chosen box, the IoU expected of it, and the ridge classifier's score for it.
    `rival` is the same for the best candidate apart from it, with a score of 0 if there is none.
    `descriptor` is the middle nine tokens of a template of the chosen box, at unit length in all.
    """

    outputs = ("finding", "rival", "descriptor", "keys", "ridge_features")
    neighbours: Tensor

    def __init__(self, expert: net.Expert) -> None:
        super().__init__()
        self.expert = expert
        self.inputs = {
            "search_crop": (1, 3, net.CROP_PX, net.CROP_PX),
            "prior": (1, 3, 1),
            "templates": _TEMPLATES,
            "classifier": _CLASSIFIER,
        }
        self.register_buffer("neighbours", torch.eye(9).view(1, 9, 3, 3) / 3)

    def ridge_scores(self, ridge: Tensor, classifier: Tensor) -> Tensor:
        """`ridge_samples(ridge) @ classifier` as maps, without building the samples."""
        by_place = classifier.view(-1, 9, net.RIDGE_CHANNELS) @ ridge.transpose(1, 2)
        return F.conv2d(by_place.view(-1, 9, net.GRID, net.GRID), self.neighbours, padding=1)

    def forward(
        self, crop: Tensor, prior: Tensor, templates: Tensor, classifier: Tensor
    ) -> tuple[Tensor, ...]:
        crop, templates, classifier = self.lowered(crop, templates, classifier)
        features = self.expert.embed(crop)
        ridge_scores = self.ridge_scores(features.ridge, classifier)
        raw = self.expert.locate(features, templates, ridge_scores)
        # From here, tensors are batch, values, cells, which broadcasts quickly.
        logits, centres, log_sizes = net.decode(raw.float())
        scores, likeness = logits.sigmoid(), ridge_scores.float().flatten(2)
        boxes = torch.cat([centres, log_sizes.exp()], 1)

        log_size, trust = prior.split([2, 1], 1)
        farness = (centres * centres).sum(1, keepdim=True) * (-0.5 / _PRIOR_SIGMA_WINDOWS**2)
        resizing = (log_sizes - log_size).abs().sum(1, keepdim=True)
        ranks = scores * (1 + trust * (farness.exp() - 1)) * torch.exp(-_RESIZE_PENALTY * resizing)
        table = torch.cat([boxes, scores, likeness], 1)
        best, score, _ = _of_cell(table, ranks).split([4, 1, 1], 1)
        unlike = (boxes - best).abs() / columns(best, 2, 3, 2, 3)
        apart = (unlike * boxes.new_tensor(_EDGE_SHARES)).sum(1, keepdim=True)

        # Neighbouring cells see the same object, and their mean box is steadier than any one.
        same_object = (apart < _SAME_OBJECT_BOXES).float()
        votes = (scores + 1e-4).square() * same_object
        box = boxes @ votes.mT / votes.sum(2, keepdim=True)
        finding = torch.cat([box, score, (likeness * same_object).amax(2, keepdim=True)], 1)
        others = table * (apart > _OTHER_OBJECT_BOXES).float()
        rival = _of_cell(others, others[:, 4:5])
        keys = features.keys.float()
        descriptor = net.read_template(keys, box, 3).flatten(1) / 3
        return finding.flatten(1), rival.flatten(1), descriptor, keys, features.ridge.float()


class MemoryGraph(Graph):
    """Learns from the last search. `lesson` is the target's box in its window, then how far the
    first template, the recent one and the classifier's statistics move towards this view, 0 to 1.
    """

    outputs = ("next_templates", "next_moments", "next_classifier")

    def __init__(self) -> None:
        super().__init__()
        self.inputs = {
            "keys": (1, net.GRID**2, net.CHANNELS),
            "ridge_features": (1, net.GRID**2, net.RIDGE_CHANNELS),
            "lesson": (1, 7),
            "templates": _TEMPLATES,
            "moments": _MOMENTS,
            "first_moments": _MOMENTS,
            "classifier": _CLASSIFIER,
        }

    def forward(
        self,
        keys: Tensor,
        ridge: Tensor,
        lesson: Tensor,
        templates: Tensor,
        moments: Tensor,
        first_moments: Tensor,
        classifier: Tensor,
    ) -> tuple[Tensor, ...]:
        box = lesson[:, :4]
        kept = templates.view(-1, 2, net.TEMPLATE_TOKENS, net.CHANNELS)
        kept = kept + lesson[:, 4:6, None, None] * (net.read_template(keys, box)[:, None] - kept)

        # Rows of X'X and then y'X: all that ridge regression needs of every frame so far.
        samples, rate = net.ridge_samples(ridge), lesson[:, 6:, None]
        seen_now = (torch.cat([samples, net.ridge_labels(box)], 2) * rate).transpose(1, 2) @ samples
        moments = moments * (1 - rate) + seen_now
        blend = moments + first_moments * (_FIRST_FRAME_SHARE / (1 - _FIRST_FRAME_SHARE))
        gram, target = blend.split([net.RIDGE_WEIGHTS, 1], 1)
        penalty = net.RIDGE_PENALTY / (1 - _FIRST_FRAME_SHARE)
        start = classifier.view(-1, 1, net.RIDGE_WEIGHTS)
        weights = conjugate_gradient(gram, target, penalty, start, _SOLVER_STEPS)
        return unit_length(kept).flatten(1, 2), moments, weights.view(-1, net.RIDGE_WEIGHTS, 1)


class ScoutMemoryGraph(Graph):
    """The scout's tokens for a target in the middle of a small crop."""

    outputs = ("next_scout_template",)

    def __init__(self, scout: Scout) -> None:
        super().__init__()
        self.scout = scout
        self.inputs = {"scout_view": (1, 3, *(net.CROP_PX // SHRINK,) * 2)}

    def forward(self, crop: Tensor) -> tuple[Tensor, ...]:
        features, _ = self.scout(*self.lowered(crop))
        middle = slice(net.GRID // 2 - 1, net.GRID // 2 + 2)
        return (features[:, :, middle, middle].flatten(2).transpose(1, 2),)


class ScoutGraph(Graph):
    """Scores every cell of a tile. What is common in it counts for less than what is rare."""

    outputs = ("scout_map",)
    neighbours: Tensor

    def __init__(self, scout: Scout) -> None:
        super().__init__()
        self.scout = scout
        self.inputs = {"scout_tile": (1, 3, *_TILE_PX), "scout_template": (1, 9, SCOUT_CHANNELS)}
        weights = torch.diag(scout.token_weights.detach().flatten())
        self.register_buffer("neighbours", weights.view(1, 9, 3, 3))

    def forward(self, crop: Tensor, template: Tensor) -> tuple[Tensor, ...]:
        features, objectness = self.scout(*self.lowered(crop))
        cells = features.flatten(2)
        mean = cells.mean(2, keepdim=True)
        centred = cells - mean
        # Features have unit length, so this scales a tile's typical variance to about 1.
        spread = centred @ centred.transpose(1, 2) * (_TYPICAL_SPREADS / cells.shape[2])
        wanted = template - mean.transpose(1, 2)
        whitened = conjugate_gradient(spread, wanted, _WHITENING_PENALTY, wanted * 0.5, 2)
        by_place = (whitened * (1 + _WHITENING_PENALTY)) @ centred
        (by_place,) = self.lowered(by_place.unflatten(2, features.shape[2:]))
        return ((F.conv2d(by_place, self.neighbours, padding=1).float() + objectness)[:, 0],)


def conjugate_gradient(
    gram: Tensor, target: Tensor, penalty: float, start: Tensor, steps: int
) -> Tensor:
    """Move the row `start` towards the solution w of w (gram + penalty I) = target."""
    weights = start
    direction = residual = target - (weights @ gram + penalty * weights)
    size = residual.square().sum(-1, keepdim=True)
    for _ in range(steps):
        pushed = direction @ gram + penalty * direction
        # Clamped, not offset: exporters drop an addition of almost zero.
        distance = size / (direction * pushed).sum(-1, keepdim=True).clamp(min=1e-12)
        weights, residual = weights + distance * direction, residual - distance * pushed
        last_size, size = size, residual.square().sum(-1, keepdim=True)
        direction = residual + size / last_size.clamp(min=1e-12) * direction
    return weights
