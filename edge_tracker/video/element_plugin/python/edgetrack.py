"""GStreamer's Python loader imports this from the `python` folder of a plugin path."""

import os
import sys

# For an application whose own Python has no edge-track. `edge-track env` sets the variable.
sys.path += filter(None, os.environ.get("EDGE_TRACK_PYTHONPATH", "").split(os.pathsep))

# Importing OpenCV replaces this list, but the loader goes on writing to it with no reference of
# its own. Once freed, its memory would be another list's.
_loaders_path = sys.path
try:
    from edge_tracker.video.element import FACTORY
finally:
    _loaders_path[:] = sys.path
    sys.path = _loaders_path

__gstelementfactory__ = FACTORY
