"""Starts a backbone from a model hub's ImageNet weights."""

from collections.abc import Sequence

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

from export.networks.layers import Conv

_MEAN_BGR = (0.406, 0.456, 0.485)
_STD_BGR = (0.225, 0.224, 0.229)
_BATCH_NORM_EPSILON = 1e-5


def load_from_hub(backbone: nn.Module, model: str, names: Sequence[tuple[str, str]]) -> None:
    """Fold each batch norm into its convolution, and our BGR input in -1..1 into the first.

    `names` has the hub's names for both, for each `Conv` in the order of `backbone.modules()`.
    """
    hub = load_file(hf_hub_download(model, "model.safetensors"))
    convs = [module for module in backbone.modules() if isinstance(module, Conv)]
    for conv, (conv_name, norm) in zip(convs, names, strict=True):
        scale = hub[f"{norm}.weight"] * (hub[f"{norm}.running_var"] + _BATCH_NORM_EPSILON) ** -0.5
        filters = hub[f"{conv_name}.weight"] * scale.view(-1, 1, 1, 1)
        bias = hub[f"{norm}.bias"] - hub[f"{norm}.running_mean"] * scale
        if conv is convs[0]:
            filters = filters.flip(1) / torch.tensor(_STD_BGR).view(1, 3, 1, 1)
            bias = bias + (filters * (0.5 - torch.tensor(_MEAN_BGR).view(1, 3, 1, 1))).sum(
                (1, 2, 3)
            )
            filters = filters * 0.5
        conv.assign(filters, bias)
