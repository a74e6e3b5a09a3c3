"""Keeps built engines. One only suits the model, TensorRT version and GPU that it was built for."""

import logging
import os
import re
import tempfile
from pathlib import Path
from typing import Any

from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.engines import build_plan
from edge_tracker.runtime.models import Models

FOLDER_VARIABLE = "EDGE_TRACK_ENGINES"
PRECISION = "fp16"

_log = logging.getLogger(__name__)


def is_portable(tensorrt: Any) -> bool:
    """TensorRT for RTX builds with no GPU, and specialises an engine as it loads it."""
    return bool(tensorrt.__name__ == "tensorrt_rtx")


def default_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get(FOLDER_VARIABLE) or Path(cache, "edge-track", "engines"))


class EngineCache:
    def __init__(
        self, tensorrt: Any, models: Models, device: Device | None, folder: Path | None = None
    ) -> None:
        self._tensorrt, self._models = tensorrt, models
        self._folder = folder or default_folder()
        gpu = (
            "any"
            if device is None or is_portable(tensorrt)
            else f"{device.name}-{device.architecture}"
        )
        self._target = re.sub(r"[^\w.]+", "-", f"{tensorrt.__name__}-{tensorrt.__version__}-{gpu}")

    def path(self, network: str) -> Path:
        model_hash = self._models.networks[network].files[PRECISION].sha256[:16]
        return self._folder / f"{network}-{PRECISION}-{model_hash}-{self._target}.plan"

    def build(self, network: str) -> bytes:
        _log.info("building the %s's engine; this is done once, and can take minutes", network)
        return build_plan(
            self._tensorrt, self._models.networks[network].files[PRECISION].read(), network
        )

    def store(self, network: str, plan: bytes) -> None:
        """Another process never sees half a file."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            partial = Path(scratch, "partial")
            partial.write_bytes(plan)
            partial.replace(self.path(network))
