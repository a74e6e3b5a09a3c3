"""Export checkpoints: python -m export.to_onnx [--run DIR] [--output DIR]"""

import argparse
import copy
import hashlib
import json
from dataclasses import asdict
from pathlib import Path

import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import optimizer

from edge_tracker.errors import EdgeTrackError
from edge_tracker.runtime import models
from edge_tracker.runtime.cpu import open_session
from export import graphs
from export.checkpoints import SHIPPED_WEIGHTS, load_weights, save_weights
from export.networks import observation
from export.networks.actor import Actor
from export.networks.expert import Expert
from export.networks.policy import Policy
from export.probe import probe, relative_error

_OPSET = 18  # TensorRT 10 reads up to 20
_TOLERANCES = {"fp32": 1e-3, "fp16": 3e-2}


def to_onnx(graph: graphs.Graph, precision: str) -> bytes:
    lowered = copy.deepcopy(graph).to(torch.float16 if precision == "fp16" else torch.float32)
    program = torch.onnx.export(
        lowered.eval(),
        tuple(torch.ones(shape) for shape in graph.inputs.values()),
        input_names=list(graph.inputs),
        output_names=list(graph.outputs),
        opset_version=_OPSET,
        optimize=False,
        verbose=False,
    )
    assert program is not None
    # Large limits fold each filter's direction and gain into one constant, as TensorRT wants.
    optimizer.optimize(program.model, input_size_limit=1 << 20, output_size_limit=1 << 20)
    # The exporter's notes hold stack traces, with this machine's paths.
    ClearMetadataAndDocStringPass()(program.model)
    model = program.model_proto
    onnx.checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())


def export_models(run: Path, output: Path) -> None:
    """Write every network in each precision, once all have been checked against torch."""
    actor, policy = load_weights(Actor(), run, "actor"), load_weights(Policy(), run, "policy")
    all_graphs = {
        "actor": graphs.ActorGraph(actor),
        "policy": graphs.PolicyGraph(policy, actor),
        "expert": graphs.ExpertGraph(load_weights(Expert(), run, "expert")),
        "memory": graphs.MemoryGraph(),
    }
    files, networks = {}, {}
    for name, (inputs, expected) in probe(all_graphs).items():
        hashes = {}
        for precision in models.PRECISIONS:
            file_name = models.model_file_name(name, precision)
            files[file_name] = model = to_onnx(all_graphs[name], precision)
            hashes[precision] = hashlib.sha256(model).hexdigest()
            found = dict(
                zip(expected, open_session(model).run(list(expected), inputs), strict=True)
            )
            error = relative_error(found, expected)
            print(f"{file_name}: {len(model) / 1e6:.2f} MB, {error:.1e} from torch")
            if not error <= _TOLERANCES[precision]:
                raise EdgeTrackError(
                    f"{file_name} differs from torch by {error:.1e}: nothing was written"
                )
        shapes = [
            {key: list(value.shape) for key, value in tensors.items()}
            for tensors in (inputs, expected)
        ]
        networks[name] = asdict(models.Network(shapes[0], shapes[1], hashes))

    manifest = {
        "format": models.MANIFEST_FORMAT,
        "actor_context": observation.CONTEXT,
        "networks": networks,
    }
    files[models.MANIFEST_NAME] = (json.dumps(manifest, indent=1) + "\n").encode()
    output.mkdir(parents=True, exist_ok=True)
    for file_name, content in files.items():
        (output / file_name).write_bytes(content)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m export.to_onnx", description="Export checkpoints to ONNX."
    )
    parser.add_argument(
        "--run",
        type=Path,
        default=SHIPPED_WEIGHTS,
        help="the checkpoints (default: the shipped ones)",
    )
    destination = parser.add_mutually_exclusive_group(required=True)
    destination.add_argument("--output", type=Path, help="a folder for `--models`")
    destination.add_argument(
        "--ship", action="store_true", help="replace the package's models and export/weights"
    )
    options = parser.parse_args(arguments)
    export_models(options.run, options.output or models.PACKAGED_MODELS)
    if options.ship:
        for name, network in (("actor", Actor()), ("policy", Policy()), ("expert", Expert())):
            save_weights(load_weights(network, options.run, name), SHIPPED_WEIGHTS, name)


if __name__ == "__main__":
    main()
