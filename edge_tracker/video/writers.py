"""Results as text, flushed once a frame, so that a file is whole whenever the run ends."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol, TextIO

from edge_tracker.errors import InputError
from edge_tracker.result import Result

ID_FIELD = "{id}"  # in the name of an OTB file, it gives each target its own

_log = logging.getLogger(__name__)


@contextmanager
def writing_to(name: Path | str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"cannot write {name} ({error.strerror}): free some space, or write elsewhere"
        ) from None


class Row(NamedTuple):
    frame: int
    time_s: float
    id: int
    result: Result


def _rounded(box: Iterable[float]) -> list[float]:
    return [round(float(value), 2) for value in box]


def result_fields(id: int, result: Result) -> dict[str, object]:
    """As JSON holds them."""
    return {
        "id": id,
        "state": result.state,
        "box": result.box and _rounded(result.box),
        "confidence": round(result.confidence, 3),
        "actions": result.actions,
        "parts": list(map(_rounded, result.parts)),
    }


def _json_line(row: Row) -> str:
    start = {"frame": row.frame, "time": round(row.time_s, 4)}
    return json.dumps(start | result_fields(row.id, row.result)) + "\n"


def _csv_line(row: Row) -> str:
    result = row.result
    start = (row.frame, round(row.time_s, 4), row.id, result.state)
    box = _rounded(result.box) if result.box else ("",) * 4
    cells = (*start, *box, round(result.confidence, 3), " ".join(result.actions))
    return ",".join(map(str, cells)) + "\n"


class Writer(Protocol):
    def write(self, frame: int, time_s: float, results: Mapping[int, Result]) -> None: ...

    def close(self) -> None: ...


class _TextFile:
    """Its failures name it."""

    def __init__(self, destination: Path | TextIO) -> None:
        if isinstance(destination, Path):
            self._name = str(destination)
            self._stream: TextIO = destination.open("w", encoding="utf-8")
        else:
            self._name, self._stream = "stdout", destination

    def append(self, text: str) -> None:
        with writing_to(self._name):
            self._stream.write(text)
            self._stream.flush()

    def close(self) -> None:
        with writing_to(self._name):
            self._stream.close()


class LineWriter:
    """One line for each target and frame: JSON, unless told otherwise."""

    def __init__(self, destination: Path | TextIO, line: Callable[[Row], str] = _json_line) -> None:
        self._file, self._line = _TextFile(destination), line

    def write(self, frame: int, time_s: float, results: Mapping[int, Result]) -> None:
        self._file.append(
            "".join(self._line(Row(frame, time_s, *each)) for each in results.items())
        )

    def close(self) -> None:
        self._file.close()


class CsvWriter(LineWriter):
    def __init__(self, path: Path) -> None:
        super().__init__(path, _csv_line)
        try:
            self._file.append("frame,time,id,state,x,y,w,h,confidence,actions\n")
        except InputError:
            self.close()
            raise


class OtbWriter:
    """These lines carry no id and no frame number: a file is one target's, from frame 0 on."""

    _ABSENT = "nan,nan,nan,nan\n"

    def __init__(self, path: Path) -> None:
        self._path, self._is_for_each = path, ID_FIELD in path.name
        self._files: dict[int, _TextFile] = {} if self._is_for_each else {1: _TextFile(path)}
        self._line_counts: dict[int, int] = {}
        self._has_warned = False

    def write(self, frame: int, time_s: float, results: Mapping[int, Result]) -> None:
        for id in self._line_counts.keys() - results.keys():
            del self._line_counts[id]
            self._files.pop(id).close()
        for id, result in results.items():
            if file := self._file_for(id):
                line = ",".join(map(str, _rounded(result.box))) + "\n" if result.box else None
                missed = frame - self._line_counts.get(id, 0)
                file.append(self._ABSENT * missed + (line or self._ABSENT))
                self._line_counts[id] = frame + 1

    def _file_for(self, id: int) -> _TextFile | None:
        if id not in self._files and self._is_for_each:
            name = self._path.name.replace(ID_FIELD, str(id))
            self._files[id] = _TextFile(self._path.with_name(name))
        if id not in self._files and not self._has_warned:
            _log.warning("%s holds target 1 only: put %s in its name for all", self._path, ID_FIELD)
            self._has_warned = True
        return self._files.get(id)

    def close(self) -> None:
        for file in self._files.values():
            file.close()


_WRITERS: dict[str, Callable[[Path], Writer]] = {
    ".jsonl": LineWriter,
    ".csv": CsvWriter,
    ".txt": OtbWriter,
}


def writer_for(path: Path, target_count: int = 1) -> Callable[[Path], Writer]:
    """Checks the name, and touches nothing."""
    if (writer := _WRITERS.get(path.suffix.lower())) is None:
        raise InputError(
            f"cannot tell which format {path} should have: end its name in {', '.join(_WRITERS)}"
        )
    if writer is OtbWriter and target_count > 1 and ID_FIELD not in path.name:
        raise InputError(
            f"{path} can hold only one target: "
            f"name it {path.stem}-{ID_FIELD}{path.suffix} for a file each, or use .csv"
        )
    return writer
