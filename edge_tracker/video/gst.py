"""Loads GStreamer. Importing this module fails with the cure where GStreamer is missing."""

from typing import Any

from edge_tracker.errors import BackendError

try:
    import gi

    gi.require_versions({"Gst": "1.0", "GstVideo": "1.0"})
    from gi.repository import GLib, Gst, GstVideo
except (ImportError, ValueError) as error:
    raise BackendError(
        f"cameras, streams and pipelines need GStreamer ({error})",
        "run `make setup`, or see docs/install.md",
    ) from None

Gst.init([])

# PyGObject builds its classes at run time, so there are no types to name.
GstObject = Any

__all__ = ["GLib", "Gst", "GstObject", "GstVideo"]
