import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
JETSON = Path(__file__).with_name("jetson")


def compile_library(source, library):
    command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{library.name}", source, "-o", library]
    subprocess.run(command, check=True)
    return library


def stand_in_jetson(folder):
    """CMake's options for building against a stand-in libnvbufsurface."""
    library = compile_library(JETSON / "nvbufsurface.c", folder / "libnvbufsurface.so")
    return [f"-DNVBUFSURFACE_INCLUDE_DIR={JETSON}", f"-DNVBUFSURFACE_LIBRARY={library}"]


def build_and_install(folder, *options):
    """Returns the prefix."""
    build, prefix = folder / "build", folder / "prefix"
    common = [f"-DEDGE_TRACK_PYTHON={sys.executable}", "-DCMAKE_INSTALL_LIBDIR=lib"]
    environment = os.environ | {"CFLAGS": "-Werror"}
    for arguments in (
        ["-S", ROOT, "-B", build, f"-DCMAKE_INSTALL_PREFIX={prefix}", *common, *options],
        ["--build", build],
        ["--install", build],
    ):
        subprocess.run(["cmake", *arguments], check=True, env=environment)
    return prefix
