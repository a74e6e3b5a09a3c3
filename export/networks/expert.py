"""The expert: a Siamese network that finds a remembered target in a search window.

The memory is read from the features of earlier search windows, so remembering costs no second
pass through the backbone. It has three parts: the first template, a recent template, and a ridge
classifier that tells the target from its surroundings. The head is trained to weigh all three.

Boxes here are (centre x, centre y, width, height) in window sides, from the window's centre.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from export.networks.backbone import COARSE_CHANNELS, FINE_CHANNELS, Backbone
from export.networks.layers import Conv, separable_block, unit_length
from export.networks.scout import Scout

CROP_PX = 128
GRID = CROP_PX // 16
CHANNELS = 64
TEMPLATE_GRID = 5
TEMPLATE_TOKENS = TEMPLATE_GRID**2
RIDGE_CHANNELS = 32
RIDGE_WEIGHTS = 9 * RIDGE_CHANNELS
RIDGE_PENALTY = 0.05
USUAL_SIZE = 0.375  # of a square target, in window sides

_LABEL_SIGMA_CELLS = 0.65
_HEAD_CHANNELS = 80


class Features(NamedTuple):
    """Each is batch, cells, channels."""

    appearance: Tensor
    keys: Tensor  # what templates are made of and matched with
    ridge: Tensor  # what the classifier sees
    detail: Tensor  # as maps: finer features, which go straight to the head to place edges


def _as_cells(maps: Tensor) -> Tensor:
    return maps.flatten(2).transpose(1, 2)


def _as_maps(cells: Tensor) -> Tensor:
    return cells.transpose(1, 2).unflatten(2, (GRID, GRID))


def cell_centres(like: Tensor) -> Tensor:
    """Where each row or column looks. Padded stride-2 layers centre cell i on pixel 16i."""
    return ((torch.arange(GRID, device=like.device) * 16 + 0.5) / CROP_PX - 0.5).to(like.dtype)


def cell_offsets(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Cells from each box's centre to every column and row, shaped to broadcast over the grid."""
    centres = cell_centres(boxes)
    across = (centres.view(1, 1, GRID) - boxes[:, 0].view(-1, 1, 1)) * GRID
    down = (centres.view(1, GRID, 1) - boxes[:, 1].view(-1, 1, 1)) * GRID
    return across, down


def read_template(keys: Tensor, boxes: Tensor, grid: int = TEMPLATE_GRID) -> Tensor:
    """Sample tokens on a grid that spans each box: batch, grid * grid, CHANNELS.

    A smaller grid is the middle of the whole one. Interpolating by matrix product avoids
    GridSample, which some TensorRT versions get wrong.
    """
    span = (torch.arange(grid).to(boxes) - (grid - 1) / 2) / (TEMPLATE_GRID - 1)
    to_points = torch.stack([torch.ones_like(span), span]) * GRID
    points = (boxes.view(-1, 2, 2).mT @ to_points).clamp(-GRID / 2, GRID / 2 - 1)
    weights = F.relu(1 - (points[..., None] - cell_centres(boxes) * GRID).abs())
    across, down = weights.chunk(2, 1)
    mix = down.reshape(-1, grid, 1, GRID, 1) * across.reshape(-1, 1, grid, 1, GRID)
    return unit_length(mix.reshape(-1, grid * grid, GRID * GRID) @ keys)


def ridge_samples(ridge: Tensor) -> Tensor:
    """Each cell's 3x3 neighbourhood as one row: batch, cells, RIDGE_WEIGHTS."""
    padded = F.pad(ridge.unflatten(1, (GRID, GRID)) / 3, (0, 0, 1, 1, 1, 1))
    shifted = [padded[:, y : y + GRID, x : x + GRID] for y in range(3) for x in range(3)]
    return torch.cat(shifted, 3).flatten(1, 2)


def ridge_labels(boxes: Tensor) -> Tensor:
    """What the classifier should answer at each cell: batch, cells, 1."""
    across, down = cell_offsets(boxes)
    return torch.exp((across**2 + down**2) * (-0.5 / _LABEL_SIGMA_CELLS**2)).flatten(1)[..., None]


class Expert(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = Backbone()
        self.scout = Scout()  # it shares no layer, but learns from the same crops
        self.from_fine = Conv(FINE_CHANNELS, CHANNELS, 2, 2, relu=False, gain=0.5)
        self.from_coarse = Conv(COARSE_CHANNELS, CHANNELS, relu=False, gain=0.3)
        self.to_detail = Conv(FINE_CHANNELS, _HEAD_CHANNELS, 2, 2, relu=False, gain=0.05)
        self.to_keys = Conv(CHANNELS, CHANNELS, relu=False)
        self.to_ridge = Conv(CHANNELS, RIDGE_CHANNELS, relu=False)
        self.token_places = nn.Parameter(torch.randn(2 * TEMPLATE_TOKENS, CHANNELS) * 0.05)
        self.log_sharpness = nn.Parameter(torch.tensor(2.3))
        evidence = 2 * CHANNELS + 2 * TEMPLATE_TOKENS
        self.fuse = Conv(evidence, _HEAD_CHANNELS, relu=False)
        self.fuse_ridge = Conv(1, _HEAD_CHANNELS, 3, relu=False, gain=2.0)
        self.head = nn.Sequential(
            *[separable_block(_HEAD_CHANNELS, 2 * _HEAD_CHANNELS) for _ in range(4)]
        )
        self.predict = Conv(_HEAD_CHANNELS, 5, 3, relu=False, gain=0.1)
        self.predict.bias.data[0] = -3.0

    def embed(self, crops: Tensor) -> Features:
        fine, coarse = self.backbone(crops)
        appearance = self.from_fine(fine) + self.from_coarse(coarse)
        keys, ridge = _as_cells(self.to_keys(appearance)), _as_cells(self.to_ridge(appearance))
        detail = self.to_detail(fine)
        return Features(_as_cells(appearance), unit_length(keys), unit_length(ridge), detail)

    def locate(self, features: Features, templates: Tensor, ridge_scores: Tensor) -> Tensor:
        """Raw predictions (batch, 5, GRID, GRID) from the first and recent templates, joined."""
        similarity = features.keys @ templates.transpose(1, 2)
        attention = (similarity * self.log_sharpness.exp()).softmax(2)
        recalled = attention @ (templates + self.token_places)
        agreement = recalled * features.keys * (CHANNELS / 2)
        evidence = torch.cat([features.appearance, similarity * 3, agreement], 2)
        fused = self.fuse(_as_maps(evidence)) + self.fuse_ridge(
            ridge_scores.view(-1, 1, GRID, GRID)
        )
        return self.predict(self.head(fused + features.detail))


def decode(raw: Tensor) -> tuple[Tensor, ...]:
    """Each cell's logit of the IoU that it expects, its centre and the logarithm of its size.

    They are batch, 1 or 2, cells.
    """
    centres = cell_centres(raw)
    grid = torch.stack(torch.meshgrid(centres, centres, indexing="xy")).flatten(1)
    origins = F.pad(F.pad(grid, (0, 0, 1, 0)), (0, 0, 0, 2), value=math.log(USUAL_SIZE))
    scales = raw.new_tensor([[1], [1 / GRID], [1 / GRID], [0.5], [0.5]])
    logits, places, log_sizes = (raw.flatten(2) * scales + origins).split([1, 2, 2], 1)
    return logits, places, log_sizes.clamp(-5, 1)
