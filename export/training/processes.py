"""Sharing a training between the processes that torchrun starts. One process needs none of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed


@contextmanager
def joined(device_type: str) -> Iterator[torch.device]:
    """Yields this process's own device."""
    device = torch.device(device_type)
    if device_type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if not distributed.is_torchelastic_launched():
        yield device
        return
    distributed.init_process_group("nccl" if device_type == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def wait_for_all() -> None:
    if distributed.is_initialized():
        distributed.barrier()


def average(tensors: list[Tensor]) -> None:
    """Replace each tensor by its mean over the processes, in one exchange."""
    if distributed.is_initialized():
        joint = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(joint)
        for tensor, total in zip(tensors, joint.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(total.view(tensor.shape) / count())
