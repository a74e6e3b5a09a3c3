"""MobileNetV4-Conv-Small (Qin et al., 2024), as far as stride 16."""

from torch import Tensor, nn

from export.networks.imagenet import load_from_hub
from export.networks.layers import Conv, Residual

HUB_MODEL = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
FINE_CHANNELS = 64
COARSE_CHANNELS = 96


def _hub_layer_names() -> list[tuple[str, str]]:
    blocks = [
        ("dw_start", "pw_exp", "dw_mid", "pw_proj"),
        *[("pw_exp", "dw_mid", "pw_proj")] * 4,
        ("dw_start", "pw_exp", "pw_proj"),
    ]
    early = [f"blocks.{stage}.{index}" for stage in (0, 1) for index in (0, 1)]
    late = [f"blocks.2.{index}.{name}" for index, names in enumerate(blocks) for name in names]
    return [
        ("conv_stem", "bn1"),
        *((f"{name}.conv", f"{name}.bn1") for name in early),
        *((f"{name}.conv", f"{name}.bn") for name in late),
    ]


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
        # Edges transfer as they are, and their gradients would cost a third of a step.
        self.to_stride8[:3].requires_grad_(False)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.to_stride8(crops)
        return fine, self.to_stride16(fine)

    def load_imagenet_weights(self) -> None:
        load_from_hub(self, HUB_MODEL, _hub_layer_names())
        # The last branch arrives eight times louder than the rest and would drown their detail.
        *_, last = (module for module in self.modules() if isinstance(module, Conv))
        last.gain.data *= 0.25
        last.bias.data *= 0.25
