"""Results as text, one flushed line a frame, so that a file is whole whenever the run ends."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TextIO

from edge_tracker.errors import InputError
from edge_tracker.result import Result

_TARGET_ID = 1


class Row(NamedTuple):
    frame: int
    time_s: float
    result: Result
    dropped_before: int = 0

    @property
    def box(self) -> list[float] | None:
        return self.result.box and [round(value, 2) for value in self.result.box]


def json_line(row: Row) -> str:
    fields = {
        "frame": row.frame,
        "time": round(row.time_s, 4),
        "id": _TARGET_ID,
        "state": row.result.state,
        "box": row.box,
        "confidence": round(row.result.confidence, 3),
        "actions": row.result.actions,
    }
    return json.dumps(fields) + "\n"


def _csv_line(row: Row) -> str:
    result = row.result
    start = (row.frame, round(row.time_s, 4), _TARGET_ID, result.state)
    cells = (*start, *(row.box or ("",) * 4), round(result.confidence, 3), " ".join(result.actions))
    return ",".join(map(str, cells)) + "\n"


def _otb_lines(row: Row) -> str:
    """These lines carry no frame number, so a dropped frame needs one too."""
    absent = "nan,nan,nan,nan\n"
    return absent * row.dropped_before + (",".join(map(str, row.box)) + "\n" if row.box else absent)


class TextFormat(NamedTuple):
    line: Callable[[Row], str]
    header: str = ""


JSON_LINES = TextFormat(json_line)
_FORMATS = {
    ".jsonl": JSON_LINES,
    ".csv": TextFormat(_csv_line, "frame,time,id,state,x,y,w,h,confidence,actions\n"),
    ".txt": TextFormat(_otb_lines),
}


def text_format(path: Path) -> TextFormat:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(
            f"cannot tell which format {path} should have: end its name in {', '.join(_FORMATS)}"
        )
    return _FORMATS[path.suffix.lower()]


class TextWriter:
    def __init__(self, stream: TextIO, format: TextFormat) -> None:
        self._stream, self._line = stream, format.line
        stream.write(format.header)

    def write(self, row: Row) -> None:
        self._stream.write(self._line(row))
        self._stream.flush()
