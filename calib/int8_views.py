"""What the networks see while the tracker runs on some footage."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from edge_tracker.evaluation.datasets import find_sequences
from edge_tracker.evaluation.protocol import opening
from edge_tracker.geometry import Box
from edge_tracker.runtime.frame import Frame
from edge_tracker.runtime.models import Models
from edge_tracker.runtime.probe import Tensors
from edge_tracker.runtime.program import Program, Runner, Tensor
from edge_tracker.tracker import Tracker
from edge_tracker.video.files import VideoFile
from edge_tracker.watching import Watcher

# Frames that follow each other, and the target's box in the first.
Clip = tuple[list[Frame], Box]

_CLIP_FRAMES = 12
_CLIPS_OF_A_VIDEO = 60
_VIEWS_OF_A_CLIP = 4


class _Recorder(Watcher):
    def __init__(self, models: Models, network: str) -> None:
        self._network, self._inputs = network, models.networks[network].inputs
        self.views: list[Tensors] = []

    def program(self, program: Program, run: Runner, tensors: Mapping[str, Tensor]) -> Runner:
        def run_and_record(frame: Frame, reach: Box) -> None:
            run(frame, reach)
            self.views.append({name: tensors[name].copy() for name in self._inputs})

        return run_and_record if self._network in program.networks else run


def _labelled_clips(folder: Path) -> Iterator[Clip]:
    for sequence in find_sequences(folder):
        frames, boxes = zip(*opening(sequence, _CLIP_FRAMES), strict=True)
        yield list(frames), boxes[0]


def _unlabelled_clips(path: Path) -> Iterator[Clip]:
    """Spread over the whole video. Ranges only need its kind of picture, so any box will do."""
    video, rng = VideoFile(path), np.random.default_rng(0)
    spacing = max((video.frame_count or 0) // _CLIPS_OF_A_VIDEO, _CLIP_FRAMES)
    frames = (captured.frame for captured in video.frames())
    clip: list[Frame] = []
    for _ in range(_CLIPS_OF_A_VIDEO):
        part = itertools.islice(frames, spacing)
        # A short video's last frames serve again, with other boxes.
        clip = [frame for number, frame in enumerate(part) if number < _CLIP_FRAMES] or clip
        width, height = clip[0].width, clip[0].height
        size = np.maximum(min(width, height) * 2 ** rng.uniform(-5, -2) * rng.uniform(1, 2, 2), 2)
        yield clip, Box.around(*(rng.uniform(0.1, 0.9, 2) * (width, height)), *size)


def clips_of(paths: Iterable[Path]) -> Iterator[Clip]:
    for path in paths:
        yield from _labelled_clips(path) if path.is_dir() else _unlabelled_clips(path)


def record_views(models: Models, network: str, clips: Iterable[Clip]) -> list[list[Tensors]]:
    """For each clip, a few of the network's inputs in FP32."""
    recorder, views = _Recorder(models, network), []
    tracker = Tracker("pacnet", "cpu", effort="accurate", precision="fp32", models=models.folder)
    tracker.watch(recorder)
    for (first, *later), box in clips:
        recorder.views.clear()
        tracker.init(first, box)
        for frame in later:
            tracker.update(frame)
        views.append(recorder.views[-_VIEWS_OF_A_CLIP:])
    return views
