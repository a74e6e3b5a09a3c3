"""What scheduling saves in the surround search: python -m benchmarks.scheduling SEQUENCES

The graph follows each target for a while. Then the same wide windows are parsed in full and by
the schedule: one that holds the target, and one that does not.
"""

import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.absences import clips_of
from edge_tracker import Frame
from edge_tracker.aog.follower import GraphFollower
from edge_tracker.aog.one_thread import one_thread
from edge_tracker.aog.parsing import parse
from edge_tracker.aog.scheduling import scheduled_scores
from edge_tracker.cli.options import Parser
from edge_tracker.evaluation.datasets import find_sequences
from edge_tracker.methods import view_of
from edge_tracker.runtime.cpu import CpuBackend
from edge_tracker.runtime.models import Models

_FRAMES = 60
_FRAMES_BETWEEN_TRIALS = 10


def main() -> None:
    parser = Parser("python -m benchmarks.scheduling", "Time parsing with and without a schedule.")
    parser.add_argument("folder", type=Path, help="two or more labelled sequences")
    cv2.setNumThreads(1)
    view = partial(view_of, CpuBackend(Models(), "auto", 1).open_target())
    trials = defaultdict(list)
    for _, clip, other in clips_of(find_sequences(parser.parse_args().folder)):
        (picture, box), *later = clip.shots[:_FRAMES]
        assert box is not None
        follower = GraphFollower(view, Frame(picture), box)
        for number, (picture, truth) in enumerate(later, 1):
            model, learned = follower.part_model, follower.part_model.learned
            if truth and number % _FRAMES_BETWEEN_TRIALS == 0:
                elsewhere = cv2.resize(other.shots[0][0], picture.shape[1::-1])
                for name, shown in ("with the target", picture), ("without it", elsewhere):
                    features = model.wide_windows(view(Frame(shown)), [truth]).features
                    with one_thread():
                        marks_s = [time.perf_counter()]
                        full = parse(learned.model, features).scores
                        marks_s.append(time.perf_counter())
                        few = scheduled_scores(learned.model, learned.schedule, features)
                        marks_s.append(time.perf_counter())
                    is_kept = few.max() > full.max() - 0.1
                    trials[name].append(
                        (*np.diff(marks_s) * 1000, np.isfinite(few).mean(), is_kept)
                    )
            follower.follow(Frame(picture), 1 / clip.frames_per_second)
    for name, rows in trials.items():
        full_ms, few_ms, share, kept = np.mean(rows, 0)
        print(
            f"{name}: {full_ms:.2f} ms in full, {few_ms:.2f} ms scheduled; "
            f"{share:.1%} of places parsed; best score kept within 0.05 in {kept:.0%}"
        )


if __name__ == "__main__":
    main()
