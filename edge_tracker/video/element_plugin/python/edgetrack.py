"""GStreamer's Python loader imports this from the `python` folder of a plugin path."""

import os
import sys

# For an application whose own Python has no edge-track. `edge-track env` sets the variable.
sys.path += filter(None, os.environ.get("EDGE_TRACK_PYTHONPATH", "").split(os.pathsep))

from edge_tracker.video.element import FACTORY

__gstelementfactory__ = FACTORY
