"""The `edgetrack` GStreamer element.

from edge_tracker.video.element import register

register()
pipeline = Gst.parse_launch("v4l2src ! edgetrack box=300,200,40,40 ! fakesink")
"""

import ctypes
import threading
import traceback
from collections import deque
from contextlib import suppress
from typing import Any

from edge_tracker.errors import EdgeTrackError, InputError
from edge_tracker.geometry import typed_box
from edge_tracker.result import Result
from edge_tracker.runtime.frame import Frame
from edge_tracker.tracker import Tracker
from edge_tracker.video.element_drawing import draw_outlines
from edge_tracker.video.element_properties import (
    DEFAULTS,
    IDLE,
    INITIAL_BOX,
    PROPERTIES,
    TRACKER_OPTIONS,
)
from edge_tracker.video.element_reports import Target, report
from edge_tracker.video.gst import GLib, Gst, GstObject
from edge_tracker.video.gst_cuda import share_context
from edge_tracker.video.gst_frames import FRAME_CAPS, GPU_CAPS, FrameMapper, usable_caps
from edge_tracker.video.gst_libraries import load
from edge_tracker.video.gst_memory import core, declared, pointer
from edge_tracker.video.overlay import outlines

GstBase = load("GstBase")

_ALL_CAPS = Gst.Caps.from_string(f"{FRAME_CAPS};{GPU_CAPS}")
_this_thread = threading.local()


def _keep_thread_state() -> None:
    """Python would build a streaming thread's state for each buffer, and tear it down again."""
    if not hasattr(_this_thread, "is_kept"):
        ctypes.pythonapi.PyGILState_Ensure()
        _this_thread.is_kept = True


class EdgeTrack(GstBase.BaseTransform):  # type: ignore[misc, name-defined]
    """Any thread may set a property. The streaming thread acts on it at the next frame."""

    __gtype_name__ = "GstEdgeTrack"
    __gproperties__ = PROPERTIES

    _tracker: Tracker
    _mapper: FrameMapper

    def __init__(self) -> None:
        super().__init__()
        # PyGObject 3.42 takes the reference that is meant for the element's maker.
        if not self.is_floating():
            core.g_object_ref(pointer(self))
            core.g_object_force_floating(pointer(self))
        self._values = dict(DEFAULTS)
        self._selections: deque[str] = deque(maxlen=1)
        self._loaded_options: dict[str, Any] | None = None
        self._caps = _ALL_CAPS
        self._target: Target | None = None
        self._has_flowed = self._has_warned_of_drawing = False

    def do_get_property(self, spec: GstObject) -> Any:
        return self._values[spec.name]

    def do_set_property(self, spec: GstObject, value: Any) -> None:
        name, values = spec.name, self._values
        is_resuming = name == "enabled" and value and not values[name]
        values[name] = value
        if name in INITIAL_BOX:
            values["box"] = ",".join(str(values[part]) for part in INITIAL_BOX)
        elif name == "box":
            with suppress(ValueError, OverflowError):  # the next frame says what is wrong with it
                pixels = [min(max(0, round(n)), GLib.MAXUINT) for n in typed_box(self._selection())]
                values.update(dict(zip(INITIAL_BOX, pixels, strict=True)))
        if name in INITIAL_BOX or name == "box" or is_resuming:
            self._selections.append(self._selection())

    def _selection(self) -> str:
        return str(self._values["box"])

    def do_change_state(self, transition: GstObject) -> GstObject:
        # As early as NULL to READY, since that is when a decoder asks for our CUDA context.
        if transition in (Gst.StateChange.NULL_TO_READY, Gst.StateChange.READY_TO_PAUSED):
            try:
                self._load_tracker()
            except Exception as error:
                self._post(Gst.Message.new_error, error)
                return Gst.StateChangeReturn.FAILURE
        elif transition == Gst.StateChange.READY_TO_NULL:
            del self._tracker
            self._loaded_options = None
        return GstBase.BaseTransform.do_change_state(self, transition)

    def _load_tracker(self) -> None:
        options = {name: self._values[name] for name in TRACKER_OPTIONS}
        if options != self._loaded_options:
            self._tracker = Tracker(**options)
            self._loaded_options = options
        is_on_gpu = self._tracker.backend != "cpu"
        self._caps = Gst.Caps.from_string(usable_caps(is_on_gpu))
        if is_on_gpu:
            share_context(self)

    def do_start(self) -> bool:
        self._has_flowed = False
        self._selections.append(self._selection())
        return True

    def do_stop(self) -> bool:
        self._forget_target()
        return True

    def do_transform_caps(self, _: GstObject, caps: GstObject, wanted: GstObject) -> GstObject:
        usable = caps.intersect_full(self._caps, Gst.CapsIntersectMode.FIRST)
        if wanted is None:
            return usable
        return wanted.intersect_full(usable, Gst.CapsIntersectMode.FIRST)

    def do_set_caps(self, caps: GstObject, _: GstObject) -> bool:
        self._mapper = FrameMapper(caps)
        return True

    def do_transform_ip(self, buffer: GstObject) -> GstObject:
        _keep_thread_state()
        try:
            self._process(buffer)
        except Exception as error:  # PyGObject would print it, and let the buffer flow on
            self._post(Gst.Message.new_error, error)
            return Gst.FlowReturn.ERROR
        self._has_flowed = True
        return Gst.FlowReturn.OK

    def _process(self, buffer: GstObject) -> None:
        if not self._values["enabled"]:
            self._forget_target()
            return
        # Unlike a timestamp, running time does not leap ahead at a seek.
        now_ns = self.segment.to_running_time(Gst.Format.TIME, buffer.pts)
        with self._mapper.mapped(buffer) as frame:
            result = self._follow(frame, now_ns)
        if result is None or self._target is None:
            return
        self._show(result.state.value, result.confidence)
        report(self, buffer, self._target, result, now_ns)
        if self._values["draw-rect"] and result.box:
            self._draw(buffer, result)

    def _follow(self, frame: Frame, now_ns: int) -> Result | None:
        now_s = None if now_ns == Gst.CLOCK_TIME_NONE else now_ns / Gst.SECOND
        if self._selections:
            try:
                result = self._tracker.init(frame, typed_box(self._selections.pop()), now_s)
            except InputError as refusal:
                # A stray click must not end the video, but a bad launch line should.
                if not self._has_flowed:
                    raise
                self._post(Gst.Message.new_warning, refusal)
            else:
                self._values["id"] += 1
                self._target = Target(self._values["id"], now_ns)
                return result
        return self._tracker.update(frame, now_s) if self._target else None

    def _draw(self, buffer: GstObject, result: Result) -> None:
        if self._mapper.memory == "system":
            with self._mapper.mapped(buffer, writable=True) as frame:
                draw_outlines(frame, outlines({1: result}))
        elif not self._has_warned_of_drawing:
            self._has_warned_of_drawing = True
            refusal = InputError(
                f"cannot draw in {self._mapper.memory} memory: "
                "set draw-rect=false, or download the frames before this element"
            )
            self._post(Gst.Message.new_warning, refusal)

    def _forget_target(self) -> None:
        self._target = None
        self._show(IDLE, 0.0)

    def _show(self, state: str, confidence: float) -> None:
        self._values["confidence"] = confidence
        if state != self._values["state"]:
            self._values["state"] = state
            self.notify("state")

    def _post(self, new_message: GstObject, error: Exception) -> None:
        is_ours = isinstance(error, EdgeTrackError)
        code = (
            Gst.LibraryError.SETTINGS if isinstance(error, InputError) else Gst.LibraryError.FAILED
        )
        text = str(error) if is_ours else repr(error)
        details = "" if is_ours else "".join(traceback.format_exception(error))
        failure = GLib.Error.new_literal(Gst.LibraryError.quark(), text, code)
        self.post_message(new_message(self, failure, details))


def _describe_class() -> None:
    """In C: `__gstmetadata__` needs gst-python, and class methods differ by PyGObject version."""
    class_of = declared(core, "g_type_class_ref", ctypes.c_void_p, ctypes.c_void_p)
    element_class = ctypes.c_void_p(class_of(pointer(EdgeTrack.__gtype__)))
    summary = b"Follows a selected object, and says when it is hidden or lost"
    core.gst_element_class_set_metadata(
        element_class, b"edge-track", b"Filter/Analyzer/Video", summary, b"edge-track"
    )
    for name, direction in (("sink", Gst.PadDirection.SINK), ("src", Gst.PadDirection.SRC)):
        template = Gst.PadTemplate.new(name, direction, Gst.PadPresence.ALWAYS, _ALL_CAPS)
        core.gst_element_class_add_pad_template(element_class, pointer(template))


_describe_class()
FACTORY = ("edgetrack", Gst.Rank.NONE, EdgeTrack)


def register() -> None:
    """Makes `edgetrack` known in this process, with no plugin path and no loader."""
    Gst.Element.register(None, *FACTORY)
