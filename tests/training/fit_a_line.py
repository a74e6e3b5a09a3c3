"""A training whose result depends on every example: python -m ... BATCH CHECKPOINT"""

import sys
from pathlib import Path

import torch

from export.training import processes
from export.training.loop import Recipe, fit

torch.manual_seed(0)
line = torch.nn.Linear(3, 1)
with processes.joined("cpu"):
    fit(
        line,
        lambda rng: (rng.random(3, "float32"), rng.random(1, "float32")),
        lambda x, y: {"loss": (line(x) - y).square().mean()},
        Recipe(steps=3, batch=int(sys.argv[1]), rate=0.1),
        Path(sys.argv[2]),
    )
