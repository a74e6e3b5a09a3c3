"""The shipped agents: tiny, because they match cells explicitly instead of learning to.

On a CPU, a network this small costs more for each operator than for its arithmetic. So whatever
depends on the anchor alone is worked out once, when it is set.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from export.networks.agents import Actor, Observation, Policy, columns, zeroed
from export.networks.layers import Conv, separable_block

_GRID = 12
_BOX_GRID = 6
_BOX_CELLS = _BOX_GRID**2
_SHIFT_GRID = _GRID - _BOX_GRID + 1
_SHIFTS = _SHIFT_GRID**2
_CHANNELS = 32
_LSTM_UNITS = 32
_POLICY_UNITS = 64
_FIRST_SHARPNESS = 10.0  # of a perfect match, in logits

# Each cell of an anchor has a token, a vote, its part in the shift and the stretch, and its share
# of the flow and the silhouette that the anchor's own crop gives.
_ANCHOR_COLUMNS = [_CHANNELS, 1, 3, 2, _GRID**2 // _BOX_CELLS]
_MOTIONS = 6  # a shift, and how it varies across and down the box
_EVIDENCE = _MOTIONS + _GRID**2 + _BOX_CELLS + _SHIFTS


def _offsets(side: int) -> Tensor:
    """Each cell's x and y from the middle of a square grid, row by row: side * side, 2."""
    axis = torch.arange(side) - (side - 1) / 2
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"), 2).flatten(0, 1)


def _cell_numbers(offsets: Tensor) -> Tensor:
    return (offsets @ torch.tensor([1.0, _GRID])).long()


class CompactObservation(Observation):
    crop_px = 4 * _GRID
    context = _GRID / _BOX_GRID

    def __init__(self) -> None:
        super().__init__()
        # Even kernels keep the grid centred on the crop.
        self.layers = nn.Sequential(
            Conv(3, 16, 4, 2, gain=3.0),
            Conv(16, 32, 4, 2, gain=1.5),
            Conv(32, 32, 3, depthwise=True, relu=False),
            Conv(32, _CHANNELS, relu=False),
            separable_block(_CHANNELS, 2 * _CHANNELS),
        )

    def forward(self, crops: Tensor) -> Tensor:
        return F.layer_norm(self.layers(crops).flatten(2).mT, (_CHANNELS,))


class CompactActor(Actor):
    anchor_shape = (_BOX_CELLS, sum(_ANCHOR_COLUMNS))
    box_cells: Tensor
    pairs: Tensor
    places: Tensor
    evidence_scales: Tensor
    evidence_offsets: Tensor

    def __init__(self) -> None:
        summarise = nn.Sequential(nn.Linear(_EVIDENCE, _LSTM_UNITS), nn.ReLU())
        super().__init__(CompactObservation(), summarise, _LSTM_UNITS)
        self.to_token = zeroed(nn.Linear(_CHANNELS, _CHANNELS))
        self.importance = nn.Linear(_CHANNELS, 1)
        self.place_importance = nn.Parameter(torch.zeros(_BOX_CELLS, 1))
        self.log_sharpness = nn.Parameter(torch.zeros(2))
        self.shifts = nn.Parameter(_offsets(_SHIFT_GRID) / _BOX_GRID)
        self.belief = zeroed(nn.Linear(_LSTM_UNITS, 4))

        box_cells = _cell_numbers(_offsets(_BOX_GRID) + (_GRID - 1) / 2)
        unshifted = (torch.arange(_BOX_CELLS) * _GRID**2 + box_cells)[:, None]
        places = _offsets(_BOX_GRID) / _BOX_GRID
        is_motion = torch.arange(_EVIDENCE) < _MOTIONS
        for name, constant in {
            "box_cells": box_cells,
            "pairs": (unshifted + _cell_numbers(_offsets(_SHIFT_GRID))).flatten(),
            "places": 0.3 * places / places.square().mean(),
            "evidence_scales": torch.where(is_motion, 5, 2 / _FIRST_SHARPNESS),
            "evidence_offsets": torch.where(torch.arange(_EVIDENCE) < _MOTIONS + _GRID**2, 0, -1.0),
        }.items():
            self.register_buffer(name, constant, persistent=False)

    def anchor(self, features: Tensor) -> Tensor:
        inside = features.index_select(1, self.box_cells)
        own_sharpness, shared_sharpness = self.log_sharpness.exp()
        tokens = (inside + self.to_token(inside)) * (own_sharpness * _FIRST_SHARPNESS / _CHANNELS)
        weights = (self.importance(inside) + self.place_importance).softmax(1)
        votes = weights * shared_sharpness
        leverage = weights * (self.places - weights.mT @ self.places)
        # Taken off later ones, so that a still target shows no change whatever its texture.
        flow, silhouette, *_ = self._match(tokens, votes, features)
        own = flow, silhouette.unflatten(1, (_BOX_CELLS, -1))
        return torch.cat([tokens, votes, weights, leverage, *own], 2)

    def _match(self, tokens: Tensor, votes: Tensor, features: Tensor) -> tuple[Tensor, ...]:
        """Each token's flow, each cell's best match, and the tokens' and box's at each shift."""
        every_pair = tokens @ features.mT
        # ONNX Runtime gathers single elements several times faster than slices of one element.
        chosen = every_pair.flatten(1).gather(1, self.pairs.expand(every_pair.shape[0], -1))
        matches = chosen.unflatten(1, (_BOX_CELLS, _SHIFTS))
        consensus = votes.mT @ matches
        flow = (matches + consensus).softmax(2) @ self.shifts
        return flow, every_pair.amax(1), matches, consensus

    def compare(self, anchor: Tensor, features: Tensor) -> Tensor:
        tokens, votes, parts, own_flow, own_silhouette = anchor.split(_ANCHOR_COLUMNS, 2)
        flow, silhouette, matches, consensus = self._match(tokens, votes, features)
        motions = (parts.mT @ (flow - own_flow)).flatten(1)
        reshaping = silhouette - own_silhouette.flatten(1)
        evidence = torch.cat([motions, reshaping, matches.amax(2), consensus.flatten(1)], 1)
        return evidence * self.evidence_scales + self.evidence_offsets

    def act(self, evidence: Tensor, hidden: Tensor) -> Tensor:
        """The LSTM says how far to believe the shift and the stretch, and corrects them."""
        measured = columns(evidence, 0, 1, 2, 5)
        return 0.4 * (measured * self.belief(hidden).sigmoid() + 0.25 * self.correction(hidden))


class CompactPolicy(Policy):
    def __init__(self) -> None:
        super().__init__(_EVIDENCE, _POLICY_UNITS)
