"""The zip of results that GOT-10k's evaluation server takes."""

import io
import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_tracker.evaluation.annotations import Boxes
from edge_tracker.evaluation.datasets import Sequence
from edge_tracker.evaluation.presentation import with_progress
from edge_tracker.evaluation.protocol import Trackable, run_sequence
from edge_tracker.video.writers import writing_to


def _holding_the_last_box(boxes: Boxes) -> Boxes:
    """The server needs a box for every frame, even where the tracker has none."""
    numbers = np.where(np.isfinite(boxes).all(1), np.arange(len(boxes)), 0)
    return boxes[np.maximum.accumulate(numbers)]


def _as_text(rows: NDArray[np.float64], decimals: int) -> str:
    text = io.StringIO()
    np.savetxt(text, rows, f"%.{decimals}f", ",")
    return text.getvalue()


def write_submission(sequences: list[Sequence], tracker: Trackable, folder: Path) -> Path:
    files = {}
    for sequence in with_progress(sequences):
        name = sequence.name
        (run,) = run_sequence(sequence, {name: tracker})[name]
        files[f"{name}/{name}_001.txt"] = _as_text(_holding_the_last_box(run.boxes), 3)
        files[f"{name}/{name}_time.txt"] = _as_text(run.seconds, 8)
    # Written last, so that an interrupted run leaves no zip that looks whole.
    path = folder / "got10k-submission.zip"
    with writing_to(path), zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return path
