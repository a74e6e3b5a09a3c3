"""A folder of ONNX files and the manifest that describes them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from edge_tracker.errors import InputError
from edge_tracker.runtime.onnx_session import cpu_session

PACKAGED_MODELS = Path(__file__).parents[1] / "models"
MANIFEST_NAME = "manifest.json"
MANIFEST_FORMAT = 1
NETWORKS = ("agents", "anchor", "expert", "memory", "scout_memory", "scout")

# The forms of a network that serve each precision, best first. INT8 has two: TensorRT needs
# symmetric activations ("int8"), and ONNX Runtime is only fast with unsigned ones ("uint8").
CPU_FORMS = {"fp32": ("fp32",), "fp16": ("fp16", "fp32"), "int8": ("uint8", "fp32")}
GPU_FORMS = CPU_FORMS | {"int8": ("int8", "fp16", "fp32")}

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
    form: str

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
    files: dict[str, ModelFile]  # by form; there is always "fp32"
    takes_batches: bool = True

    def file(self, forms: Sequence[str]) -> ModelFile:
        return next(self.files[form] for form in forms if form in self.files)


class Contents(NamedTuple):
    """A network with its files read, or not yet written."""

    inputs: Shapes
    outputs: Shapes
    forms: dict[str, bytes]


def model_file_name(network: str, form: str) -> str:
    return f"{network}.{form}.onnx"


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
    file = ModelFile(path, hashlib.sha256(model).hexdigest(), "fp32")
    return Network(inputs, outputs, {"fp32": file}, takes_batches=False)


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
            form: ModelFile(self.folder / model_file_name(name, form), sha256[form], form)
            for form in {"fp32", *sha256}
        }
        return Network(inputs, outputs, files)

    @property
    def has_int8(self) -> bool:
        return any("int8" in network.files for network in self.networks.values())

    def require(self, precision: str) -> None:
        if precision == "int8" and not self.has_int8:
            raise InputError(
                f"no network in use from {self.folder} has an INT8 form: "
                "calibrate it with python -m calib.int8, or use another precision"
            )

    def contents(self) -> dict[str, Contents]:
        return {
            name: Contents(n.inputs, n.outputs, {f: file.read() for f, file in n.files.items()})
            for name, n in self.networks.items()
        }

    def tensor_shapes(self) -> Shapes:
        shapes = {"window": [1, 4]}  # where an expert looks, which only its crop reads
        for name, network in self.networks.items():
            for tensor, shape in (network.inputs | network.outputs).items():
                if shapes.setdefault(tensor, shape) != shape:
                    raise InputError(
                        f"the {name} in {self.folder} disagrees with the other networks about "
                        f"{tensor!r}: {_CURE}"
                    )
        return shapes


def write_models(folder: Path, actor_context: float, networks: Mapping[str, Contents]) -> None:
    """Replace the models in a folder. Forms of earlier ones would be stale, so they go."""
    folder.mkdir(parents=True, exist_ok=True)
    listed = {}
    for name, (inputs, outputs, forms) in networks.items():
        for form in {*CPU_FORMS["int8"], *GPU_FORMS["int8"]} - set(forms):
            (folder / model_file_name(name, form)).unlink(missing_ok=True)
        for form, model in forms.items():
            (folder / model_file_name(name, form)).write_bytes(model)
        hashes = {form: hashlib.sha256(forms[form]).hexdigest() for form in sorted(forms)}
        listed[name] = {"inputs": inputs, "outputs": outputs, "sha256": hashes}
    manifest = {"format": MANIFEST_FORMAT, "actor_context": actor_context, "networks": listed}
    (folder / MANIFEST_NAME).write_text(json.dumps(manifest, indent=1) + "\n")
