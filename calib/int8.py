"""Add the expert's INT8 forms to a folder of models.

python -m calib.int8 FOOTAGE... (--output DIR | --ship)

The other networks are too small to gain from INT8.
"""

import logging
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import quantization

from calib.int8_graph import ConvolutionGraph
from calib.int8_views import clips_of, record_views
from edge_tracker.cli import options as opt
from edge_tracker.errors import EdgeTrackError, InputError
from edge_tracker.evaluation.metrics import overlaps
from edge_tracker.geometry import Box
from edge_tracker.runtime.models import PACKAGED_MODELS, Models, model_file_name, write_models
from edge_tracker.runtime.probe import Tensors, model_runner
from edge_tracker.video.files import silence_opencv

NETWORK = "expert"

_HELD_OUT_EVERY = 4
_LEAST_MEDIAN_IOU = 0.93
# TensorRT refuses other zero points and integer biases, and chooses the outputs' types itself.
_FOR_TENSORRT = {
    "ActivationSymmetric": True,
    "QuantizeBias": False,
    "OpTypesToExcludeOutputQuantization": ["Conv"],
}


class _Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, views: Sequence[Tensors]) -> None:
        self._views = iter(views)

    def get_next(self) -> Tensors | None:
        return next(self._views, None)


def quantised_forms(model: bytes, views: Sequence[Tensors]) -> dict[str, bytes]:
    graph = ConvolutionGraph(model)
    graph.even_out_channels(views)
    graph.round_filters(views)
    trunk = graph.trunk()
    settings: dict[str, dict[str, Any]] = {
        "int8": {
            "nodes_to_quantize": [node.name for node in trunk if node.op_type == "Conv"],
            "extra_options": _FOR_TENSORRT,
        },
        "uint8": {
            "nodes_to_quantize": [node.name for node in trunk],
            "activation_type": quantization.QuantType.QUInt8,
        },
    }
    forms = {}
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "source.onnx"), Path(folder, "result.onnx")
        source.write_bytes(graph.model.SerializeToString())
        for form, chosen in settings.items():
            quantization.quantize_static(source, result, _Reader(views), per_channel=True, **chosen)
            forms[form] = result.read_bytes()
    return forms


def agreement(model: bytes, reference: bytes, views: Sequence[Tensors]) -> tuple[float, float]:
    """The median IoU of the two models' boxes, and the mean difference of their scores."""
    findings = [
        np.concatenate([found["finding"] for found in map(model_runner(one), views)])
        for one in (model, reference)
    ]
    found, wanted = (np.array([Box.around(*row[:4]) for row in rows], float) for rows in findings)
    score_changes = findings[0][:, 4] - findings[1][:, 4]
    return float(np.median(overlaps(found, wanted))), float(np.abs(score_changes).mean())


def calibrate(models: Models, footage: Sequence[Path], output: Path) -> None:
    """Writes nothing unless the new forms agree with FP32 on clips that they were not fitted to."""
    clips = record_views(models, NETWORK, clips_of(footage))
    if len(clips) < _HELD_OUT_EVERY:
        raise InputError(f"{len(clips)} sequences are too few: give more, or a video file")
    fitted = [view for n, clip in enumerate(clips) if n % _HELD_OUT_EVERY for view in clip]
    held_out = [view for clip in clips[::_HELD_OUT_EVERY] for view in clip]
    networks = models.contents()
    forms = networks[NETWORK].forms
    for form, model in quantised_forms(forms["fp32"], fitted).items():
        iou, score_change = agreement(model, forms["fp32"], held_out)
        name = model_file_name(NETWORK, form)
        print(
            f"{name}: {len(model) / 1e6:.2f} MB; against FP32 on {len(held_out)} held-out views, "
            f"median IoU {iou:.3f}, score within {score_change:.3f} on average"
        )
        if not iou >= _LEAST_MEDIAN_IOU:
            raise EdgeTrackError(f"{name} is too far from FP32: give more varied footage")
        forms[form] = model
    write_models(output, models.actor_context, networks)


def main(arguments: list[str] | None = None) -> None:
    parser = opt.Parser("python -m calib.int8", "Calibrate the expert for INT8.")
    parser.add_argument(
        "footage", type=Path, nargs="+", help="videos, or folders of labelled sequences"
    )
    parser.add_argument("--models", type=Path, metavar="DIR", help="default: the packaged ones")
    destination = parser.add_mutually_exclusive_group(required=True)
    destination.add_argument("--output", type=Path, metavar="DIR", help="a folder for --models")
    destination.add_argument("--ship", action="store_true", help="replace the package's models")
    options = parser.parse_args(arguments)
    silence_opencv()
    logging.basicConfig(level=logging.ERROR)  # the quantiser advises steps that the export took
    try:
        calibrate(Models(options.models), options.footage, options.output or PACKAGED_MODELS)
    except (EdgeTrackError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
