"""The shipped agents: tiny, because they match cells explicitly instead of learning to."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from export.networks.agents import Actor, Observation, Policy
from export.networks.layers import Conv, unit_length

_GRID = 12
_BOX_GRID = 6
_BOX_CELLS = _BOX_GRID**2
_SHIFT_GRID = _GRID - _BOX_GRID + 1
_SHIFTS = _SHIFT_GRID**2
_CHANNELS = 32
_CELL_CHANNELS = 8
_LSTM_UNITS = 64
_POLICY_UNITS = 96


def _offsets(side: int) -> Tensor:
    """Each cell's x and y from the middle of a square grid, row by row: side * side, 2."""
    axis = torch.arange(side) - (side - 1) / 2
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"), 2).flatten(0, 1)


def _cell_numbers(offsets: Tensor) -> Tensor:
    return (offsets @ torch.tensor([1.0, _GRID])).long()


class _Similarity(nn.Module):
    """How well each cell of the box matches at each shift: batch, box cells, shifts.

    It is the mean of matching forwards and backwards in time. Between equal crops, opposite shifts
    then score alike, so a still target reads as exactly still whatever its texture. Any bias would
    add up from frame to frame.
    """

    box_cells: Tensor
    forwards: Tensor
    backwards: Tensor

    def __init__(self) -> None:
        super().__init__()
        box_cells = _cell_numbers(_offsets(_BOX_GRID) + (_GRID - 1) / 2)
        unshifted = (torch.arange(_BOX_CELLS) * _GRID**2 + box_cells)[:, None]
        shifts = _cell_numbers(_offsets(_SHIFT_GRID))
        self.register_buffer("box_cells", box_cells, persistent=False)
        self.register_buffer("forwards", (unshifted + shifts).flatten(), persistent=False)
        self.register_buffer("backwards", (unshifted - shifts).flatten(), persistent=False)

    def inside_box(self, features: Tensor) -> Tensor:
        return features.index_select(1, self.box_cells)

    def one_way(self, earlier: Tensor, later: Tensor, pairs: Tensor | None = None) -> Tensor:
        every_pair = (self.inside_box(earlier) @ later.transpose(1, 2)).flatten(1)
        # ONNX Runtime gathers single elements several times faster than slices of one element.
        pairs = self.forwards if pairs is None else pairs
        chosen = every_pair.gather(1, pairs.expand(every_pair.shape[0], -1))
        return chosen.unflatten(1, (_BOX_CELLS, _SHIFTS))

    def forward(self, earlier: Tensor, later: Tensor) -> Tensor:
        return (self.one_way(earlier, later) + self.one_way(later, earlier, self.backwards)) / 2


class CompactObservation(Observation):
    crop_px = 4 * _GRID
    context = _GRID / _BOX_GRID
    feature_shape = (_GRID**2, _CHANNELS)

    def __init__(self) -> None:
        super().__init__()
        # Even kernels keep the grid centred on the crop.
        self.layers = nn.Sequential(
            Conv(3, 16, 4, 2, gain=3.0),
            Conv(16, 32, 4, 2, gain=1.5),
            Conv(32, 32, 3, depthwise=True, relu=False),
            Conv(32, _CHANNELS, relu=False),
        )

    def forward(self, crops: Tensor) -> Tensor:
        return unit_length(self.layers(crops).flatten(2).transpose(1, 2))


class CompactActor(Actor):
    shifts: Tensor
    places: Tensor
    opposites: Tensor

    def __init__(self) -> None:
        super().__init__(CompactObservation(), _LSTM_UNITS)
        self.similarity = _Similarity()
        self.importance = nn.Linear(_CHANNELS, 1)
        self.place_importance = nn.Parameter(torch.zeros(_BOX_CELLS, 1))
        self.log_sharpness = nn.Parameter(torch.tensor([2.3, 2.3]))
        self.describe_cell = nn.Linear(5, _CELL_CHANNELS)
        self.summarise = nn.Linear(_BOX_CELLS * _CELL_CHANNELS + _SHIFTS, _LSTM_UNITS)
        # Soft maxima cling to whole cells. This learns the rest from the shape of the peak.
        self.refine = nn.Linear(2 * (_SHIFTS // 2), 2, bias=False)
        nn.init.zeros_(self.refine.weight)
        # Each shift less its opposite: what is left cannot be a bias.
        opposites = (torch.eye(_SHIFTS) - torch.eye(_SHIFTS).flip(0))[:, : _SHIFTS // 2]
        self.register_buffer("opposites", torch.block_diag(opposites, opposites), persistent=False)
        places = _offsets(_BOX_GRID) / _BOX_GRID
        self.register_buffer("shifts", _offsets(_SHIFT_GRID) / _BOX_GRID, persistent=False)
        self.register_buffer("places", places / places.square().mean(), persistent=False)

    def compare(self, previous: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's motion is read off its matches, and their mean and spread give an action."""
        similarity = self.similarity(previous, features)
        importance = self.importance(self.similarity.inside_box(previous)) + self.place_importance
        weights = importance.transpose(1, 2).softmax(2)
        consensus = weights @ similarity
        own_sharpness, shared_sharpness = self.log_sharpness.exp()
        odds = (similarity * own_sharpness + consensus * shared_sharpness).softmax(2)
        flow = odds @ self.shifts
        shift = weights @ flow
        spread = flow - shift
        stretch = weights @ (spread * self.places)
        peak = torch.cat([consensus, weights @ odds], 2)
        shift = shift + 0.2 * self.refine(peak @ self.opposites)

        matched = (odds * similarity).sum(2, keepdim=True)
        cells = F.relu(self.describe_cell(torch.cat([spread * 20, flow * 5, matched], 2)))
        summary = self.summarise(torch.cat([cells.flatten(1), consensus[:, 0]], 1))
        return F.relu(summary), torch.cat([shift, 0.3 * stretch], 2)[:, 0]

    def act(self, estimate: Tensor, output: Tensor) -> Tensor:
        """The LSTM only says how far to believe the estimate, so it cannot add a drift."""
        return estimate * 2 * (2 * output).sigmoid()


class CompactPolicy(Policy):
    def __init__(self) -> None:
        super().__init__(2 * (_SHIFTS + 2 * _BOX_CELLS), _POLICY_UNITS)
        self.similarity = _Similarity()

    def evidence(self, features: Tensor, previous: Tensor, anchor: Tensor) -> Tensor:
        """Comparing with the previous frame shows a slip, and with the anchor a slow drift."""
        parts = []
        for earlier in (previous, anchor):
            similarity = self.similarity.one_way(earlier, features)
            parts += [similarity.mean(1), similarity.amax(2), similarity[:, :, _SHIFTS // 2]]
        return torch.cat(parts, 1) * 2 - 1
