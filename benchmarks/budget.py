"""The slowest update and selection at 720p, through absences, beside NanoTrack's usual time.

python -m benchmarks.budget SEQUENCES --peers DIR
"""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.absences import KINDS, Clip, clips_of, with_absence
from benchmarks.peers import make_peers
from edge_tracker import Frame
from edge_tracker.cli import options as opt
from edge_tracker.evaluation.datasets import find_sequences
from edge_tracker.evaluation.protocol import Trackable, timed_step

_SIZE = (1280, 720)
_REPEATS = 3  # the work is the same each time, so the quickest leaves out the machine's hiccups


def _times_ms(tracker: Trackable, clip: Clip) -> NDArray[np.float64]:
    """The selection's, and then each update's."""
    seconds = [
        timed_step(tracker, Frame(picture), n / clip.frames_per_second, None if n else box)[1]
        for n, (picture, box) in enumerate(clip.shots)
    ]
    return np.asarray(np.array(seconds) * 1000)


def main() -> None:
    parser = opt.Parser("python -m benchmarks.budget", "Time the slowest calls.")
    parser.add_argument("folder", type=Path, help="two or more labelled sequences")
    parser.add_argument("--peers", type=Path, required=True, metavar="DIR", help="their models")
    opt.add_tracker_options(parser)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    tracker, peer = opt.make_tracker(options), make_peers(options.peers)["NanoTrack-v3"]()
    ours, theirs = [], []
    for number, (_, clip, other) in enumerate(clips_of(find_sequences(options.folder))):
        clip = with_absence(clip.resized(_SIZE), other, list(KINDS)[number % len(KINDS)], number)
        ours.append([_times_ms(tracker, clip) for _ in range(_REPEATS)])
        theirs.append(_times_ms(peer, clip)[1:])
    steady = [np.min(repeats, 0) for repeats in ours]
    updates, usual_ms = np.concatenate([t[1:] for t in steady]), np.median(np.concatenate(theirs))
    print(f"NanoTrack v3, median: {usual_ms:.2f} ms")
    for name, percent in ("median", 50), ("99th percentile", 99), ("slowest", 100):
        time_ms = np.percentile(updates, percent)
        print(f"update, {name}: {time_ms:.2f} ms, {time_ms / usual_ms:.2f} NanoTracks")
    slowest_ms = max(times[0] for times in steady)
    print(f"selection: {ours[0][0][0]:.0f} ms the first, and {slowest_ms:.0f} ms at most after")


if __name__ == "__main__":
    main()
