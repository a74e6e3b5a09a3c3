"""Export checkpoints: python -m export.to_onnx [--weights DIR] (--output DIR | --ship)"""

import argparse
import copy
import logging
import warnings
from pathlib import Path

import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import optimizer

from edge_tracker.errors import EdgeTrackError
from edge_tracker.runtime import models
from edge_tracker.runtime.onnx_session import BATCH
from edge_tracker.runtime.probe import Tensors, probe, relative_error, run_model
from export import graphs
from export.checkpoints import SHIPPED_WEIGHTS, Networks, load_networks, save_weights
from export.presets import PRESETS

_OPSET = 18  # TensorRT 10 reads up to 20
TOLERANCES = {"fp32": 1e-3, "fp16": 3e-2}


def to_onnx(graph: graphs.Graph, precision: str) -> bytes:
    lowered = copy.deepcopy(graph).to(torch.float16 if precision == "fp16" else torch.float32)
    # The exporter warns of torchvision, which we do not use, and of its own deprecations.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
    warnings.filterwarnings("ignore", ".*The axis name", UserWarning)  # every input shares it
    # Two targets, since the tracer takes a size of one for a constant.
    examples = tuple(torch.ones(2, *shape[1:]) for shape in graph.inputs.values())
    program = torch.onnx.export(
        lowered.eval(),
        examples,
        dynamic_shapes=tuple({0: BATCH} for _ in examples),
        input_names=list(graph.inputs),
        output_names=list(graph.outputs),
        opset_version=_OPSET,
        optimize=False,
        verbose=False,
    )
    assert program is not None
    # Large limits fold each filter's direction and gain into one constant, as TensorRT wants.
    optimizer.optimize(program.model, input_size_limit=1 << 24, output_size_limit=1 << 24)
    # The exporter's notes hold stack traces, with this machine's paths.
    ClearMetadataAndDocStringPass()(program.model)
    model = program.model_proto
    del model.graph.value_info[:]  # runtimes infer these shapes, for the batch that they are given
    onnx.checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())


def graphs_of(trained: Networks) -> dict[str, graphs.Graph]:
    actor, policy, expert = trained
    return {
        "agents": graphs.AgentsGraph(actor, policy),
        "anchor": graphs.AnchorGraph(actor),
        "expert": graphs.ExpertGraph(expert),
        "memory": graphs.MemoryGraph(),
        "scout_memory": graphs.ScoutMemoryGraph(expert.scout),
        "scout": graphs.ScoutGraph(expert.scout),
    }


@torch.no_grad()
def probe_graphs(all_graphs: dict[str, graphs.Graph]) -> dict[str, tuple[Tensors, Tensors]]:
    def run(name: str, inputs: Tensors) -> Tensors:
        results = all_graphs[name](*map(torch.from_numpy, inputs.values()))
        return {key: t.numpy() for key, t in zip(all_graphs[name].outputs, results, strict=True)}

    inputs = {
        name: {key: list(shape) for key, shape in graph.inputs.items()}
        for name, graph in all_graphs.items()
    }
    return probe(inputs, run)


def _shapes(tensors: Tensors) -> models.Shapes:
    return {name: [1, *tensor.shape[1:]] for name, tensor in tensors.items()}


def export_models(trained: Networks, output: Path) -> None:
    """Write every network in each precision, once all have been checked against torch."""
    all_graphs = graphs_of(trained)
    networks = {}
    for name, (inputs, expected) in probe_graphs(all_graphs).items():
        forms = {}
        # Only learned layers have a lower precision.
        for precision in TOLERANCES if list(all_graphs[name].parameters()) else ["fp32"]:
            file_name = models.model_file_name(name, precision)
            forms[precision] = model = to_onnx(all_graphs[name], precision)
            error = relative_error(run_model(model, inputs), expected)
            print(f"{file_name}: {len(model) / 1e6:.2f} MB, {error:.1e} from torch")
            if not error <= TOLERANCES[precision]:
                raise EdgeTrackError(
                    f"{file_name} differs from torch by {error:.1e}: nothing was written"
                )
        networks[name] = models.Contents(_shapes(inputs), _shapes(expected), forms)
    models.write_models(output, trained.actor.observation.context, networks)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m export.to_onnx", description="Export checkpoints to ONNX."
    )
    parser.add_argument(
        "--weights",
        type=Path,
        default=SHIPPED_WEIGHTS,
        help="the checkpoints (default: the shipped ones)",
    )
    destination = parser.add_mutually_exclusive_group(required=True)
    destination.add_argument("--output", type=Path, help="a folder for `--models`")
    destination.add_argument(
        "--ship", action="store_true", help="replace the package's models and export/weights"
    )
    parser.add_argument("--preset", choices=PRESETS, default="compact")
    parser.add_argument(
        "--supervised", action="store_true", help="the agents from before reinforcement learning"
    )
    options = parser.parse_args(arguments)
    trained = load_networks(options.weights, PRESETS[options.preset], options.supervised)
    if options.ship:
        trained.expert.half().float()  # it is stored so, and must export again to the same files
    export_models(trained, options.output or models.PACKAGED_MODELS)
    if options.ship:
        for name, network in trained._asdict().items():
            save_weights(
                network, SHIPPED_WEIGHTS, name, torch.half if name == "expert" else torch.float
            )


if __name__ == "__main__":
    main()
