"""Views a GStreamer sample as a Frame, without copying it."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from edge_tracker.errors import BackendError
from edge_tracker.runtime.frame import LAYOUTS, Frame
from edge_tracker.video.gst import Gst, GstObject, GstVideo

# GStreamer's names for the formats that we sample from as they are.
_FORMATS = {name: name for name in LAYOUTS} | {"BGRx": "BGRA", "RGBx": "RGBA"}
FRAME_CAPS = f"video/x-raw,format={{{','.join(_FORMATS)}}}"


class _MapInfo(ctypes.Structure):
    _fields_ = (
        ("memory", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("data", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("maxsize", ctypes.c_size_t),
        ("private", ctypes.c_void_p * 8),
    )


# PyGObject's own `map` copies the whole buffer unless gst-python is built for this very Python.
_library = ctypes.CDLL("libgstreamer-1.0.so.0")


def _colorimetry(info: GstObject) -> str:
    if info.colorimetry.range == GstVideo.VideoColorRange(1):
        return "jpeg"
    return "bt709" if info.colorimetry.matrix == GstVideo.VideoColorMatrix.BT709 else "bt601"


class FrameMapper:
    """For samples that have the given caps."""

    def __init__(self, caps: GstObject) -> None:
        self.caps = caps
        info = GstVideo.VideoInfo.new_from_caps(caps)
        self.frames_per_second: float | None = info.fps_n / info.fps_d or None
        self._format, self._colorimetry = _FORMATS[info.finfo.name], _colorimetry(info)
        self._offsets, self._strides = info.offset, info.stride
        layouts = LAYOUTS[self._format].planes
        self._shapes = [
            (*layout.size(info.width, info.height), layout.values) for layout in layouts
        ]
        self._last_plane = info.finfo.n_planes - 1

    @contextmanager
    def mapped(self, sample: GstObject) -> Iterator[Frame]:
        buffer = sample.get_buffer()
        # A decoder's padding is only described by the buffer's own meta.
        meta = GstVideo.buffer_get_video_meta(buffer)
        offsets, strides = (meta.offset, meta.stride) if meta else (self._offsets, self._strides)
        # PyGObject hashes a boxed value to its address.
        address, mapping = ctypes.c_void_p(hash(buffer)), _MapInfo()
        if not _library.gst_buffer_map(address, ctypes.byref(mapping), int(Gst.MapFlags.READ)):
            raise BackendError(
                "a frame is not in readable memory",
                "end the pipeline with a download or convert element",
            )
        try:
            memory = memoryview(
                (ctypes.c_ubyte * mapping.size).from_address(mapping.data)
            ).toreadonly()
            planes = []
            for index, shape in enumerate(self._shapes):
                # Packed 4:2:2 is one plane to GStreamer.
                stored = min(index, self._last_plane)
                planes.append(
                    np.ndarray(
                        shape, np.uint8, memory, offsets[stored], (strides[stored], shape[2], 1)
                    )
                )
            yield Frame(planes, self._format, self._colorimetry)
        finally:
            _library.gst_buffer_unmap(address, ctypes.byref(mapping))
