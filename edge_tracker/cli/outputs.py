"""The files that a run writes. None is touched until all are known to be possible."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TextIO

from edge_tracker.control.link import Moment
from edge_tracker.errors import InputError
from edge_tracker.runtime.frame import Frame
from edge_tracker.video.recorder import Recorder, container_for
from edge_tracker.video.writers import LineWriter, Writer, writer_for

_TIME_FIELD = "{time}"  # in a name, it keeps a restart from replacing the last run's file


def _same_file(one: Path, other: Path) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def check_destinations(destinations: Sequence[Path], inputs: Sequence[Path] = ()) -> None:
    for index, path in enumerate(destinations):
        if path.exists() and any(_same_file(path, other) for other in inputs):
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
        target_count: int = 1,
    ) -> None:
        super().__init__()
        started = time.strftime("%Y%m%d-%H%M%S")

        def dated(path: Path) -> Path:
            return Path(str(path).replace(_TIME_FIELD, started))

        text_paths, video_path = list(map(dated, text_paths)), video_path and dated(video_path)
        self._stdout, self._video_path = stdout, video_path
        self.writes_to_terminal = stdout is not None and stdout.isatty()
        self._openers = {path: writer_for(path, target_count) for path in text_paths}
        if video_path:
            container_for(video_path)
        check_destinations([*text_paths, *filter(None, [video_path])], inputs)
        self._writers: list[Writer] = []
        self._recorder: Recorder | None = None

    def open(self, first: Frame, frames_per_second: float, live: bool) -> None:
        if self._video_path:
            recorder = Recorder(self._video_path, first, frames_per_second, live)
            self._recorder = self.enter_context(closing(recorder))
        for path, open_writer in self._openers.items():
            self._writers.append(self.enter_context(closing(open_writer(path))))
        if self._stdout:
            self._writers.append(self.enter_context(closing(LineWriter(self._stdout))))

    def write(self, moment: Moment) -> None:
        for writer in self._writers:
            writer.write(moment.number, moment.time_s, moment.results)
        if self._recorder:
            self._recorder.write(moment.kept(), moment.time_s, moment.results)
