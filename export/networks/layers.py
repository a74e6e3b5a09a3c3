"""Building blocks that every runtime executes well: convolutions, ReLU and additions."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Conv(nn.Module):
    """A convolution whose filters are a direction and a gain, which trains without batch norm.

    The directions form a matrix so that Muon can optimise them. Export folds the gain away.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        depthwise: bool = False,
        relu: bool = True,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.groups = inputs if depthwise else 1
        self.filter_shape = (outputs, inputs // self.groups, kernel, kernel)
        self.stride, self.padding, self.relu = stride, (kernel - 1) // 2, relu
        self.direction = nn.Parameter(F.normalize(torch.randn(self.filter_shape).flatten(1)))
        self.gain = nn.Parameter(torch.full((outputs, 1), gain))
        self.bias = nn.Parameter(torch.zeros(outputs))

    @torch.no_grad()
    def assign(self, filters: Tensor, bias: Tensor) -> None:
        """Take over ordinary convolution weights."""
        self.direction.copy_(F.normalize(filters.flatten(1)))
        self.gain.copy_(filters.flatten(1).norm(dim=1, keepdim=True))
        self.bias.copy_(bias)

    def forward(self, x: Tensor) -> Tensor:
        filters = (self.direction * self.gain).view(self.filter_shape)
        # On a CPU, the gradient of a strided depthwise filter is ten times slower in bfloat16.
        keeps_precision = self.groups > 1 and self.stride > 1
        with torch.autocast(x.device.type, enabled=False) if keeps_precision else nullcontext():
            x = x.to(filters.dtype) if keeps_precision else x
            x = F.conv2d(x, filters, self.bias, self.stride, self.padding, groups=self.groups)
        return x.relu_() if self.relu else x


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def separable_block(channels: int, hidden: int, kernel: int = 3) -> Residual:
    """Mix space, then channels. The block starts close to the identity."""
    return Residual(
        Conv(channels, channels, kernel, depthwise=True, relu=False),
        Conv(channels, hidden),
        Conv(hidden, channels, relu=False, gain=0.3),
    )


def unit_length(x: Tensor) -> Tensor:
    """Scale along the last dimension."""
    # A mean, not a sum, of squares stays far from FP16's largest value.
    # Written as a root mean square norm, which ONNX Runtime makes one operator of.
    gains = torch.full(x.shape[-1:], x.shape[-1] ** -0.5, dtype=x.dtype, device=x.device)
    return x / (x.pow(2).mean(-1, keepdim=True) + 1e-4).sqrt() * gains
