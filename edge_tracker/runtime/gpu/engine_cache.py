"""Keeps built engines. One only suits the model, TensorRT version and GPU that it was built for."""

import hashlib
import logging
import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from edge_tracker.errors import BackendError
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.engine_check import EngineCheck
from edge_tracker.runtime.gpu.engines import Engine, build_plan
from edge_tracker.runtime.installed import cache_folder
from edge_tracker.runtime.models import GPU_FORMS, Models

FOLDER_VARIABLE = "EDGE_TRACK_ENGINES"
USUAL_PRECISION = "fp16"
BATCH_SIZES = (1, 4, 16)

_log = logging.getLogger(__name__)


def is_portable(tensorrt: Any) -> bool:
    """TensorRT for RTX builds with no GPU, and specialises an engine as it loads it."""
    return bool(tensorrt.__name__ == "tensorrt_rtx")


def default_folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or cache_folder() / "engines")


def _digest(plan: bytes) -> bytes:
    return hashlib.sha256(plan).hexdigest().encode()


def _write_whole(path: Path, content: bytes) -> None:
    """Another process never sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        unfinished = Path(scratch, "partial")
        unfinished.write_bytes(content)
        unfinished.replace(path)


class EngineCache:
    """Beside each plan is a record: its hash, and the GPU on which it agreed with ONNX Runtime.

    With no `device`, plans are built but not checked, which is then done before their first use.
    With a `folder`, it is an error if a plan cannot be kept there.
    """

    def __init__(
        self,
        tensorrt: Any,
        models: Models,
        precision: str,
        device: Device | None,
        folder: Path | None = None,
    ) -> None:
        self._tensorrt, self._models, self._forms = tensorrt, models, GPU_FORMS[precision]
        self._device, self._folder, self._must_keep = device, folder or default_folder(), folder
        self._gpu = f"{device.name}-{device.architecture}" if device else ""
        gpu = "any" if is_portable(tensorrt) else self._gpu
        self._target = re.sub(r"[^\w.]+", "-", f"{tensorrt.__name__}-{tensorrt.__version__}-{gpu}")
        self._plans: dict[tuple[str, int], bytes] = {}

    def path(self, network: str, size: int) -> Path:
        file = self._models.networks[network].file(self._forms)
        name = f"{network}-{file.form}-x{size}-{file.sha256[:16]}-{self._target}.plan"
        return self._folder / name

    def build_missing(self) -> list[Path]:
        """Build each plan that is not kept, or is damaged or wrong. Returns the paths of all."""
        with self._device or nullcontext():
            for name, network in self._models.networks.items():
                for size in BATCH_SIZES if network.takes_batches else (1,):
                    self._plans[name, size] = self._kept(name, size) or self._build(name, size)
        return [self.path(*key) for key in self._plans]

    def load(self, network: str, size: int, addresses: Mapping[str, int]) -> Engine:
        """After `build_missing`. A plan can stop loading, as when the driver changes."""
        with suppress(BackendError):
            return Engine(self._tensorrt, self._plans[network, size], network, addresses)
        return Engine(self._tensorrt, self._build(network, size), network, addresses)

    @cached_property
    def _check(self) -> EngineCheck:
        return EngineCheck(self._models, self._forms)

    def _kept(self, network: str, size: int) -> bytes | None:
        path = self.path(network, size)
        try:
            plan = path.read_bytes()
            digest, _, gpu = path.with_suffix(".record").read_bytes().partition(b" ")
        except OSError:
            return None
        if digest != _digest(plan):
            return None
        if self._device and gpu != self._gpu.encode():
            try:
                self._check_and_keep(network, size, plan)
            except BackendError:
                return None
        return plan

    def _build(self, network: str, size: int) -> bytes:
        _log.info("building the %s engine for %d at a time; this is done once", network, size)
        model = self._models.networks[network].file(self._forms).read()
        plan = build_plan(self._tensorrt, model, network, size)
        self._check_and_keep(network, size, plan)
        return plan

    def _check_and_keep(self, network: str, size: int, plan: bytes) -> None:
        if self._device:
            self._check(network, size, partial(Engine, self._tensorrt, plan, network))
        path = self.path(network, size)
        try:
            _write_whole(path, plan)
            _write_whole(path.with_suffix(".record"), _digest(plan) + b" " + self._gpu.encode())
        except OSError as error:
            if self._must_keep:
                raise
            _log.warning("the engine cannot be kept for the next run: %s", error)
