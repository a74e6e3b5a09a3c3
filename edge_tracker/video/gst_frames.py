"""Views a GStreamer buffer as a Frame, in system, CUDA or NVMM memory, without copying it."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from edge_tracker.runtime.device_plane import DevicePlane
from edge_tracker.runtime.frame import LAYOUTS, Frame, Pixels, value_type
from edge_tracker.video import gst_cuda, gst_nvmm
from edge_tracker.video.gst import Gst, GstObject, GstVideo
from edge_tracker.video.gst_memory import DevicePixels, mapping

# GStreamer's names for the formats that we sample from as they are.
_FORMATS = {name.replace("GRAY16", "GRAY16_LE"): name for name in LAYOUTS} | {
    "BGRx": "BGRA",
    "RGBx": "RGBA",
}
FRAME_CAPS = f"video/x-raw,format={{{','.join(_FORMATS)}}}"
CUDA_CAPS = f"video/x-raw({gst_cuda.FEATURE}),format={{{','.join(_FORMATS)}}}"
NVMM_CAPS = f"video/x-raw({gst_nvmm.FEATURE}),format={{NV12,RGBA}}"
GPU_CAPS = f"{CUDA_CAPS};{NVMM_CAPS}"


def usable_caps(on_gpu: bool) -> str:
    """What this machine can read, best first, for a tracker whose backend is `on_gpu` or not."""
    kinds = ((CUDA_CAPS, gst_cuda), (NVMM_CAPS, gst_nvmm)) if on_gpu else ()
    return ";".join([*(caps for caps, reader in kinds if reader.is_available()), FRAME_CAPS])


def memory_of(caps: GstObject) -> str:
    """As `Frame.memory` names it."""
    features = caps.get_features(0)
    if features.contains(gst_nvmm.FEATURE):
        return "NVMM"
    return "CUDA" if features.contains(gst_cuda.FEATURE) else "system"


def _colorimetry(info: GstObject) -> str:
    if info.colorimetry.range == GstVideo.VideoColorRange(1):
        return "jpeg"
    return "bt709" if info.colorimetry.matrix == GstVideo.VideoColorMatrix.BT709 else "bt601"


class FrameMapper:
    """For buffers that have the given caps."""

    def __init__(self, caps: GstObject) -> None:
        self.caps, self.memory = caps, memory_of(caps)
        info = GstVideo.VideoInfo.new_from_caps(caps)
        self.frames_per_second: float | None = info.fps_n / info.fps_d or None
        self._format, self._colorimetry = _FORMATS[info.finfo.name], _colorimetry(info)
        self._offsets, self._strides = info.offset, info.stride
        self._dtype = value_type(self._format)
        layouts = LAYOUTS[self._format].planes
        self._shapes = [
            (*layout.size(info.width, info.height), layout.values) for layout in layouts
        ]
        # Packed 4:2:2 is one plane to GStreamer.
        self._stored = [min(index, info.finfo.n_planes - 1) for index in range(len(layouts))]

    @contextmanager
    def mapped(self, buffer: GstObject, writable: bool = False) -> Iterator[Frame]:
        """The frame is valid inside the block. Only system memory can be `writable`."""
        with ExitStack() as held:
            on_device = None
            if self.memory == "CUDA":
                on_device = held.enter_context(gst_cuda.mapped(buffer))
            elif self.memory == "NVMM":
                on_device = held.enter_context(gst_nvmm.mapped(buffer, self._shapes))
            if on_device:
                frame = Frame(self._device_planes(on_device), self._format, self._colorimetry)
                frame.memory = self.memory
            else:
                planes = self._host_planes(buffer, writable, held)
                frame = Frame(planes, self._format, self._colorimetry)
            yield frame

    def _plane_strides(self, row_stride: int, shape: tuple[int, int, int]) -> tuple[int, int, int]:
        return row_stride, shape[2] * self._dtype.itemsize, self._dtype.itemsize

    def _device_planes(self, pixels: DevicePixels) -> list[Pixels]:
        return [
            DevicePlane(
                pixels.addresses[stored],
                shape,
                self._plane_strides(pixels.row_strides[stored], shape),
                self._dtype,
                pixels.stream,
            )
            for stored, shape in zip(self._stored, self._shapes, strict=True)
        ]

    def _host_planes(self, buffer: GstObject, writable: bool, held: ExitStack) -> list[Pixels]:
        # A decoder's padding is only described by the buffer's own meta.
        meta = GstVideo.buffer_get_video_meta(buffer)
        offsets, strides = (meta.offset, meta.stride) if meta else (self._offsets, self._strides)
        flags = Gst.MapFlags.READ | Gst.MapFlags.WRITE if writable else Gst.MapFlags.READ
        info = held.enter_context(mapping(buffer, flags))
        memory = memoryview((ctypes.c_ubyte * info.size).from_address(info.data))
        return [
            np.ndarray(
                shape,
                self._dtype,
                memory if writable else memory.toreadonly(),
                offsets[stored],
                self._plane_strides(strides[stored], shape),
            )
            for stored, shape in zip(self._stored, self._shapes, strict=True)
        ]
