"""The files that a run writes. None is touched until all are known to be possible."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from edge_tracker.errors import InputError
from edge_tracker.runtime.frame import Frame
from edge_tracker.video.recorder import Recorder, video_codec
from edge_tracker.video.writers import JSON_LINES, Row, TextWriter, text_format


def _same_file(one: Path, other: Path) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def check_destinations(destinations: Sequence[Path], inputs: Sequence[Path] = ()) -> None:
    for index, path in enumerate(destinations):
        if any(_same_file(path, other) for other in inputs):
            raise InputError(f"writing {path} would overwrite the input: choose another name")
        if any(_same_file(path, other) for other in destinations[:index]):
            raise InputError(f"{path} is named twice: give each output its own name")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: create the folder {path.parent} first")
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"cannot write {path}: choose a file that this user may write to")


class Outputs(ExitStack):
    def __init__(
        self,
        stdout: TextIO | None,
        text_paths: Sequence[Path],
        video_path: Path | None,
        inputs: Sequence[Path] = (),
    ) -> None:
        super().__init__()
        self._stdout, self._video_path = stdout, video_path
        self.writes_to_terminal = stdout is not None and stdout.isatty()
        self._formats = {path: text_format(path) for path in text_paths}
        if video_path:
            video_codec(video_path)
        check_destinations([*text_paths, *filter(None, [video_path])], inputs)
        self._writers: list[TextWriter] = []
        self._recorder: Recorder | None = None

    def open(self, first: Frame, frames_per_second: float) -> None:
        if self._video_path:
            self._recorder = Recorder(self._video_path, first, frames_per_second)
            self.callback(self._recorder.close)
        for path, format in self._formats.items():
            self._writers.append(
                TextWriter(self.enter_context(path.open("w", encoding="utf-8")), format)
            )
        if self._stdout:
            self._writers.append(TextWriter(self._stdout, JSON_LINES))

    def write(self, frame: Frame, row: Row) -> None:
        if self._recorder:
            self._recorder.write(frame, row.result, row.dropped_before)
        for writer in self._writers:
            writer.write(row)
