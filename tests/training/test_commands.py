"""From data to models that track, as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from edge_tracker import EdgeTrackError, Tracker
from edge_tracker.runtime.gpu.engines import build_plan
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.probe import relative_error, run_model
from export import to_onnx
from export.checkpoints import SHIPPED_WEIGHTS, Networks, load_networks
from export.data.clips import draw_clip
from export.presets import PRESETS
from export.training.actor import a3c_losses
from tests.helpers import box_option, edge_track, follow, json_lines, worst_iou

ROOT = Path(__file__).parents[2]
TORCHRUN = [
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
]


def python(*arguments):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )


def test_two_processes_fine_tune_everything_and_the_result_tracks(footage, clip, opening, tmp_path):
    options = ["--steps", 3, "--batch", 2, "--rate", 1e-5, "--workers", 0, "--device", "cpu"]
    trained = python(
        *TORCHRUN,
        "-m",
        "export.train",
        "--footage",
        footage,
        "--output",
        tmp_path,
        "--start-from",
        SHIPPED_WEIGHTS,
        *options,
    )
    assert trained.returncode == 0, trained.stderr
    for stage in PRESETS["compact"].recipes:
        assert [row["step"] for row in json_lines((tmp_path / f"{stage}.jsonl").read_text())] == [
            1,
            2,
            3,
        ]
        assert (tmp_path / f"{stage}.png").exists()
        assert f"{stage}: 100%" in trained.stderr
    verdict = json.loads((tmp_path / "actor.json").read_text())
    assert verdict["reward"][verdict["kept"]] == max(verdict["reward"].values())
    ours, packaged = Models(tmp_path / "models").networks, Models().networks
    assert ours["expert"].files["fp32"].sha256 != packaged["expert"].files["fp32"].sha256
    tracked = edge_track(
        "--input", clip, "--box", box_option(opening[0][1]), "--models", tmp_path / "models"
    )
    assert worst_iou([line["box"] for line in json_lines(tracked.stdout)], opening) > 0.6


def test_two_processes_reach_the_weights_of_one_with_twice_the_batch(tmp_path):
    script = "tests.training.fit_a_line"
    alone = python("-m", script, 4, tmp_path / "alone.pt")
    shared = python(*TORCHRUN, "-m", script, 2, tmp_path / "shared.pt")
    assert alone.returncode == shared.returncode == 0, alone.stderr + shared.stderr
    torch.testing.assert_close(
        *(torch.load(tmp_path / f"{name}.pt")["weights"] for name in ("alone", "shared"))
    )


@pytest.mark.parametrize("precision", to_onnx.TOLERANCES)
def test_the_packaged_models_are_the_shipped_weights(precision):
    graphs = to_onnx.graphs_of(load_networks(SHIPPED_WEIGHTS, PRESETS["compact"]))
    for name, (inputs, expected) in to_onnx.probe_graphs(graphs).items():
        found = run_model(Models().networks[name].file([precision, "fp32"]).read(), inputs)
        assert relative_error(found, expected) < to_onnx.TOLERANCES[precision]


def test_an_export_that_differs_from_torch_writes_nothing(tmp_path, monkeypatch):
    trained = load_networks(SHIPPED_WEIGHTS, PRESETS["compact"])
    trained.actor.correction.bias.data += 0.1
    monkeypatch.setattr(
        to_onnx, "to_onnx", lambda _, precision: Models().networks["agents"].files[precision].read()
    )
    with pytest.raises(EdgeTrackError, match=r"agents\.fp32\.onnx differs"):
        to_onnx.export_models(trained, tmp_path / "models")
    assert not (tmp_path / "models").exists()


def test_the_paper_preset_learns_exports_builds_and_tracks(library, opening, tmp_path):
    torch.manual_seed(0)
    paper = PRESETS["paper"]
    actor, policy = paper.actor(), paper.policy()
    assert (actor.observation.crop_px, actor.observation.context, actor.lstm.hidden_size) == (
        128,
        1.5,
        512,
    )
    filters = [
        p.numel() for name, p in actor.observation.named_parameters() if name.endswith("direction")
    ]
    assert sum(filters) == 11_166_912  # ResNet-18's convolutions
    clip = draw_clip(np.random.default_rng(0), library, 3, paper.patch_px)
    a3c_losses(actor, *(torch.from_numpy(part[None]) for part in clip))["loss"].backward()
    assert actor.correction.weight.grad.abs().sum() > 0

    expert = load_networks(SHIPPED_WEIGHTS, PRESETS["compact"]).expert
    to_onnx.export_models(Networks(actor, policy, expert), tmp_path)
    results = follow(Tracker(backend="cpu", effort="accurate", models=tmp_path), opening[:13])
    assert worst_iou([result.box for result in results], opening[:13]) > 0.5
    model = Models(tmp_path).networks["agents"].files["fp16"].read()
    assert len(build_plan(pytest.importorskip("tensorrt_rtx"), model, "agents", 4)) > 20e6


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--only", "policy"], "train the actor first"),
        (
            ["--preset", "paper", "--only", "actor", "--start-from", SHIPPED_WEIGHTS],
            "another preset's actor",
        ),
    ],
)
def test_missing_or_foreign_weights_are_named(footage, tmp_path, options, cause):
    refused = python("-m", "export.train", "--footage", footage, "--output", tmp_path, *options)
    assert refused.returncode == 1
    assert len(refused.stderr.splitlines()) == 1 and cause in refused.stderr
