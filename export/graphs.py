"""The networks as the tracker calls them: with named tensors, frame pixels and explicit state.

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
from export.networks.agents import Actor, Policy, move
from export.networks.layers import unit_length
from export.networks.scout import CHANNELS as SCOUT_CHANNELS
from export.networks.scout import SHRINK, Scout

_BOX = (1, 4)
_TEMPLATES = (1, 2 * net.TEMPLATE_TOKENS, net.CHANNELS)
_CLASSIFIER = (1, net.RIDGE_WEIGHTS, 1)
_MOMENTS = (1, net.RIDGE_WEIGHTS + 1, net.RIDGE_WEIGHTS)

_PRIOR_SIGMA_WINDOWS = 0.33
_RESIZE_PENALTY = 0.15
_SAME_OBJECT_IOU = 0.6
_OTHER_OBJECT_IOU = 0.1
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


def _crop_and_feature_shapes(actor: Actor) -> tuple[tuple[int, ...], tuple[int, ...]]:
    seen = actor.observation
    return (1, 3, seen.crop_px, seen.crop_px), (1, *seen.feature_shape)


class ActorGraph(Graph):
    outputs = ("action", "moved_box", "next_lstm_state")

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.actor = actor
        crop, features = _crop_and_feature_shapes(actor)
        self.inputs = {
            "actor_crop": crop,
            "previous_features": features,
            "lstm_state": (1, actor.state_size),
            "box": _BOX,
        }

    def forward(
        self, crop: Tensor, previous: Tensor, lstm_state: Tensor, box: Tensor
    ) -> tuple[Tensor, ...]:
        crop, previous, lstm_state = self.lowered(crop, previous, lstm_state)
        action, lstm_state = self.actor(previous, self.actor.observation(crop), lstm_state)
        return action.float(), move(box, action.float()), lstm_state.float()


class PolicyGraph(Graph):
    """`decision` is the odds of each action, and then the chance that the box is holding."""

    outputs = ("decision", "current_features")

    def __init__(self, policy: Policy, actor: Actor) -> None:
        super().__init__()
        self.policy, self.observation = policy, actor.observation
        crop, features = _crop_and_feature_shapes(actor)
        self.inputs = {
            "policy_crop": crop,
            "previous_features": features,
            "anchor_features": features,
            "action": _BOX,
            "progress": (1, 3),
        }

    def forward(
        self, crop: Tensor, previous: Tensor, anchor: Tensor, action: Tensor, progress: Tensor
    ) -> tuple[Tensor, ...]:
        crop, *evidence = self.lowered(crop, previous, anchor, action, progress)
        features = self.observation(crop)
        logits = self.policy(features, *evidence).float()
        decision = torch.cat([logits[:, :-1].softmax(1), logits[:, -1:].sigmoid()], 1)
        return decision, features.float()


class AnchorGraph(Graph):
    """The policy's view of a box, where there is nothing to decide."""

    outputs = ("current_features",)

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.observation = actor.observation
        self.inputs = {"policy_crop": _crop_and_feature_shapes(actor)[0]}

    def forward(self, crop: Tensor) -> tuple[Tensor, ...]:
        return (self.observation(*self.lowered(crop)).float(),)


def _into_window(box: Tensor, window: Tensor) -> Tensor:
    return (box[:, :4] - F.pad(window[:, :2], (0, 2))) / window[:, 2:3]


class _Cells:
    """What every cell predicts. Each tensor is batch, values, cells, which broadcasts quickly."""

    def __init__(self, raw: Tensor, likeness: Tensor) -> None:
        logits, boxes = net.decode(raw)
        self.scores, self._likeness = logits[:, None].sigmoid(), likeness
        self._boxes = boxes.transpose(1, 2)
        self.centres, self.sizes = self._boxes.chunk(2, 1)
        half = self.sizes * 0.5
        # With the near edges negated, one minimum finds all four edges of an intersection.
        self._edges = torch.cat([self.centres + half, half - self.centres], 1)
        self._areas = torch.mul(*self.sizes.chunk(2, 1))
        self._votes = (self.scores + 1e-4).square()

    def finding(self, ranks: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The best cell's box, score and likeness (batch, 6, 1), and each cell's IoU with it."""
        best = ranks.argmax(2, keepdim=True)
        edges = torch.minimum(self._edges, self._edges.gather(2, best.expand(-1, 4, -1)))
        shared = torch.mul(*torch.add(*edges.chunk(2, 1)).relu().chunk(2, 1))
        overlaps = shared / (self._areas + self._areas.gather(2, best) - shared)
        # Neighbouring cells see the same object, and their mean box is steadier than any one.
        same_object = (overlaps > _SAME_OBJECT_IOU).float()
        votes = self._votes * same_object
        box = (votes * self._boxes).sum(2, keepdim=True) / votes.sum(2, keepdim=True)
        likeness = (self._likeness * same_object).amax(2, keepdim=True)
        return torch.cat([box, scores.gather(2, best), likeness], 1), overlaps


class ExpertGraph(Graph):
    """`prior` is the expected box and how far to trust its place, 0 to 1.

    `finding` is the chosen box, the IoU expected of it, and the ridge classifier's score for it.
    `rival` is the same for the best candidate apart from it, with a score of 0 if there is none.
    `descriptor` is the middle nine tokens of a template of the chosen box, at unit length in all.
    """

    outputs = ("finding", "rival", "descriptor", "keys", "ridge_features")
    neighbours: Tensor
    middle_tokens: Tensor

    def __init__(self, expert: net.Expert) -> None:
        super().__init__()
        self.expert = expert
        self.inputs = {
            "search_crop": (1, 3, net.CROP_PX, net.CROP_PX),
            "window": _BOX,
            "prior": (1, 5),
            "templates": _TEMPLATES,
            "classifier": _CLASSIFIER,
        }
        self.register_buffer("neighbours", torch.eye(9).view(1, 9, 3, 3) / 3)
        middle = torch.arange(-1, 2) + net.TEMPLATE_GRID // 2
        self.register_buffer(
            "middle_tokens", (middle[:, None] * net.TEMPLATE_GRID + middle).ravel()
        )

    def ridge_scores(self, ridge: Tensor, classifier: Tensor) -> Tensor:
        """`ridge_samples(ridge) @ classifier` as maps, without building the samples."""
        by_place = classifier.view(-1, 9, net.RIDGE_CHANNELS) @ ridge.transpose(1, 2)
        return F.conv2d(by_place.view(-1, 9, net.GRID, net.GRID), self.neighbours, padding=1)

    def forward(
        self, crop: Tensor, window: Tensor, prior: Tensor, templates: Tensor, classifier: Tensor
    ) -> tuple[Tensor, ...]:
        crop, templates, classifier = self.lowered(crop, templates, classifier)
        features = self.expert.embed(crop)
        ridge_scores = self.ridge_scores(features.ridge, classifier)
        raw = self.expert.locate(features, templates, ridge_scores)
        cells = _Cells(raw.float(), ridge_scores.float().flatten(2))

        centre, size = _into_window(prior, window)[..., None].chunk(2, 1)
        distances = (cells.centres - centre).square().sum(1, keepdim=True)
        nearness = torch.exp(distances * (-0.5 / _PRIOR_SIGMA_WINDOWS**2))
        resizing = (cells.sizes / size).log().abs().sum(1, keepdim=True)
        placing = 1 + prior[:, 4:, None] * (nearness - 1)
        ranks = cells.scores * placing * torch.exp(-_RESIZE_PENALTY * resizing)
        finding, overlaps = cells.finding(ranks, cells.scores)
        apart = cells.scores * (overlaps < _OTHER_OBJECT_IOU).float()
        rival, _ = cells.finding(apart, apart)

        scale = F.pad(window[:, 2:3].repeat(1, 4), (0, 2), value=1.0)
        origin = F.pad(window[:, :2], (0, 4))
        in_frame = (found.flatten(1) * scale + origin for found in (finding, rival))
        keys = features.keys.float()
        tokens = net.read_template(keys, finding[:, :4, 0]).index_select(1, self.middle_tokens)
        return *in_frame, tokens.flatten(1) / 3, keys, features.ridge.float()


class MemoryGraph(Graph):
    """Learns from the last search. `lesson` is the target's box, then how far the first template,
    the recent template and the classifier's statistics each move towards this view, 0 to 1.
    """

    outputs = ("next_templates", "next_moments", "next_classifier")

    def __init__(self) -> None:
        super().__init__()
        self.inputs = {
            "keys": (1, net.GRID**2, net.CHANNELS),
            "ridge_features": (1, net.GRID**2, net.RIDGE_CHANNELS),
            "window": _BOX,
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
        window: Tensor,
        lesson: Tensor,
        templates: Tensor,
        moments: Tensor,
        first_moments: Tensor,
        classifier: Tensor,
    ) -> tuple[Tensor, ...]:
        box = _into_window(lesson, window)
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
