"""Overlap between boxes given as centre and size, in the last dimension."""

import torch
from torch import Tensor


def iou_and_giou(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and the generalised IoU that still has a gradient when the boxes are apart."""
    a_low, a_high = a[..., :2] - a[..., 2:] / 2, a[..., :2] + a[..., 2:] / 2
    b_low, b_high = b[..., :2] - b[..., 2:] / 2, b[..., :2] + b[..., 2:] / 2

    def area(size: Tensor) -> Tensor:
        return size[..., 0] * size[..., 1]

    shared = area((torch.minimum(a_high, b_high) - torch.maximum(a_low, b_low)).clamp(min=0))
    union = area(a[..., 2:]) + area(b[..., 2:]) - shared
    hull = area(torch.maximum(a_high, b_high) - torch.minimum(a_low, b_low))
    return shared / union, shared / union - 1 + union / hull
