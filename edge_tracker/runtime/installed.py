"""Where edge-track's files are outside its package: the compiled parts, and its cache."""

import os
import sys
from pathlib import Path

PREFIX_VARIABLE = "EDGE_TRACK_PREFIX"
CMAKE_CURE = "run `cmake -B build && cmake --build build && sudo cmake --install build`"


def find_installed(name: str) -> Path | None:
    prefixes = filter(None, (os.environ.get(PREFIX_VARIABLE), sys.prefix, "/usr/local", "/usr"))
    paths = (Path(prefix, "lib", "edge-track", name) for prefix in prefixes)
    return next(filter(Path.is_file, paths), None)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "edge-track")
