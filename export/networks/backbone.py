"""MobileNetV4-Conv-Small (Qin et al., 2024), as far as stride 16."""

import torch
from torch import Tensor, nn

from export.networks.layers import Conv, Residual

HUB_MODEL = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
FINE_CHANNELS = 64
COARSE_CHANNELS = 96

_IMAGENET_MEAN_BGR = (0.406, 0.456, 0.485)
_IMAGENET_STD_BGR = (0.225, 0.224, 0.229)
_BATCH_NORM_EPSILON = 1e-5


def _hub_layer_names() -> list[str]:
    """The hub's name for each convolution, in the order of `Backbone.modules()`."""
    blocks = [
        ("dw_start", "pw_exp", "dw_mid", "pw_proj"),
        *[("pw_exp", "dw_mid", "pw_proj")] * 4,
        ("dw_start", "pw_exp", "pw_proj"),
    ]
    early = ["", "blocks.0.0", "blocks.0.1", "blocks.1.0", "blocks.1.1"]
    return early + [f"blocks.2.{i}.{name}" for i, names in enumerate(blocks) for name in names]


class Backbone(nn.Module):
    """Turns BGR crops in -1..1 into features at strides 8 and 16."""

    def __init__(self) -> None:
        super().__init__()
        fine, coarse = FINE_CHANNELS, COARSE_CHANNELS
        self.to_stride8 = nn.Sequential(
            Conv(3, 32, 3, 2), Conv(32, 32, 3, 2), Conv(32, 32), Conv(32, 96, 3, 2), Conv(96, fine)
        )
        self.to_stride16 = nn.Sequential(
            Conv(fine, fine, 5, depthwise=True, relu=False),
            Conv(fine, 192),
            Conv(192, 192, 5, 2, depthwise=True),
            Conv(192, coarse, relu=False),
            *[
                Residual(
                    Conv(coarse, 192),
                    Conv(192, 192, 3, depthwise=True),
                    Conv(192, coarse, relu=False),
                )
                for _ in range(4)
            ],
            Residual(
                Conv(coarse, coarse, 3, depthwise=True, relu=False),
                Conv(coarse, 384),
                Conv(384, coarse, relu=False),
            ),
        )
        # Edges and textures transfer as they are, and their gradients would cost most of a step.
        self.to_stride8.requires_grad_(False)
        self.to_stride16[:3].requires_grad_(False)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.to_stride8(crops)
        return fine, self.to_stride16(fine)

    def load_imagenet_weights(self) -> None:
        """Download the hub's weights, folding in batch norm and our input range."""
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        hub = load_file(hf_hub_download(HUB_MODEL, "model.safetensors"))
        convs = [module for module in self.modules() if isinstance(module, Conv)]
        for conv, name in zip(convs, _hub_layer_names(), strict=True):
            filters = hub[f"{name}.conv.weight" if name else "conv_stem.weight"]
            norm = f"{name}.bn" if name.count(".") == 3 else f"{name}.bn1".lstrip(".")
            scale = (
                hub[f"{norm}.weight"] * (hub[f"{norm}.running_var"] + _BATCH_NORM_EPSILON) ** -0.5
            )
            filters = filters * scale.view(-1, 1, 1, 1)
            bias = hub[f"{norm}.bias"] - hub[f"{norm}.running_mean"] * scale
            if not name:
                mean = torch.tensor(_IMAGENET_MEAN_BGR).view(1, 3, 1, 1)
                filters = filters.flip(1) / torch.tensor(_IMAGENET_STD_BGR).view(1, 3, 1, 1)
                bias = bias + (filters * (0.5 - mean)).sum((1, 2, 3))
                filters = filters * 0.5
            conv.assign(filters, bias)
        # The last branch arrives eight times louder than the rest and would drown their detail.
        convs[-1].gain.data *= 0.25
        convs[-1].bias.data *= 0.25
