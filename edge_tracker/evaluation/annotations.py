"""Ground-truth files, as benchmarks publish them and as people save them."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_tracker.errors import InputError
from edge_tracker.evaluation.polygons import Corners, corners_of

Boxes = NDArray[np.float64]  # an x, y, w, h row a frame; NaN where the target is absent

_BOX_VALUES = 4
_TINY_TLP_VALUES = 6  # frame, x, y, w, h, lost
_POLYGON_VALUES = 8
_ABSENT = [math.nan] * _BOX_VALUES
_NOT_A_BOX = "is not a box: write x,y,w,h, or nan,nan,nan,nan where the target is absent"

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?nan", re.IGNORECASE)
# A spreadsheet's error values, such as #N/A and #DIV/0!, are broken cells and not comments.
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")
_COLUMN_NAMES = ("x|x1|xmin|left", "y|y1|ymin|top", "w|width", "h|height")
_CORNER_OR_CENTRE_NAME = re.compile(
    "[xy](2|max|c|centre|center)|(c|centre|center)[xy]|right|bottom"
)


@dataclass(frozen=True)
class GroundTruth:
    boxes: Boxes  # a polygon's box is its bounding rectangle
    polygons: Corners | None  # one a frame, if the file has any
    is_tiny_tlp: bool

    def shifted_to_zero(self) -> "GroundTruth":
        """For a file that counts pixels from 1."""
        polygons = None if self.polygons is None else self.polygons - 1
        return replace(self, boxes=self.boxes - np.array([1, 1, 0, 0]), polygons=polygons)


class _BadLine(Exception):
    """Says what is wrong with a line and how to cure it. The reader adds which line."""


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").rstrip().splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it again as UTF-8") from None


def _cells(line: str) -> list[str]:
    """A comma stays in its cell, as a decimal mark, between quotes, semicolons or tabs."""
    line = line.replace("\N{MINUS SIGN}", "-").strip().rstrip(",;\t ")
    if re.fullmatch('"[^"]*"', line):  # a spreadsheet took the whole line for one cell
        line = line[1:-1]
    if "," in line and not re.search("[;\t]", line):
        cells = re.findall('(?:^|,)((?:"[^"]*"|[^,])*)', line)
    else:
        cells = re.split(r"\s*;\s*|,? *\t *|\s+", line)
    return [cell.strip().strip('"') for cell in cells]


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.replace(",", ".")))


def _is_heading(line: str) -> bool:
    """A title may hold a number or two, but a box with a broken cell is still a box."""
    words = re.split(r'[\s,;"]+', line)
    return not re.match(r"\W*\d", line) and sum(map(_is_number, words)) < _BOX_VALUES - 1


def _column_order(heading: str) -> list[int] | None:
    """Where x, y, w and h are, if this line names four columns."""
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in _cells(heading.lstrip("# "))]
    if len(names) != _BOX_VALUES:
        return None
    order = [
        place
        for spellings in _COLUMN_NAMES
        for place, name in enumerate(names)
        if re.fullmatch(spellings, name)
    ]
    others = [name for name in names if _CORNER_OR_CENTRE_NAME.fullmatch(name)]
    if others and len(order) + len(others) == _BOX_VALUES:
        raise _BadLine("names a centre or a second corner: convert the boxes to left,top,w,h")
    return order if len(order) == _BOX_VALUES else None


def _values(line: str) -> list[float]:
    cells = _cells(line)
    if re.fullmatch(r"\s*(-?\d+,\d+(,? +|,?$)){4}", line):
        raise _BadLine("may be four corners or four decimals: use decimal points, and no spaces")
    lengths = _BOX_VALUES, _TINY_TLP_VALUES, _POLYGON_VALUES
    if len(cells) not in lengths or not all(map(_is_number, cells)):
        raise _BadLine(_NOT_A_BOX)
    # Where semicolons separate, a point is as likely as a comma to group thousands.
    mark = "[,.]" if ";" in line else ","
    marked = [cell for cell in cells if re.search(mark, cell)]
    if marked and all(re.fullmatch(rf"-?[1-9]{mark}\d{{3}}", cell) for cell in marked):
        raise _BadLine(f"has {marked[0]}, which may be thousands or a decimal: save it as x,y,w,h")
    return [float(cell.replace(",", ".")) for cell in cells]


def _tiny_tlp_region(values: list[float], earlier: list[list[float]]) -> list[float]:
    frame, *box, lost = values
    # Four values with two decimal commas also make six cells, but do not count frames.
    if lost not in (0, 1) or frame not in ([earlier[-1][0] + 1] if earlier else (0, 1)):
        raise _BadLine(
            "is not TinyTLP's frame,x,y,w,h,lost for the next frame: "
            "give every frame a line, in order, or write x,y,w,h"
        )
    return _ABSENT if lost else box


def _region(values: list[float], earlier: list[list[float]]) -> list[float]:
    """A box or a polygon. `earlier` holds the values of the lines above."""
    is_tiny_tlp = len(values) == _TINY_TLP_VALUES
    if earlier and is_tiny_tlp != (len(earlier[0]) == _TINY_TLP_VALUES):
        raise _BadLine(
            f"has {len(values)} values where the first box has {len(earlier[0])}: "
            "write every line the same way, with a point as the decimal mark"
        )
    region = _tiny_tlp_region(values, earlier) if is_tiny_tlp else values
    if not (all(map(math.isfinite, region)) or all(map(math.isnan, region))):
        raise _BadLine(_NOT_A_BOX)
    return region


def _ground_truth(regions: list[list[float]], is_tiny_tlp: bool) -> GroundTruth:
    is_polygon = np.array([len(region) == _POLYGON_VALUES for region in regions], bool)
    polygons = np.array(
        [corners_of(r) if len(r) == _BOX_VALUES else np.reshape(r, (4, 2)) for r in regions]
    ).reshape(-1, 4, 2)
    boxes = np.array([region[:_BOX_VALUES] for region in regions]).reshape(-1, _BOX_VALUES)
    boxes[is_polygon] = np.hstack([polygons.min(1), np.ptp(polygons, 1)])[is_polygon]
    boxes[~(boxes[:, 2:] > 0).all(1)] = np.nan
    return GroundTruth(boxes, polygons if is_polygon.any() else None, is_tiny_tlp)


def read_ground_truth(path: Path) -> GroundTruth:
    """Rectangles, VOT's polygons or TinyTLP's rows, in the file's own origin."""
    rows: list[list[float]] = []
    regions: list[list[float]] = []
    filled_regions = 0
    order = None
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip() and line.count("\t") < _BOX_VALUES - 1:
            continue
        if not line.strip().strip(' \t,;"'):
            # A spreadsheet's empty row: between boxes it is a frame without one.
            regions += [_ABSENT] if regions else []
            continue
        try:
            if not rows and (_COMMENT.match(line) or _is_heading(line)):
                order = _column_order(line) or order
            elif not _COMMENT.match(line):
                values = _values(line)
                if order and len(values) == _BOX_VALUES:
                    values = [values[place] for place in order]
                regions.append(_region(values, rows))
                rows.append(values)
                filled_regions = len(regions)
        except _BadLine as problem:
            raise InputError(f"{path}, line {number}: {line[:60]!r} {problem}") from None
    is_tiny_tlp = bool(rows) and len(rows[0]) == _TINY_TLP_VALUES
    return _ground_truth(regions[:filled_regions], is_tiny_tlp)


def read_flags(path: Path, frames: int) -> NDArray[np.bool_]:
    """One number a frame, on one line or on many. True where it is not zero."""
    cells = re.findall(r'[^\s,;"]+', " ".join(read_lines(path)))
    if wrong := next((cell for cell in cells if not re.fullmatch(r"\d+(\.0*)?", cell)), None):
        raise InputError(f"{path} has {wrong[:60]!r} in it: write one whole number a frame")
    if len(cells) != frames:
        raise InputError(f"{path} has {len(cells)} values for {frames} boxes: it needs one a frame")
    return np.array([float(cell) != 0 for cell in cells], bool)
