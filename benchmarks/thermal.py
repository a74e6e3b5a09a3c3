"""What 16-bit frames cost: `python -m benchmarks.thermal`."""

import itertools
import statistics
import time

import cv2
import numpy as np

from edge_tracker import Tracker
from edge_tracker.video.demo_scene import aerial_scene

_FRAMES = 100
_BLACK_COUNTS, _DRIFT_COUNTS = 29_000, 3


def main() -> None:
    (_, box), *_ = scene = list(itertools.islice(aerial_scene(), _FRAMES))
    assert box is not None
    greys = [cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) for picture, _ in scene]
    thermals = [
        grey + np.full(grey.shape, _BLACK_COUNTS + _DRIFT_COUNTS * number, np.uint16)
        for number, grey in enumerate(greys)
    ]
    for name, (first, *later) in (("8 bits", greys), ("16 bits", thermals)):
        tracker, times_s = Tracker(backend="cpu"), []
        tracker.init(first, box)
        for frame in later:
            started_s = time.perf_counter()
            tracker.update(frame)
            times_s.append(time.perf_counter() - started_s)
        print(f"{name}: median update {1000 * statistics.median(times_s):.3f} ms")


if __name__ == "__main__":
    main()
