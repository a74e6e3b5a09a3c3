"""Settings for the whole process, which a command may make and a library may not."""

import ctypes
import logging
from contextlib import suppress

import cv2

from edge_tracker.video.files import silence_opencv

_M_ARENA_MAX = -8


def prepare_process() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edge_tracker").setLevel(logging.INFO)
    silence_opencv()
    # Decoding and each encoder have a thread. OpenCV's own would only compete with the tracker.
    cv2.setNumThreads(1)
    # glibc would give each thread a heap of its own, and each would keep a few freed frames.
    with suppress(AttributeError, TypeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
