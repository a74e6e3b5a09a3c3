"""Compiles the kernels into files that prebuilt.py finds. CMake runs this."""

import argparse
import subprocess
import sys
from pathlib import Path

from edge_tracker.errors import BackendError
from edge_tracker.runtime.gpu.crop_kernel import DEFINITIONS, SOURCE, compile_cubin
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.prebuilt import cubin_name

_ORIN = "sm_87"


def _usual_architecture() -> str:
    try:
        return Device().architecture
    except BackendError:
        return _ORIN


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nvcc", help="compile with this, instead of NVRTC")
    parser.add_argument("folder", type=Path)
    parser.add_argument("architectures", nargs="*")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for architecture in options.architectures or [_usual_architecture()]:
        path = options.folder / cubin_name(SOURCE, DEFINITIONS, architecture)
        if options.nvcc:
            flags = ["--cubin", f"--gpu-architecture={architecture}", *DEFINITIONS]
            subprocess.run([options.nvcc, *flags, SOURCE, "-o", path], check=True)
        else:
            path.write_bytes(compile_cubin(architecture))
        print(path)


if __name__ == "__main__":
    try:
        main()
    except (BackendError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
