"""The scout: a very small Siamese network, which proposes places in a whole frame.

It sees the target at a quarter of the expert's resolution, and costs a fiftieth as much for the
same part of the scene.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from export.networks.layers import Conv, Residual

SHRINK = 4  # from the expert's crops
STRIDE_PX = 4
CHANNELS = 24


class Scout(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            Conv(3, 16, 3, 2, gain=3.0),
            Conv(16, 32, 3, 2, gain=1.5),
            Residual(
                Conv(32, 32, 3, depthwise=True, relu=False),
                Conv(32, 48),
                Conv(48, 32, relu=False, gain=0.5),
            ),
            Conv(32, 32, 3, depthwise=True),
            Conv(32, CHANNELS + 1, relu=False),
        )
        self.token_weights = nn.Parameter(torch.full((3, 3), 2.0))

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Features of unit length, and how much each cell looks like any object at all."""
        features, objectness = self.layers(crops).float().split([CHANNELS, 1], 1)
        return features * torch.rsqrt(features.square().sum(1, keepdim=True) + 1e-4), objectness


def read_tokens(features: Tensor, centres: Tensor) -> Tensor:
    """The 3x3 cells around centres given in crop sides from the middle: batch, CHANNELS, 3, 3."""
    cells = features.shape[-1]
    steps = torch.arange(-1, 2, device=features.device) / cells
    around = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
    # A cell looks at its first pixel, and not at its middle.
    points = centres[:, None, None] + around + (STRIDE_PX - 1) / 2 / STRIDE_PX / cells
    return F.grid_sample(features, 2 * points, padding_mode="border", align_corners=False)
