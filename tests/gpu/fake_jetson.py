"""Stand-ins for a Jetson's NVMM surfaces and GStreamer elements. The shim is the real one."""

import ctypes
from contextlib import contextmanager
from ctypes import c_int, c_size_t, c_void_p

import cv2
import numpy as np
from gi.repository import GObject

from edge_tracker.video.gst import Gst
from edge_tracker.video.gst_memory import core, declared, pointer
from tests.gpu.fake_cuda import EglImage
from tests.helpers import planes_of

CUDA_DEVICE, SURFACE_ARRAY, SYSTEM = 2, 4, 6
NVMM = "video/x-raw(memory:NVMM)"

_wrap = declared(
    core, "gst_memory_new_wrapped", c_void_p, c_int, c_void_p, *[c_size_t] * 3, c_void_p, c_void_p
)


class Surfaces:
    def __init__(self, library_path, driver):
        self.library, self._driver = ctypes.CDLL(str(library_path)), driver
        self.library.create_nv12.restype = c_void_p

    def count(self, name):
        return c_int.in_dll(self.library, name).value

    def allocate(self, width, height, type=SURFACE_ARRAY, block_linear=False, batch_size=1):
        """An NV12 buffer with padded rows, its planes to write to, and its surface."""
        pitch, chroma_row = width + 64, height + 8
        rows = np.zeros((chroma_row + height // 2, pitch), np.uint8)
        planes = rows[:height, :width], rows[chroma_row:, :width]
        surface = c_void_p(
            self.library.create_nv12(
                type, batch_size, c_void_p(rows.ctypes.data), pitch, chroma_row * pitch
            )
        )
        self._driver.egl_images[surface.value] = EglImage(
            planes, block_linear, lambda: self.library.has_image(surface)
        )
        size, destroy = self.library.surface_bytes(), ctypes.cast(self.library.destroy, c_void_p)
        buffer = Gst.Buffer.new()
        memory = _wrap(0, surface, size, 0, size, surface, destroy)
        core.gst_buffer_append_memory(pointer(buffer), c_void_p(memory))
        return buffer, planes, surface


def _described(kind, sink_caps, source_caps):
    def describe(element):
        element.set_metadata(element.__name__, kind, "A stand-in", "edge-track")
        pads = (
            ("sink", Gst.PadDirection.SINK, sink_caps),
            ("src", Gst.PadDirection.SRC, source_caps),
        )
        element.templates = [
            Gst.PadTemplate.new(name, direction, Gst.PadPresence.ALWAYS, Gst.Caps.from_string(caps))
            for name, direction, caps in pads
        ]
        for template in element.templates:
            element.add_pad_template(template)
        return element

    return describe


class _Filter(Gst.Element):
    """Subclasses give `output_caps` and `convert`."""

    def __init__(self):
        super().__init__()
        sink, self.source = (Gst.Pad.new_from_template(t, t.name_template) for t in self.templates)
        sink.set_chain_function_full(lambda _, me, data: me.source.push(me.convert(data)))
        sink.set_event_function_full(lambda _, me, event: me.on_event(event))
        self.add_pad(sink)
        self.add_pad(self.source)

    def on_event(self, event):
        if event.type == Gst.EventType.CAPS:
            given = event.parse_caps()
            fields = given.get_structure(0)
            self.size = fields.get_int("width")[1], fields.get_int("height")[1]
            self.fields = "format=NV12,width={},height={},framerate=30/1".format(*self.size)
            event = Gst.Event.new_caps(Gst.Caps.from_string(self.output_caps()))
        return self.source.push_event(event)


@_described("Codec/Decoder/Video", "image/jpeg", NVMM)
class Decoder(_Filter):
    """Decodes MJPEG for the Converter, which alone can read what it gives."""

    mjpeg = GObject.Property(type=bool, default=False)

    def output_caps(self):
        return f"{NVMM},{self.fields}"

    def convert(self, buffer):
        return buffer if self.mjpeg else Gst.Buffer.new()


@_described("Filter/Converter/Video", NVMM, f"{NVMM};video/x-raw")
class Converter(_Filter):
    bl_output = GObject.Property(type=bool, default=True)
    output_buffers = GObject.Property(type=int, default=4)
    surfaces = None

    def output_caps(self):
        self.pool, self.made = [], 0
        wanted = self.source.peer_query_caps(None)
        self.stays_in_nvmm = wanted.can_intersect(Gst.Caps.from_string(NVMM))
        return f"{NVMM if self.stays_in_nvmm else 'video/x-raw'},{self.fields}"

    def convert(self, buffer):
        encoded = np.frombuffer(buffer.extract_dup(0, buffer.get_size()), np.uint8)
        nv12 = planes_of(cv2.imdecode(encoded, cv2.IMREAD_COLOR), "NV12")[0]
        if self.stays_in_nvmm:
            if len(self.pool) < self.output_buffers:
                self.pool.append(self.surfaces.allocate(*self.size, block_linear=self.bl_output))
            pooled, (luma, chroma), _ = self.pool[self.made % self.output_buffers]
            luma[:], chroma[:] = np.split(nv12, [len(luma)])
            self.made += 1
            converted = Gst.Buffer.new()
            converted.append_memory(pooled.get_memory(0))
        else:
            converted = Gst.Buffer.new_wrapped(nv12.tobytes())
        converted.pts = buffer.pts
        return converted

    def do_change_state(self, transition):
        outcome = Gst.Element.do_change_state(self, transition)
        if transition == Gst.StateChange.PAUSED_TO_READY:
            self.pool = []
        return outcome


@contextmanager
def jetson_elements(surfaces):
    Converter.surfaces = surfaces
    elements = {"nvv4l2decoder": Decoder, "nvvidconv": Converter}
    for name, element in elements.items():
        Gst.Element.register(None, name, Gst.Rank.PRIMARY + 11, element)
    try:
        yield
    finally:
        for name in elements:
            Gst.Registry.get().remove_feature(Gst.ElementFactory.find(name))
