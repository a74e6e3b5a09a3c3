"""PACNet's actor: it compares the previous and the current crop, and moves the box."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge_tracker.actor import LARGEST_GROWTH, LARGEST_SHIFT
from export.networks import observation as seen
from export.networks.observation import Observation

LSTM_UNITS = 64

_CELL_CHANNELS = 16


def move(boxes: Tensor, actions: Tensor) -> Tensor:
    """The paper's equation 1, on centre-and-size boxes."""
    return boxes + actions * boxes[:, 2:].repeat(1, 2)


class Actor(nn.Module):
    shifts: Tensor
    places: Tensor
    limits: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.observation = Observation()
        self.importance = nn.Linear(seen.CHANNELS, 1)
        self.place_importance = nn.Parameter(torch.zeros(seen.BOX_CELLS, 1))
        self.log_sharpness = nn.Parameter(torch.tensor([2.3, 2.3]))
        self.describe_cell = nn.Linear(seen.CHANNELS + 5, _CELL_CHANNELS)
        self.summarise = nn.Linear(seen.BOX_CELLS * _CELL_CHANNELS + seen.SHIFTS, LSTM_UNITS)
        self.lstm = nn.LSTMCell(LSTM_UNITS, LSTM_UNITS)
        self.correction = nn.Linear(LSTM_UNITS, 4)
        self.stretch_gain = nn.Parameter(torch.full((2,), 0.3))
        nn.init.zeros_(self.correction.weight)
        nn.init.zeros_(self.correction.bias)
        shifts = seen.square_of_offsets(2 * seen.REACH_CELLS + 1) / seen.BOX_GRID
        places = seen.square_of_offsets(seen.BOX_GRID) / seen.BOX_GRID
        limits = torch.tensor([LARGEST_SHIFT, LARGEST_SHIFT, LARGEST_GROWTH, LARGEST_GROWTH])
        self.register_buffer("shifts", shifts, persistent=False)
        self.register_buffer("places", places / places.square().mean(), persistent=False)
        self.register_buffer("limits", limits, persistent=False)

    def forward(
        self, previous: Tensor, features: Tensor, lstm_state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The action, in box sizes, and the next LSTM state (batch, 2 * LSTM_UNITS).

        Each cell's motion is read off its matches, so the LSTM only has to learn corrections.
        """
        similarity = self.observation.similarity(previous, features)
        weights = (self.importance(previous) + self.place_importance).transpose(1, 2).softmax(2)
        consensus = weights @ similarity
        own_sharpness, shared_sharpness = self.log_sharpness.exp()
        odds = (similarity * own_sharpness + consensus * shared_sharpness).softmax(2)
        flow = odds @ self.shifts
        shift = weights @ flow
        spread = flow - shift
        stretch = weights @ (spread * self.places) * self.stretch_gain

        matched = (odds * similarity).sum(2, keepdim=True)
        cells = torch.cat([previous * 3, spread * 10, flow * 3, matched], 2)
        summary = torch.cat([F.relu(self.describe_cell(cells)).flatten(1), consensus[:, 0]], 1)
        hidden, cell = self.lstm(F.relu(self.summarise(summary)), lstm_state.chunk(2, 1))
        action = torch.cat([shift, stretch], 2)[:, 0] + 0.2 * self.correction(hidden)
        return torch.maximum(torch.minimum(action, self.limits), -self.limits), torch.cat(
            [hidden, cell], 1
        )
