"""Tells a pipeline of a result: a message for the application, and meta for later elements."""

from typing import NamedTuple

from edge_tracker.opencv_adapter import Rectangle, whole_pixels
from edge_tracker.result import Result
from edge_tracker.video.gst import GLib, Gst, GstObject, GstVideo
from edge_tracker.video.gst_libraries import load

try:
    GstAnalytics = load("GstAnalytics")
except ValueError:  # before GStreamer 1.24
    GstAnalytics = None

_NAME = "object"  # cvtracker's
_NAME_WITHOUT_A_BOX = "object-lost"


class Target(NamedTuple):
    id: int
    selected_ns: int  # running time


def report(
    element: GstObject, buffer: GstObject, target: Target, result: Result, now_ns: int
) -> None:
    """`now_ns` is the buffer's running time."""
    # Parsing one string is several times faster than setting each field through PyGObject.
    fields = (
        f"state=(s){result.state.value},confidence=(d){result.confidence:.4f},id=(u){target.id},"
        f"timestamp=(guint64){buffer.pts},running-time=(guint64){now_ns}"
    )
    if result.box is None:
        structure = Gst.Structure.new_from_string(f"{_NAME_WITHOUT_A_BOX},{fields}")
    else:
        rectangle = x, y, w, h = whole_pixels(result.box)
        structure = Gst.Structure.new_from_string(
            f"{_NAME},x=(u){x},y=(u){y},width=(u){w},height=(u){h},{fields}"
        )
        region = GstVideo.buffer_add_video_region_of_interest_meta(buffer, _NAME, *rectangle)
        region.id = target.id
        region.add_param(structure)
        if GstAnalytics:
            _attach_analytics(buffer, target, rectangle, result.confidence, now_ns)
    element.post_message(Gst.Message.new_element(element, structure))


def _attach_analytics(
    buffer: GstObject, target: Target, rectangle: Rectangle, confidence: float, now_ns: int
) -> None:
    # A detector upstream may have added the meta already, and readers look at only one.
    meta = GstAnalytics.buffer_get_analytics_relation_meta(buffer)
    meta = meta or GstAnalytics.buffer_add_analytics_relation_meta(buffer)
    _, detection = meta.add_od_mtd(GLib.quark_from_string(_NAME), *rectangle, confidence)
    _, track = meta.add_tracking_mtd(target.id, target.selected_ns)
    track.update_last_seen(now_ns)
    meta.set_relation(GstAnalytics.RelTypes.RELATE_TO, detection.id, track.id)
