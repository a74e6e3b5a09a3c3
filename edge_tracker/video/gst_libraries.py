"""Loads the parts of GStreamer that only some features need."""

import importlib

from edge_tracker.video.gst import GstObject


def load(name: str, version: str = "1.0") -> GstObject:
    """Raises ValueError if it is not installed."""
    importlib.import_module("gi").require_version(name, version)
    return importlib.import_module(f"gi.repository.{name}")
