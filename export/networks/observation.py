"""The Siamese observation network that the actor and the policy share."""

import torch
from torch import Tensor, nn

from export.networks.layers import Conv, unit_length

CROP_PX = 48
CONTEXT = 2.0  # the paper's mu: a crop spans this many boxes
GRID = CROP_PX // 4
CHANNELS = 32
BOX_GRID = round(GRID / CONTEXT)
BOX_CELLS = BOX_GRID**2
REACH_CELLS = (GRID - BOX_GRID) // 2
SHIFTS = (2 * REACH_CELLS + 1) ** 2


def square_of_offsets(side: int) -> Tensor:
    """Each cell's x and y from the middle of a square grid, row by row: side * side, 2."""
    axis = torch.arange(side) - (side - 1) / 2
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"), 2).flatten(0, 1)


class Observation(nn.Module):
    box_cells: Tensor
    shifted_cells: Tensor

    def __init__(self) -> None:
        super().__init__()
        # Even kernels keep the grid centred on the crop.
        self.layers = nn.Sequential(
            Conv(3, 16, 4, 2, gain=3.0),
            Conv(16, 32, 4, 2, gain=1.5),
            Conv(32, 32, 3, depthwise=True, relu=False),
            Conv(32, CHANNELS, relu=False),
        )
        row_by_row = torch.tensor([1.0, GRID])
        box_cells = ((square_of_offsets(BOX_GRID) + (GRID - 1) / 2) @ row_by_row).long()
        shifts = (square_of_offsets(2 * REACH_CELLS + 1) @ row_by_row).long()
        own_row = torch.arange(BOX_CELLS) * GRID**2
        self.register_buffer("box_cells", box_cells, persistent=False)
        self.register_buffer(
            "shifted_cells", ((own_row + box_cells)[:, None] + shifts).flatten(), persistent=False
        )

    def forward(self, crops: Tensor) -> Tensor:
        """Unit-length features: batch, GRID * GRID, CHANNELS."""
        return unit_length(self.layers(crops).flatten(2).transpose(1, 2))

    def inside_box(self, features: Tensor) -> Tensor:
        """What is kept of a frame for later ones to be compared with."""
        return features.index_select(1, self.box_cells)

    def similarity(self, earlier: Tensor, features: Tensor) -> Tensor:
        """How well each cell of an earlier box matches at each shift: batch, BOX_CELLS, SHIFTS."""
        all_pairs = (earlier @ features.transpose(1, 2)).flatten(1)
        return all_pairs.index_select(1, self.shifted_cells).unflatten(1, (BOX_CELLS, SHIFTS))
