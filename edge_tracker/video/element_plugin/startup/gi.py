"""Shows edge-track's packages to the Python inside GStreamer's loader, then becomes the real `gi`.

That Python knows nothing of our environment, and `gi` is the first thing it imports. Having only
this file on PYTHONPATH leaves every other Python in the shell as it was.
"""

import importlib
import os
import site
import sys

_folder = os.path.dirname(__file__)
sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _folder]
if getattr(sys, "orig_argv", None) == []:  # embedded, and not started as a program
    sys.path[:0] = filter(None, os.environ.get("EDGE_TRACK_PYTHONPATH", "").split(os.pathsep))
    # The loader needs gst-python's overrides, which pip cannot install. `gi` finds them here.
    sys.path += site.getsitepackages(["/usr"])
del sys.modules["gi"]
importlib.import_module("gi")
