"""`edge-track env`"""

import os
import shlex
import shutil
import site
import subprocess
import sys
from pathlib import Path

import edge_tracker
from edge_tracker.cli.options import Parser
from edge_tracker.errors import BackendError, InputError
from edge_tracker.runtime.installed import cache_folder

_PACKAGE = Path(edge_tracker.__file__).absolute().parent
_PLUGIN = _PACKAGE / "video" / "element_plugin"
_INSPECT = "gst-inspect-1.0"
_PACKAGES = (
    "gstreamer1.0-tools, gstreamer1.0-python3-plugin-loader, python3-gst-1.0 "
    "and gir1.2-gst-plugins-base-1.0"
)


def _gstreamer_name(name: str) -> str:
    """A variable with the version in its name hides the plain one."""
    return f"{name}_1_0" if f"{name}_1_0" in os.environ else name


def _search_path(folders: list[str], rest: str = "") -> str:
    for folder in folders:
        if os.pathsep in folder:
            raise InputError(
                f"a search path cannot hold {folder}: install where the path has no {os.pathsep!r}"
            )
    return os.pathsep.join(dict.fromkeys(filter(None, [*folders, *rest.split(os.pathsep)])))


def _package_folders() -> list[str]:
    """Ours is named outright, since only this Python can follow an editable install to it."""
    sites = (*site.getsitepackages(), site.getusersitepackages())
    folders = [path for path in sys.path if path in sites]
    return folders if str(_PACKAGE.parent) in folders else [str(_PACKAGE.parent), *folders]


def _variables() -> dict[str, str]:
    plugin_path, registry = map(_gstreamer_name, ("GST_PLUGIN_PATH", "GST_REGISTRY"))
    return {
        plugin_path: _search_path([str(_PLUGIN)], os.environ.get(plugin_path, "")),
        "PYTHONPATH": _search_path([str(_PLUGIN / "startup")], os.environ.get("PYTHONPATH", "")),
        "EDGE_TRACK_PYTHONPATH": _search_path(_package_folders()),
        # Our own, because a shell without these variables would mark the loader as broken in it.
        registry: os.environ.get(registry) or str(cache_folder() / "gstreamer-registry.bin"),
    }


def _why_not_found(variables: dict[str, str]) -> str | None:
    inspection = subprocess.run(
        [_INSPECT, "edgetrack"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if inspection.returncode == 0:
        return None
    # Other Python plugins may have complained before ours.
    complaints = inspection.stderr.split("edgetrack.py")[-1].strip().splitlines()
    python_errors = [line for line in complaints if "Error: " in line and not line[0].isspace()]
    return (python_errors or complaints or [f"{_INSPECT} crashed"])[0]


def run(arguments: list[str]) -> int:
    Parser(
        "edge-track env",
        "Print the shell variables that let GStreamer find the edgetrack element.",
        'use:\n  eval "$(edge-track env)"\n  gst-inspect-1.0 edgetrack',
    ).parse_args(arguments)
    if not shutil.which(_INSPECT):
        raise BackendError(f"{_INSPECT} is missing", f"run `make setup`, or install {_PACKAGES}")
    variables = _variables()
    if _why_not_found(variables):
        # GStreamer remembers a failed import, even once its cause is gone, until the cache goes.
        registry = Path(variables[_gstreamer_name("GST_REGISTRY")])
        if registry.is_file():
            registry.unlink()
        if reason := _why_not_found(variables):
            raise BackendError(
                f"GStreamer cannot load the element ({reason})",
                f"install {_PACKAGES}, and install edge-track with the system's Python version",
            )
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")
    return 0
