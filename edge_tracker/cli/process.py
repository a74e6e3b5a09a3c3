"""Settings for the whole process, which a command may make and a library may not."""

import ctypes
import logging
from contextlib import suppress

import cv2

from edge_tracker.video.files import silence_opencv

_M_ARENA_MAX = -8
_PR_SET_THP_DISABLE = 41


def prepare_process() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edge_tracker").setLevel(logging.INFO)
    silence_opencv()
    # Decoding and each encoder have a thread. OpenCV's own would only compete with the tracker.
    cv2.setNumThreads(1)
    with suppress(AttributeError, TypeError):  # only Linux has these
        libc = ctypes.CDLL(None)
        # glibc would give each thread a heap of its own, and each would keep a few freed frames.
        libc.mallopt(_M_ARENA_MAX, 1)
        # x264 asks for huge pages, which make all that it reserves resident.
        libc.prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
