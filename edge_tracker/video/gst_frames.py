"""Views a GStreamer buffer as a Frame, in system, CUDA or NVMM memory, without copying it."""

import ctypes
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from edge_tracker.runtime.device_plane import DevicePlane
from edge_tracker.runtime.frame import LAYOUTS, Frame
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

_READ, _READ_WRITE = int(Gst.MapFlags.READ), int(Gst.MapFlags.READ | Gst.MapFlags.WRITE)
_Place = tuple[tuple[int, ...], int, tuple[int, ...]]  # a plane's shape, start and strides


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
    is_bt709 = info.colorimetry.matrix == GstVideo.VideoColorMatrix.BT709
    if info.colorimetry.range == GstVideo.VideoColorRange(1):
        return "bt709-full" if is_bt709 else "jpeg"
    return "bt709" if is_bt709 else "bt601"


class FrameMapper:
    """For buffers that have the given caps."""

    def __init__(self, caps: GstObject) -> None:
        self.caps, self.memory = caps, memory_of(caps)
        info = GstVideo.VideoInfo.new_from_caps(caps)
        self.frames_per_second: float | None = info.fps_n / info.fps_d or None
        self._format, self._colorimetry = _FORMATS[info.finfo.name], _colorimetry(info)
        self._dtype = np.dtype(np.uint16 if self._format == "GRAY16" else np.uint8)
        layouts = LAYOUTS[self._format].planes
        self._shapes = [
            (*layout.size(info.width, info.height), layout.values) for layout in layouts
        ]
        # Packed 4:2:2 is one plane to GStreamer.
        self._stored = [min(index, info.finfo.n_planes - 1) for index in range(len(layouts))]
        self._usual_places = self._places(info.offset, info.stride)
        self._checked: Frame | None = None

    def mapped(self, buffer: GstObject, writable: bool = False) -> AbstractContextManager[Frame]:
        """The frame is valid inside the block. Only system memory can be `writable`."""
        if self.memory == "system":
            return self._on_host(buffer, writable)
        if self.memory == "CUDA":
            return self._on_device(buffer, gst_cuda.mapped(buffer))
        return self._on_device(buffer, gst_nvmm.mapped(buffer, self._shapes))

    def _places(self, starts: list[int], row_strides: list[int]) -> list[_Place]:
        value_bytes = self._dtype.itemsize
        return [
            (shape, starts[stored], (row_strides[stored], shape[2] * value_bytes, value_bytes))
            for stored, shape in zip(self._stored, self._shapes, strict=True)
        ]

    @contextmanager
    def _on_device(
        self, buffer: GstObject, reading: AbstractContextManager[DevicePixels | None]
    ) -> Iterator[Frame]:
        with reading as pixels:
            if pixels is None:
                with self._on_host(buffer, writable=False) as downloaded:
                    yield downloaded
                return
            planes = [
                DevicePlane(address, shape, strides, self._dtype, pixels.stream)
                for shape, address, strides in self._places(pixels.addresses, pixels.row_strides)
            ]
            frame = Frame(planes, self._format, self._colorimetry)
            frame.memory = self.memory
            yield frame

    @contextmanager
    def _on_host(self, buffer: GstObject, writable: bool) -> Iterator[Frame]:
        # A decoder's padding is only described by the buffer's own meta.
        meta = GstVideo.buffer_get_video_meta(buffer)
        places = self._places(meta.offset, meta.stride) if meta else self._usual_places
        with mapping(buffer, _READ_WRITE if writable else _READ) as info:
            memory = memoryview((ctypes.c_ubyte * info.size).from_address(info.data))
            memory = memory if writable else memory.toreadonly()
            planes = [
                np.ndarray(shape, self._dtype, memory, offset, strides)
                for shape, offset, strides in places
            ]
            # The caps fix all that Frame checks, so only the first is checked.
            self._checked = self._checked or Frame(planes, self._format, self._colorimetry)
            yield self._checked.with_planes(tuple(planes))
