"""The parts of the real GPU's checks that can run without one."""

import numpy as np
import pytest
import torch

from benchmarks import gpu as checks
from benchmarks.torch_graph import TorchGraph
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.probe import model_runner, probe, relative_error
from tests.gpu.fake_cuda import has_real_driver
from tests.nanotrack_lookalike import write_lookalike


def test_the_torch_stand_in_computes_what_onnx_runtime_does():
    networks = Models().networks
    models = {name: network.files["fp32"].read() for name, network in networks.items()}
    runners = {name: model_runner(model) for name, model in models.items()}
    shapes = {name: network.inputs for name, network in networks.items()}
    for name, (inputs, expected) in probe(shapes, lambda n, given: runners[n](given)).items():
        found = TorchGraph(models[name], 2, "cpu")({k: torch.tensor(v) for k, v in inputs.items()})
        assert relative_error({k: v.numpy() for k, v in found.items()}, expected) < 1e-3


def test_tracks_pass_and_a_stand_ins_times_fail(fake_tensorrt, monkeypatch, tmp_path):
    for name, value in (("_SIZE", (960, 540)), ("_TRACK_FRAMES", 12), ("_MANY_TARGETS", 2)):
        monkeypatch.setattr(checks, name, value)
    monkeypatch.setattr(checks, "_LONGEST_MEDIAN_MS", 0)
    monkeypatch.setattr(checks, "_LEAST_LEAD", np.inf)
    monkeypatch.setattr(checks, "_MOST_COST_OF_MANY", 0)
    write_lookalike(tmp_path)
    found = list(checks.tracking_checks(Device(), ["fp32"], tmp_path, 3))
    assert [check.passed for check in found] == [True, False, False, False]
    assert str(found[0]).startswith("pass     the CPU's track in fp32: mean IoU")


@pytest.mark.skipif(has_real_driver(), reason="this machine has an NVIDIA driver")
def test_without_a_gpu_it_says_so_and_fails():
    with pytest.raises(SystemExit, match="driver is not installed"):
        checks.main([])
