"""Two ONNX files with the names and shapes of NanoTrack v3's, which follow bright pixels."""

import numpy as np
import onnx
from onnx import numpy_helper, parser

_HEADER = '<ir_version: 8, opset_import: ["" : 14]>'
_BACKBONE = """
backbone (float[1,3,255,255] input) => (float[1,96,16,16] output) {
    output = Conv <strides = [16, 16], pads = [0, 0, 1, 1]> (input, brightness)
}"""
_HEAD = """
head (float[1,96,8,8] input1, float[1,96,16,16] input2)
    => (float[1,2,15,15] output1, float[1,4,15,15] output2) {
    remembered = ReduceMax <axes = [2, 3]> (input1)
    product = Mul (input2, remembered)
    output1 = Conv (product, to_logits, logit_bias)
    output2 = Conv (input2, nothing, half_side)
}"""


def write_lookalike(folder):
    logits = np.zeros((2, 96, 2, 2))
    logits[1, 0] = 4
    models = {
        "backbone": (_BACKBONE, {"brightness": np.full((96, 3, 16, 16), 1 / (3 * 256 * 255))}),
        "head": (
            _HEAD,
            {
                "to_logits": logits,
                "logit_bias": [0, -12],
                "nothing": np.zeros((4, 96, 2, 2)),
                "half_side": [32] * 4,
            },
        ),
    }
    for name, (text, weights) in models.items():
        model = parser.parse_model(_HEADER + text)
        model.graph.initializer.extend(
            numpy_helper.from_array(np.float32(v), k) for k, v in weights.items()
        )
        onnx.save(model, folder / f"nanotrack_{name}.onnx")
    return f"nanotrack:{folder}"


def leaping_square():
    """(picture, box) for a white square that moves further each frame than the actor reaches."""
    scene = []
    for x in range(40, 300, 34):
        picture = np.zeros((240, 360, 3), np.uint8)
        picture[100:140, x : x + 40] = 255
        scene.append((picture, (x, 100, 40, 40)))
    return scene
