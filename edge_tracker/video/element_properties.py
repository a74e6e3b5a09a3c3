"""The element's properties, as PyGObject wants them declared."""

from typing import Any

from edge_tracker.effort import EFFORTS
from edge_tracker.methods import METHODS
from edge_tracker.runtime.backends import BACKENDS, PRECISIONS
from edge_tracker.video.gst import GLib, Gst
from edge_tracker.video.gst_libraries import load

GObject = load("GObject", "2.0")

INITIAL_BOX = tuple(f"object-initial-{name}" for name in ("x", "y", "width", "height"))
TRACKER_OPTIONS = ("method", "backend", "effort", "precision", "threads", "models")
IDLE = "idle"

_READ_ONLY = GObject.ParamFlags.READABLE
_ANY_TIME = GObject.ParamFlags.READWRITE | GObject.ParamFlags(Gst.PARAM_MUTABLE_PLAYING)
_AT_THE_START = GObject.ParamFlags.READWRITE

# Each is its type, any range, its default, when it can be set, and its description.
_TABLE: dict[str, tuple[Any, ...]] = {
    **{
        name: (GObject.TYPE_UINT, 0, GLib.MAXUINT, 50, _ANY_TIME, f"The selection's {meaning}")
        for name, meaning in zip(INITIAL_BOX, ("left", "top", "width", "height"), strict=True)
    },
    "box": (str, "50,50,50,50", _ANY_TIME, "The whole selection at once, as X,Y,W,H in pixels"),
    "enabled": (bool, True, _ANY_TIME, "False stops tracking, and true selects the box anew"),
    "draw-rect": (bool, True, _ANY_TIME, "Draw the box on frames in system memory"),
    "algorithm": (str, None, _ANY_TIME, "Ignored, so that cvtracker's launch lines work"),
    "method": (str, "hybrid", _AT_THE_START, f"One of {', '.join(METHODS)}"),
    "backend": (str, "auto", _AT_THE_START, f"One of {', '.join(BACKENDS)}"),
    "effort": (str, "balanced", _AT_THE_START, f"One of {', '.join(EFFORTS)}"),
    "precision": (str, "auto", _AT_THE_START, f"One of {', '.join(PRECISIONS)}"),
    "threads": (GObject.TYPE_UINT, 1, 256, 1, _AT_THE_START, "For the networks on the CPU"),
    "models": (str, None, _AT_THE_START, "A folder of your own exported networks"),
    "state": (str, IDLE, _READ_ONLY, f"One of {IDLE}, tracking, coasting, lost"),
    "confidence": (float, 0, 1, 0, _READ_ONLY, "The chance that the box is on the target"),
    "id": (GObject.TYPE_UINT, 0, GLib.MAXUINT, 0, _READ_ONLY, "Counts the selections, from 1"),
}

PROPERTIES = {
    name: (kind, name, description, *values, flags)
    for name, (kind, *values, flags, description) in _TABLE.items()
}
DEFAULTS = {name: row[-3] for name, row in _TABLE.items()}
