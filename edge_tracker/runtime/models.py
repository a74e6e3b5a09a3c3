"""A folder of ONNX files and the manifest that describes them."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from edge_tracker.errors import InputError

PACKAGED_MODELS = Path(__file__).parents[1] / "models"
MANIFEST_NAME = "manifest.json"
MANIFEST_FORMAT = 1
NETWORKS = ("actor", "policy", "expert", "memory")
PRECISIONS = ("fp32", "fp16")

_CURE = "export the models again, or reinstall edge-track"


@dataclass(frozen=True)
class Network:
    inputs: dict[str, list[int]]
    outputs: dict[str, list[int]]
    sha256: dict[str, str]  # by precision


def model_file_name(network: str, precision: str) -> str:
    return f"{network}.{precision}.onnx"


class Models:
    def __init__(self, folder: Path | str | None = None) -> None:
        self.folder = Path(folder or PACKAGED_MODELS)
        path = self.folder / MANIFEST_NAME
        try:
            manifest = json.loads(path.read_bytes())
            found_format = manifest["format"]
            if found_format == MANIFEST_FORMAT:
                self.actor_context = float(manifest["actor_context"])
                self.networks = {name: Network(**manifest["networks"][name]) for name in NETWORKS}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not a model manifest ({error!r}): {_CURE}") from None
        if found_format != MANIFEST_FORMAT:
            raise InputError(
                f"{path} has format {found_format!r}, not {MANIFEST_FORMAT}: upgrade edge-track"
            )
        self.tensor_shapes: dict[str, list[int]] = {}
        for name, network in self.networks.items():
            for tensor, shape in (network.inputs | network.outputs).items():
                if self.tensor_shapes.setdefault(tensor, shape) != shape:
                    raise InputError(
                        f"the {name} in {self.folder} disagrees with the other networks about "
                        f"{tensor!r}: {_CURE}"
                    )

    def read(self, network: str, precision: str) -> bytes:
        """The ONNX file's bytes, once they are known to be the ones that the manifest describes."""
        path = self.folder / model_file_name(network, precision)
        try:
            model = path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {path} ({error.strerror}): {_CURE}") from None
        if hashlib.sha256(model).hexdigest() != self.networks[network].sha256.get(precision):
            raise InputError(
                f"{path} is damaged, or is not the model that its manifest lists: {_CURE}"
            )
        return model
