"""The agents as the PACNet paper sizes them: ResNet-18 on 128 px crops, and an LSTM of 512."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from export.networks.agents import Actor, Observation, Policy
from export.networks.imagenet import load_from_hub
from export.networks.layers import Conv

HUB_MODEL = "timm/resnet18.a1_in1k"

_STAGES = ((64, 64, 1), (64, 128, 2), (128, 256, 2), (256, 512, 2))  # inputs, outputs, stride
_FEATURES = 512 * 4 * 4
_UNITS = 512


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            Conv(inputs, outputs, 3, stride), Conv(outputs, outputs, 3, relu=False, gain=0.3)
        )
        self.shortcut = (
            Conv(inputs, outputs, 1, stride, relu=False) if stride > 1 else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.branch(x) + self.shortcut(x))


class ResNet18(Observation):
    crop_px = 128
    context = 1.5

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(Conv(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1))
        for inputs, outputs, stride in _STAGES:
            self.layers.extend([_Block(inputs, outputs, stride), _Block(outputs, outputs, 1)])

    def forward(self, crops: Tensor) -> Tensor:
        # Centred: with 16,384 positive inputs, one step of Adam would switch whole units off.
        return F.layer_norm(self.layers(crops).flatten(1), (_FEATURES,))

    def load_imagenet_weights(self) -> None:
        names = [("conv1", "bn1")]
        for stage, (_, _, stride) in enumerate(_STAGES, 1):
            for index in (0, 1):
                block = f"layer{stage}.{index}"
                names += [(f"{block}.conv{n}", f"{block}.bn{n}") for n in (1, 2)]
                if index == 0 and stride > 1:
                    names.append((f"{block}.downsample.0", f"{block}.downsample.1"))
        load_from_hub(self, HUB_MODEL, names)


class PaperActor(Actor):
    anchor_shape = (_FEATURES,)

    def __init__(self) -> None:
        summarise = nn.Sequential(
            nn.Linear(2 * _FEATURES, _UNITS), nn.ReLU(), nn.Linear(_UNITS, _UNITS), nn.ReLU()
        )
        super().__init__(ResNet18(), summarise, _UNITS)

    def compare(self, anchor: Tensor, features: Tensor) -> Tensor:
        """The paper's concatenation, in a basis where motion stands out and is learned sooner."""
        return torch.cat([0.1 * anchor, features - anchor], 1)


class PaperPolicy(Policy):
    def __init__(self) -> None:
        super().__init__(2 * _FEATURES, _UNITS)
