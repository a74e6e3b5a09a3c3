"""From labelled footage to ONNX files: python -m export.train --footage DIR --output DIR"""

import argparse
import sys
from pathlib import Path

import cv2
import torch

from edge_tracker.cli.options import Parser
from edge_tracker.errors import EdgeTrackError, InputError
from export.checkpoints import checkpoint_path, load_networks
from export.data.library import Library
from export.presets import PRESETS, Preset
from export.to_onnx import export_models
from export.training import processes
from export.training.stages import Stages

# In training order: the policy learns to judge the finished actor.
_TRAINERS = {
    "expert": Stages.train_expert,
    "actor": Stages.train_actor,
    "policy": Stages.train_policy,
}


def _parser() -> Parser:
    parser = Parser(
        "python -m export.train", "Train the networks, and export them to OUTPUT/models."
    )
    add = parser.add_argument
    add(
        "--footage",
        type=Path,
        action="append",
        required=True,
        metavar="DIR",
        help="labelled sequences, in any layout that eval reads; may be repeated",
    )
    add("--stills", type=Path, metavar="DIR", help="photos with boxes.csv, and cutouts/")
    add(
        "--output", type=Path, required=True, help="for checkpoints and curves; run again to resume"
    )
    add("--preset", choices=PRESETS, default="compact", help="default: compact, as shipped")
    add(
        "--start-from",
        type=Path,
        metavar="DIR",
        help="weights to fine-tune, such as export/weights",
    )
    add(
        "--only",
        nargs="+",
        choices=_TRAINERS,
        default=list(_TRAINERS),
        help="train just these; the rest come from OUTPUT, or from --start-from",
    )
    add("--steps", type=int, help="for every stage, instead of the preset's")
    add("--batch", type=int, help="for every stage, instead of the preset's")
    add("--rate", type=float, help="for every stage, instead of the preset's")
    add("--device", choices=("cpu", "cuda"), default="cuda" if torch.cuda.is_available() else "cpu")
    add("--workers", type=int, default=1, help="processes that make examples (default: 1)")
    return parser


def _preset(options: argparse.Namespace) -> Preset:
    preset = PRESETS[options.preset]
    changes = {
        name: value
        for name in ("steps", "batch", "rate")
        if (value := getattr(options, name)) is not None
    }
    if min(changes.values(), default=1) <= 0:
        raise InputError("--steps, --batch and --rate must be above zero")
    return preset._replace(
        recipes={stage: recipe._replace(**changes) for stage, recipe in preset.recipes.items()}
    )


def train(options: argparse.Namespace) -> None:
    cv2.setNumThreads(1)
    preset = _preset(options)
    with processes.joined(options.device) as device:
        library = Library(options.footage, options.stills, options.output / "cache")
        stages = Stages(
            library, preset, options.output, options.start_from, device, options.workers
        )
        for name, trainer in _TRAINERS.items():
            if name in options.only:
                trainer(stages)
            elif options.start_from:
                stages.carry_over(name)
        is_first_process = processes.rank() == 0
    if is_first_process and all(
        checkpoint_path(options.output, name).exists() for name in _TRAINERS
    ):
        export_models(load_networks(options.output, preset), options.output / "models")
        print(f"track with: edge-track --models {options.output / 'models'}")


if __name__ == "__main__":
    try:
        train(_parser().parse_args())
    except (EdgeTrackError, OSError) as error:
        sys.exit(f"export.train: {error}")
