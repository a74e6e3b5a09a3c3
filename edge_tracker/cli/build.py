"""`edge-track build`"""

from pathlib import Path

from edge_tracker.cli import options as opt
from edge_tracker.errors import BackendError
from edge_tracker.experts.choice import choose_expert
from edge_tracker.runtime.gpu.bindings import import_tensorrt
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.engine_cache import (
    FOLDER_VARIABLE,
    USUAL_PRECISION,
    EngineCache,
    default_folder,
    is_portable,
)
from edge_tracker.runtime.models import GPU_FORMS, Models


def run(arguments: list[str]) -> int:
    parser = opt.Parser(
        "edge-track build", "Build TensorRT engines for this GPU now, and not at the first run."
    )
    parser.add_argument(
        "--precision", choices=GPU_FORMS, default=USUAL_PRECISION, help="default: %(default)s"
    )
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
    models.require(options.precision)
    try:
        device = Device()
    except BackendError:
        if not is_portable(tensorrt):
            raise
        device = None
    folder = options.output or default_folder()
    cache = EngineCache(tensorrt, models, options.precision, device, folder)
    print(*cache.build_missing(), sep="\n")
    return 0
