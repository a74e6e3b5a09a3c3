"""Finds the kernels that CMake compiled, so that a device needs no compiler."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from edge_tracker.runtime.installed import find_installed


def cubin_name(source: Path, definitions: Sequence[str], architecture: str) -> str:
    """It holds a hash, so the kernels of another version are never loaded."""
    digest = hashlib.sha256(source.read_bytes() + " ".join(definitions).encode()).hexdigest()
    return f"{source.stem}-{digest[:16]}-{architecture}.cubin"


def prebuilt_cubin(source: Path, definitions: Sequence[str], architecture: str) -> bytes | None:
    path = find_installed(cubin_name(source, definitions, architecture))
    return path.read_bytes() if path else None
