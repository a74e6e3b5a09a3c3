"""A real-time visual tracker: pick a target once and get its box on every frame.

from edge_tracker import Tracker

tracker = Tracker()
tracker.init(first_frame, (x, y, w, h))
for frame in later_frames:
    result = tracker.update(frame)
    print(result.state, result.box, result.confidence)
"""

from edge_tracker.errors import BackendError, EdgeTrackError, InputError
from edge_tracker.experts.protocol import Expert, Finding
from edge_tracker.geometry import Box
from edge_tracker.opencv_adapter import OpenCVTracker
from edge_tracker.result import Action, Result, State
from edge_tracker.runtime.cpu_crop import sample_bgr
from edge_tracker.runtime.frame import Frame
from edge_tracker.tracker import Tracker

__version__ = "0.1.0"

__all__ = [
    "Action",
    "BackendError",
    "Box",
    "EdgeTrackError",
    "Expert",
    "Finding",
    "Frame",
    "InputError",
    "OpenCVTracker",
    "Result",
    "State",
    "Tracker",
    "sample_bgr",
]
