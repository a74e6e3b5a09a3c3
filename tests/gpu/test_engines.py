"""Real engines, built without a GPU by TensorRT for RTX."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from edge_tracker import BackendError
from edge_tracker.runtime.gpu.engine_cache import BATCH_SIZES, EngineCache
from edge_tracker.runtime.gpu.engines import build_plan
from edge_tracker.runtime.models import NETWORKS, ModelFile, Models
from tests.helpers import edge_track

tensorrt = pytest.importorskip("tensorrt_rtx", reason="TensorRT for RTX has no wheel for Arm")


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_build_writes_a_plan_for_each_network_and_batch_size_once(tmp_path, precision):
    first, second = (
        edge_track("build", "--precision", precision, "--output", tmp_path / "plans")
        for _ in range(2)
    )
    assert first.returncode == 0, first.stderr
    plans = [Path(line) for line in first.stdout.splitlines()]
    assert sorted(plans) == sorted((tmp_path / "plans").glob("*.plan"))
    assert [plan.name.split("-")[0] for plan in plans] == [n for n in NETWORKS for _ in BATCH_SIZES]
    assert sum(f"expert-{precision}-" in plan.name for plan in plans) == len(BATCH_SIZES)
    assert min(plan.stat().st_size for plan in plans) > 10_000
    assert (second.stdout, second.stderr) == (first.stdout, "")


@pytest.mark.parametrize("name", NETWORKS)
def test_tensorrt_sees_the_manifests_tensors_in_fp32_around_fp16_layers(name):
    logger = tensorrt.Logger(tensorrt.Logger.ERROR)
    builder = tensorrt.Builder(logger)
    network = builder.create_network(
        1 << int(tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    )
    parser, models = tensorrt.OnnxParser(network, logger), Models()
    assert parser.parse(models.networks[name].file(["fp16", "fp32"]).read())
    tensors = [
        *map(network.get_input, range(network.num_inputs)),
        *map(network.get_output, range(network.num_outputs)),
    ]
    listed = models.networks[name]
    assert {tensor.name: list(tensor.shape) for tensor in tensors} == {
        name: [-1, *shape[1:]] for name, shape in (listed.inputs | listed.outputs).items()
    }
    assert {tensor.dtype for tensor in tensors} == {tensorrt.float32}
    layers = map(network.get_layer, range(network.num_layers))
    convolutions = {
        layer.get_output(0).dtype
        for layer in layers
        if layer.type == tensorrt.LayerType.CONVOLUTION
    }
    assert convolutions == (set() if name == "memory" else {tensorrt.float16})


def test_a_model_that_cannot_be_parsed_is_named():
    with pytest.raises(BackendError, match="cannot read the agents"):
        build_plan(tensorrt, b"not a model", "agents", 1)


def test_the_cache_tells_models_versions_and_gpus_apart():
    def path(version="10.3.0", gpu="Orin", model_hash="a" * 64):
        models = Models()
        models.networks["agents"].files["fp16"] = ModelFile(Path(), model_hash, "fp16")
        full = SimpleNamespace(__name__="tensorrt", __version__=version)
        device = SimpleNamespace(name=gpu, architecture="sm_87")
        return EngineCache(full, models, "fp16", device).path("agents", 1)

    paths = [path(), path(version="10.16.2"), path(gpu="NVIDIA A/B"), path(model_hash="b" * 64)]
    assert path() == paths[0]
    assert len(set(paths)) == 4
    assert len({path.parent for path in paths}) == 1
