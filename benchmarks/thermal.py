"""What 16-bit frames cost: `python -m benchmarks.thermal`."""

import itertools
import statistics

import cv2
import numpy as np

from edge_tracker import Frame, Tracker
from edge_tracker.evaluation.latency import update_seconds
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
    for name, pictures in (("8 bits", greys), ("16 bits", thermals)):
        times_s = update_seconds(Tracker(backend="cpu"), map(Frame, pictures), box, _FRAMES)
        print(f"{name}: median update {1000 * statistics.median(times_s):.3f} ms")


if __name__ == "__main__":
    main()
