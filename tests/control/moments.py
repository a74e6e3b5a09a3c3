"""Stands in for the tracking loop, so that a test decides what a link is told."""

import threading
from contextlib import contextmanager

import numpy as np

from edge_tracker import Frame
from edge_tracker.control.link import Moment


def moment(results, picture=None):
    picture = np.zeros((576, 720, 3), np.uint8) if picture is None else picture
    return Moment(Frame(picture), 0, 0.0, results, 0.0, 30.0, None)


@contextmanager
def repeating(step, interval_s=1 / 30):
    done = threading.Event()

    def repeat():
        while not done.wait(interval_s):
            step()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
