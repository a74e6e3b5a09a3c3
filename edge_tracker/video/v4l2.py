"""Chooses among the modes that a V4L2 camera offers."""

import math
from typing import NamedTuple

from edge_tracker.errors import InputError
from edge_tracker.video.gst import Gst, GstObject
from edge_tracker.video.source import USUAL_FRAMES_PER_SECOND, Mode

_USUAL_SIZE = (1280, 720)
_SMOOTH_FRAMES_PER_SECOND = 24
_COMPRESSED = {"image/jpeg": "MJPEG", "video/x-h264": "H264", "video/x-h265": "H265"}


class _Offer(NamedTuple):
    format: str
    size: tuple[int, int]
    frames_per_second: float
    caps: str

    def obeys(self, wanted: Mode) -> bool:
        rate = wanted.frames_per_second or self.frames_per_second
        return (
            wanted.size in (None, self.size)
            and wanted.format in (None, self.format.upper())
            and math.isclose(rate, self.frames_per_second, rel_tol=0.01)  # 30 means 29.97 too
        )

    def drawbacks(self) -> tuple[float, float, bool, float]:
        return (
            max(0, _SMOOTH_FRAMES_PER_SECOND - self.frames_per_second),
            abs(math.log(math.prod(self.size) / math.prod(_USUAL_SIZE))),
            self.format in _COMPRESSED.values(),
            abs(self.frames_per_second - USUAL_FRAMES_PER_SECOND),
        )


def _nearest(caps: GstObject, wanted: Mode) -> _Offer:
    """Narrow the ranges in caps of one structure to a single mode."""
    fields, _ = Gst.Structure.from_string(caps.to_string())
    width, height = wanted.size or _USUAL_SIZE
    rate = wanted.rate_to_ask_for
    fields.fixate_field_nearest_int("width", width)
    fields.fixate_field_nearest_int("height", height)
    fields.fixate_field_nearest_fraction("framerate", rate.numerator, rate.denominator)
    _, numerator, denominator = fields.get_fraction("framerate")
    return _Offer(
        _COMPRESSED.get(fields.get_name()) or fields.get_string("format"),
        (fields.get_int("width")[1], fields.get_int("height")[1]),
        numerator / (denominator or 1),
        fields.to_string(),
    )


def choose_mode(offered: GstObject, wanted: Mode, label: str) -> GstObject:
    """Caps for the mode that obeys `wanted`, and otherwise is smooth, near 720p and uncompressed.

    Left alone, GStreamer may take the largest raw size, which USB often carries at only 5 fps.
    """
    decodable = Gst.Caps.from_string("; ".join(["video/x-raw", *_COMPRESSED]))
    modes = offered.intersect(decodable).normalize()
    offers = [_nearest(modes.copy_nth(index), wanted) for index in range(modes.get_size())]
    if allowed := [offer for offer in offers if offer.obeys(wanted)]:
        return Gst.Caps.from_string(min(allowed, key=_Offer.drawbacks).caps)
    fastest = {(o.format, o.size): o for o in sorted(offers, key=lambda o: o.frames_per_second)}
    listed = ", ".join(
        f"{o.format} {o.size[0]}x{o.size[1]} {o.frames_per_second:.4g} fps"
        for _, o in sorted(fastest.items())
    )
    raise InputError(
        f"{label} has no such mode: "
        f"set --format, --size and --fps from {listed or 'another camera'}"
    )
