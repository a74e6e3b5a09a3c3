"""Ground-truth files, as benchmarks publish them and as people save them."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_tracker.errors import InputError

Boxes = NDArray[np.float64]  # an x, y, w, h row a frame; NaN where the target is absent

_TINY_TLP_VALUES = 6  # frame, x, y, w, h, lost
_POLYGON_VALUES = 8
_ABSENT = [np.nan] * 4


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").rstrip().splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it again as UTF-8") from None


def _numbers(line: str) -> list[float]:
    line = line.replace('"', "").strip()
    if re.search("[;\t]", line) and not re.search(r",\s", line):
        line = line.replace(",", ".")  # where a comma does not separate, it is the decimal mark
    cells = re.split(r"\s*[,;\t]\s*|\s+", line.rstrip(",;\t "))
    return [float(cell) for cell in cells if cells != [""]]


def _box(values: list[float]) -> list[float]:
    if len(values) == _TINY_TLP_VALUES and values[5] in (0, 1):
        return _ABSENT if values[5] else values[1:5]
    if len(values) == _POLYGON_VALUES:
        xs, ys = values[::2], values[1::2]
        return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
    if len(values) != len(_ABSENT):
        raise ValueError
    return values


def read_boxes(path: Path) -> Boxes:
    """Rectangles, VOT's polygons (as their bounds) or TinyTLP's rows, in the file's own origin."""
    rows: list[list[float]] = []
    filled_rows = 0
    for number, line in enumerate(_lines(path), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not line.strip(' \t,;"'):
            # A spreadsheet's empty row: between boxes it is a frame without one.
            rows += [_ABSENT] if rows else []
            continue
        try:
            rows.append(_box(_numbers(line)))
            filled_rows = len(rows)
        except ValueError:
            # Words above the first box are a heading.
            if rows or re.match(r"\W*\d", line):
                raise InputError(
                    f"{path}, line {number}: {line[:60]!r} is not a box: "
                    "write x,y,w,h, or nan,nan,nan,nan where the target is absent"
                ) from None
    boxes = np.array(rows[:filled_rows], float).reshape(-1, 4)
    boxes[~(np.isfinite(boxes).all(1) & (boxes[:, 2:] > 0).all(1))] = np.nan
    return boxes


def read_flags(path: Path, frames: int) -> NDArray[np.bool_]:
    """One number a frame, on one line or on many. True where it is not zero."""
    try:
        flags = np.array(" ".join(_lines(path)).replace(",", " ").split(), float)
    except ValueError as error:
        raise InputError(f"{path} should hold one number a frame ({error})") from None
    if len(flags) != frames:
        raise InputError(f"{path} has {len(flags)} values for {frames} boxes: it needs one a frame")
    return np.asarray(flags != 0)
