"""A folder of ONNX files and the manifest that describes them."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_tracker.errors import InputError
from edge_tracker.runtime.onnx_session import cpu_session

PACKAGED_MODELS = Path(__file__).parents[1] / "models"
MANIFEST_NAME = "manifest.json"
MANIFEST_FORMAT = 1
NETWORKS = ("actor", "policy", "expert", "memory")
PRECISIONS = ("fp32", "fp16")

Shapes = dict[str, list[int]]

_CURE = "export the models again, or reinstall edge-track"


def _read(path: Path, cure: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}): {cure}") from None


@dataclass(frozen=True)
class ModelFile:
    path: Path
    sha256: str

    def read(self) -> bytes:
        """The file's bytes, once they are known to be the right ones."""
        model = _read(self.path, _CURE)
        if hashlib.sha256(model).hexdigest() != self.sha256:
            raise InputError(
                f"{self.path} is damaged, or is not the model that its manifest lists: {_CURE}"
            )
        return model


@dataclass(frozen=True)
class Network:
    inputs: Shapes
    outputs: Shapes
    files: dict[str, ModelFile]  # by precision


def model_file_name(network: str, precision: str) -> str:
    return f"{network}.{precision}.onnx"


def checked_session(
    path: Path, model: bytes, expected: tuple[Shapes, Shapes], threads: int = 1, cure: str = _CURE
) -> Any:
    """Load a model in ONNX Runtime, and refuse it unless it has these inputs and outputs."""
    try:
        session = cpu_session(model, threads)
    except Exception:  # ONNX Runtime's errors share no narrower base
        raise InputError(f"{path} is not an ONNX model: {cure}") from None
    found = tuple(
        {t.name: t.shape for t in tensors}
        for tensors in (session.get_inputs(), session.get_outputs())
    )
    if found != expected:
        raise InputError(
            f"{path} is another model, which takes {found[0]} and gives {found[1]}: {cure}"
        )
    return session


def foreign_network(path: Path, inputs: Shapes, outputs: Shapes, cure: str) -> Network:
    """A file with no manifest. It runs in its own precision on every backend."""
    model = _read(path, cure)
    checked_session(path, model, (inputs, outputs), cure=cure)
    file = ModelFile(path, hashlib.sha256(model).hexdigest())
    return Network(inputs, outputs, dict.fromkeys(PRECISIONS, file))


class Models:
    def __init__(self, folder: Path | str | None = None) -> None:
        self.folder = Path(folder or PACKAGED_MODELS)
        path = self.folder / MANIFEST_NAME
        try:
            manifest = json.loads(_read(path, "give a folder that the export wrote"))
            if (found := manifest["format"]) != MANIFEST_FORMAT:
                raise InputError(
                    f"{path} has format {found!r}, not {MANIFEST_FORMAT}: upgrade edge-track"
                )
            self.actor_context = float(manifest["actor_context"])
            self.networks = {
                name: self._network(name, **manifest["networks"][name]) for name in NETWORKS
            }
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not a model manifest ({error!r}): {_CURE}") from None

    def _network(
        self, name: str, inputs: Shapes, outputs: Shapes, sha256: dict[str, str]
    ) -> Network:
        files = {
            p: ModelFile(self.folder / model_file_name(name, p), sha256[p]) for p in PRECISIONS
        }
        return Network(inputs, outputs, files)

    def tensor_shapes(self) -> Shapes:
        shapes = {"window": [1, 4]}  # where an expert looks, which its networks need not take
        for name, network in self.networks.items():
            for tensor, shape in (network.inputs | network.outputs).items():
                if shapes.setdefault(tensor, shape) != shape:
                    raise InputError(
                        f"the {name} in {self.folder} disagrees with the other networks about "
                        f"{tensor!r}: {_CURE}"
                    )
        return shapes
