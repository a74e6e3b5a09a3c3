"""The stated limits, each in a process whose memory and processor time are capped."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

from edge_tracker.methods import METHODS
from edge_tracker.runtime.frame import LARGEST_SIDE_PX
from edge_tracker.tracker import MOST_TARGETS
from tests.helpers import COMMAND, json_lines, smooth_picture

# The kernel can only cap reserved memory. That stops a runaway, but measures nothing: numpy's and
# OpenCV's BLAS reserve about 200 MB more with a second core, and never touch it.
_CAP = """
import os, resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_DATA, (3 * 10**9,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
status = subprocess.call(sys.argv[2:])
used_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
sys.exit(status if used_mb < int(sys.argv[1]) else f"it used {used_mb:.0f} MB")
"""

_LARGEST_FRAME = f"""
import sys, numpy as np
from edge_tracker import Tracker
frame = np.zeros(({LARGEST_SIDE_PX}, {LARGEST_SIDE_PX}), np.uint8)
tracker = Tracker(sys.argv[1], "cpu")
for side in 8, {LARGEST_SIDE_PX}:
    frame[:8, :8] = np.arange(64).reshape(8, 8) * 4
    tracker.init(frame, (0, 0, side, side), 0)
    frame[:8, :8] = 0
    print(*(tracker.update(frame, time_s).state for time_s in range(1, 6)))
"""


def capped(megabytes, *command):
    arguments = [sys.executable, "-c", _CAP, megabytes, *command]
    return subprocess.run(list(map(str, arguments)), capture_output=True, text=True, timeout=300)


@pytest.fixture
def folder(tmp_path):
    for number in range(2):
        cv2.imwrite(str(tmp_path / f"{number}.png"), smooth_picture())
    return tmp_path


@pytest.mark.parametrize("method", METHODS)
def test_the_largest_frame_is_tracked_without_room_for_a_copy(method):
    # The frame would be 268 MB, but its zeros take no memory until they are copied.
    run = capped(250, sys.executable, "-c", _LARGEST_FRAME, method)
    assert run.returncode == 0, run.stderr
    assert len(run.stdout.split()) == 10


def test_a_larger_frame_is_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "0.png"), np.zeros((8, LARGEST_SIDE_PX + 1), np.uint8))
    run = capped(250, *COMMAND, "--input", tmp_path, "--box", "1,1,4,4")
    assert run.returncode == 1
    assert run.stderr.count("\n") == 1 and f"at most {LARGEST_SIDE_PX}" in run.stderr


def test_the_most_targets_fit_in_a_gigabyte(folder):
    boxes = (f"--box={number},{number % 200},40,30" for number in range(MOST_TARGETS))
    run = capped(1000, *COMMAND, "--backend", "cpu", "--input", folder, *boxes)
    assert run.returncode == 0, run.stderr
    assert len(json_lines(run.stdout)) == 2 * MOST_TARGETS


def test_more_threads_than_cores_cost_nothing(folder):
    run = capped(250, *COMMAND, "--input", folder, "--box", "9,9,40,40", "--threads", "9999")
    assert run.returncode == 0, run.stderr
