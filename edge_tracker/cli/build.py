"""`edge-track build`"""

from contextlib import nullcontext
from pathlib import Path

from edge_tracker.cli import options as opt
from edge_tracker.experts.choice import choose_expert
from edge_tracker.runtime.gpu.bindings import import_tensorrt
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.engine_cache import (
    FOLDER_VARIABLE,
    PRECISION,
    EngineCache,
    is_portable,
)
from edge_tracker.runtime.models import Models


def run(arguments: list[str]) -> int:
    parser = opt.Parser(
        "edge-track build", "Build TensorRT engines for this GPU now, and not at the first run."
    )
    parser.add_argument("--precision", choices=[PRECISION], default=PRECISION)
    parser.add_argument(
        "--output",
        type=Path,
        metavar="DIR",
        help=f"instead of the cache; set {FOLDER_VARIABLE}=DIR to track with them",
    )
    opt.add_network_options(parser)
    options = parser.parse_args(arguments)

    tensorrt, models = import_tensorrt(), Models(options.models)
    choose_expert(options.expert, models)
    device = None if is_portable(tensorrt) else Device()
    cache = EngineCache(tensorrt, models, device, options.output)
    with device or nullcontext():
        for network in models.networks:
            if not cache.path(network).exists():
                cache.store(network, cache.build(network))
            print(cache.path(network))
    return 0
