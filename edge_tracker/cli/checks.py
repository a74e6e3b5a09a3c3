"""What `edge-track doctor` looks at."""

import platform
from collections.abc import Callable, Iterator
from importlib import metadata
from typing import Literal, NamedTuple

import cv2
import numpy as np
import onnxruntime

from edge_tracker import __version__
from edge_tracker.errors import BackendError, EdgeTrackError
from edge_tracker.runtime.board import Board
from edge_tracker.runtime.gpu import crop_kernel
from edge_tracker.runtime.gpu.bindings import import_tensorrt
from edge_tracker.runtime.gpu.device import Device
from edge_tracker.runtime.gpu.prebuilt import prebuilt_cubin
from edge_tracker.runtime.installed import CMAKE_CURE
from edge_tracker.tracker import Tracker
from edge_tracker.video.source import Mode

# A note is about something that tracking can do without.
Status = Literal["ok", "note", "missing"]


class Finding(NamedTuple):
    status: Status
    subject: str
    detail: str
    cure: str = ""


class _Need(NamedTuple):
    purpose: str
    elements: str
    package: str
    status: Status = "missing"


_OLDEST_JETSON_LINUX = (36, 4)  # JetPack 6.1, the first with TensorRT 10.3
_JETPACKS = {32: 4, 35: 5, 36: 6, 38: 7, 39: 7}
_TRIAL_KILOBITS = 1000
_GOOD, _BAD = "gstreamer1.0-plugins-good", "gstreamer1.0-plugins-bad"
_NEEDS = (
    _Need("pipelines", "appsink decodebin videoconvert", "gstreamer1.0-plugins-base"),
    _Need("USB cameras", "v4l2src jpegdec", _GOOD),
    _Need("RTSP and RTP", "rtspsrc udpsrc rtph264depay rtph265depay", _GOOD),
    _Need("H.264 and H.265 parsers", "h264parse h265parse", _BAD),
    _Need("software decoders", "avdec_h264 avdec_h265", "gstreamer1.0-libav"),
)
_JETSON_NEED = _Need(
    "CSI cameras and hardware decoder",
    "nvarguscamerasrc nvv4l2decoder nvvidconv",
    "nvidia-l4t-gstreamer",
)
_GPU_NEED = _Need("hardware decoders", "nvh264dec nvh265dec", _BAD, "note")


def _attempt(subject: str, look: Callable[[], str], failed: Status, cure: str = "") -> Finding:
    """Without a `cure`, the error's own is given."""
    try:
        return Finding("ok", subject, look())
    except EdgeTrackError as error:
        cause, _, own_cure = str(error).rpartition(": ")
        return Finding(failed, subject, cause or own_cure, cure or (own_cure if cause else ""))


def _machine(board: Board) -> Iterator[Finding]:
    yield Finding("ok", "board", board.model)
    if not (release := board.jetson_linux):
        return
    detail = f"{_JETPACKS.get(release[0], 'unknown')}, Jetson Linux {'.'.join(map(str, release))}"
    if release < _OLDEST_JETSON_LINUX:
        yield Finding("missing", "JetPack", detail, "install JetPack 6.1 or later")
    else:
        yield Finding("ok", "JetPack", detail)
    mode = board.power_mode or "unknown"
    unlimited = [number for number, name in board.power_modes.items() if "MAXN" in name]
    if unlimited and "MAXN" not in mode:
        cure = f"for full speed, if the supply allows it: sudo nvpmodel -m {unlimited[-1]}"
        yield Finding("note", "power mode", mode, cure)
    else:
        yield Finding("ok", "power mode", mode)
    if clocks := board.gpu_clocks_mhz:
        if clocks[0] < clocks[1]:
            cure = "light loads leave it slow; for steady latency: sudo jetson_clocks"
            yield Finding("note", "GPU clock", "{} to {} MHz".format(*clocks), cure)
        else:
            yield Finding("ok", "GPU clock", f"fixed at {clocks[1]} MHz")


def _software(board: Board) -> Iterator[Finding]:
    versions = {
        "edge-track": __version__,
        "Python": platform.python_version(),
        "numpy": np.__version__,
        "OpenCV": cv2.__version__,
        "ONNX Runtime": onnxruntime.__version__,
    }
    yield from (Finding("ok", name, version) for name, version in versions.items())

    def load_models() -> str:
        return f"whole, and load on the {Tracker(backend='cpu').backend}"

    yield _attempt("models", load_models, "missing")


def _has_nvidia_gpu(board: Board) -> bool:
    return bool(board.jetson_linux or board.read("proc/driver/nvidia/version"))


def _gpu(board: Board) -> Iterator[Finding]:
    if not _has_nvidia_gpu(board):
        yield Finding("note", "NVIDIA driver", "none, so tracking runs on the CPU")
        return
    # A desktop may be meant to track on its CPU. A Jetson hardly is.
    failed: Status = "missing" if board.jetson_linux else "note"
    tensorrt_cure, bindings_cure = "pip install tensorrt", "pip install cuda-bindings"
    if release := board.jetson_linux:
        tensorrt_cure = (
            "sudo apt install python3-libnvinfer; use a venv with --system-site-packages"
        )
        bindings_cure = f"pip install 'cuda-bindings=={12 if release[0] < 38 else 13}.*'"
    yield _attempt("TensorRT", lambda: str(import_tensorrt().__version__), failed, tensorrt_cure)
    try:
        yield Finding("ok", "cuda-bindings", metadata.version("cuda-bindings"))
        device = Device()
    except metadata.PackageNotFoundError:
        yield Finding(failed, "cuda-bindings", "not installed", bindings_cure)
        return
    except BackendError as error:
        cure = "check the driver, and that this user is in the video and render groups"
        yield Finding(failed, "GPU", error.cause, cure)
        return
    major, minor = divmod(device.cuda.cuDriverGetVersion() // 10, 100)
    yield Finding("ok", "GPU", f"{device.name}, {device.architecture}, CUDA {major}.{minor}")

    def find_kernels() -> str:
        if prebuilt_cubin(crop_kernel.SOURCE, crop_kernel.DEFINITIONS, device.architecture):
            return "compiled ahead of time"
        crop_kernel.compile_cubin(device.architecture)
        return "compiled by NVRTC at each start"

    yield _attempt("kernels", find_kernels, failed, CMAKE_CURE)


def _elements(need: _Need) -> Finding:
    from edge_tracker.video.gst import Gst

    names = need.elements.split()
    if absent := [name for name in names if not Gst.ElementFactory.find(name)]:
        cure = f"sudo apt install {need.package}, then remove ~/.cache/gstreamer-1.0"
        return Finding(need.status, need.purpose, f"no {', '.join(absent)}", cure)
    return Finding("ok", need.purpose, ", ".join(names))


def _gstreamer_version() -> str:
    from edge_tracker.video.gst import Gst

    return "{}.{}.{}".format(*Gst.version())


def _gstreamer(board: Board) -> Iterator[Finding]:
    yield (version := _attempt("version", _gstreamer_version, "missing"))
    if version.status != "ok":
        return
    from edge_tracker.video import gst_cuda, gst_nvmm
    from edge_tracker.video.stream_encoder import choose_encoder

    def load_shim() -> str:
        gst_nvmm.load_shim()
        return "frames stay on the GPU"

    def load_cuda() -> str:
        if not gst_cuda.is_available():
            raise BackendError("frames are copied", f"install {_BAD} 1.22 or later")
        return "frames stay on the GPU"

    yield from map(_elements, _NEEDS)
    yield _attempt("encoder for --stream", lambda: choose_encoder(_TRIAL_KILOBITS).name, "note")
    if board.jetson_linux:
        yield _elements(_JETSON_NEED)
        cure = f"sudo apt install nvidia-l4t-jetson-multimedia-api; {CMAKE_CURE}"
        yield _attempt("NVMM memory", load_shim, "note", cure)
    elif _has_nvidia_gpu(board):
        yield _elements(_GPU_NEED)
        yield _attempt("CUDA memory", load_cuda, "note")


def _camera(board: Board, node: str) -> Finding:
    name = board.read(f"sys/class/video4linux/{node}/name")

    def choose_mode() -> str:
        if name.startswith("vi-output"):
            return f"{name}; a CSI camera, which csi://N opens"
        from edge_tracker.video import pipelines

        caps = pipelines.camera_caps(str(board.root / "dev" / node), Mode())
        return f"{name}; opens as {caps.to_string()}"

    return _attempt(f"/dev/{node}", choose_mode, "note")


def _cameras(board: Board) -> Iterator[Finding]:
    # A USB camera's further nodes carry its metadata.
    nodes = [
        folder.name
        for folder in sorted(board.root.glob("sys/class/video4linux/video*"))
        if board.read(folder / "index") == "0"
    ]
    if not nodes:
        cure = "plug one in, or give a stream or a file"
        if board.jetson_linux:
            cure += "; enable a CSI camera with sudo /opt/nvidia/jetson-io/jetson-io.py"
        yield Finding("note", "cameras", "none found", cure)
    yield from (_camera(board, node) for node in nodes)


SECTIONS = {
    "Machine": _machine,
    "Software": _software,
    "GPU": _gpu,
    "GStreamer": _gstreamer,
    "Cameras": _cameras,
}
