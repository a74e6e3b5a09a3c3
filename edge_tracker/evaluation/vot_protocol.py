"""VOT's reset protocol of 2015 to 2019: a tracker that fails is started again."""

from dataclasses import dataclass, field

import numpy as np

from edge_tracker.errors import InputError
from edge_tracker.evaluation.datasets import Sequence
from edge_tracker.evaluation.polygons import polygon_overlap
from edge_tracker.evaluation.protocol import Trackable, open_reader, timed_step
from edge_tracker.geometry import Box

_RESTART_DELAY_FRAMES = 5


@dataclass
class Fragment:
    """From one start to the failure, or to the end of the sequence."""

    # One for each frame after the start and before the failure. NaN where the target is absent.
    overlaps: list[float] = field(default_factory=list)
    failed: bool = False


@dataclass
class ResetRun:
    frames: int
    target_frames: int = 0  # those with the target in them
    fragments: list[Fragment] = field(default_factory=list)
    # One for each update.
    used_expert: list[bool] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)


def run_with_resets(sequence: Sequence, tracker: Trackable) -> ResetRun:
    run = ResetRun(len(sequence.boxes))
    fragment, next_start = None, 0
    with open_reader(sequence) as read:
        for number, (frame, time_s) in enumerate(read(range(run.frames))):
            truth = Box(*sequence.boxes[number].tolist())
            # No tracker can be started on less than a pixel, so that counts as absent too.
            visible = truth.clipped(frame.width, frame.height)
            present = visible.w >= 1 and visible.h >= 1
            run.target_frames += present
            if fragment is None:
                if present and number >= next_start:
                    tracker.init(frame, truth, time_s)
                    run.fragments.append(fragment := Fragment())
                continue
            result, seconds = timed_step(tracker, frame, time_s)
            run.used_expert.append(result.used_expert)
            run.seconds.append(seconds)
            if not present:
                overlap = np.nan
            elif result.box is None:
                overlap = 0.0
            else:
                outline = sequence.outline(number)
                overlap = polygon_overlap(result.box, outline, frame.width, frame.height)
            if overlap == 0:
                fragment.failed = True
                fragment, next_start = None, number + _RESTART_DELAY_FRAMES
            else:
                fragment.overlaps.append(overlap)
    if not run.fragments:
        raise InputError(
            f"{sequence.name} has no box inside its frames: give the ground truth in pixels"
        )
    return run
