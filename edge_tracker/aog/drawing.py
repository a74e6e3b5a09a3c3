"""A picture of a learned graph."""

from collections import defaultdict

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.aog.part_model import PartModel

Point = tuple[int, int]

_OR_BGR, _AND_BGR, _TERMINAL_BGR = (60, 160, 40), (200, 110, 20), (40, 40, 220)
_EDGE_BGR = (175, 175, 175)
_ICON_PX = 72
_COLUMN_PX, _ROW_PX = 104, 170
_LEGEND = ("Or-node", _OR_BGR), ("And-node", _AND_BGR), ("its terminal is on", _TERMINAL_BGR)


def _icon(model: PartModel, region: int) -> NDArray[np.uint8]:
    """The object as first selected, faded outside the region."""
    bin_px = _ICON_PX // max(model.layout.bins)
    sharp = cv2.resize(model.portrait, [bins * bin_px for bins in model.layout.bins[::-1]])
    top, left, rows, columns = (model.layout.region_bins[region] * bin_px).tolist()
    icon = np.asarray(sharp // 4 + 190, np.uint8)
    icon[top : top + rows, left : left + columns] = sharp[top : top + rows, left : left + columns]
    if region in model.learned.model.graph.terminals:
        cv2.rectangle(
            icon, (left + 1, top + 1), (left + columns - 2, top + rows - 2), _TERMINAL_BGR, 2
        )
    return icon


def draw_graph(model: PartModel) -> NDArray[np.uint8]:
    """A BGR picture, with a row for each size of region, and the whole object at the top."""
    graph = model.learned.model.graph
    by_area = defaultdict(list)
    for region in graph.and_nodes:
        by_area[graph.area_shares[region]].append(region)
    width = _COLUMN_PX * max(6, *map(len, by_area.values()))
    picture = np.full((_ROW_PX * len(by_area), width, 3), 255, np.uint8)
    places: dict[int, Point] = {
        region: (width * (2 * column + 1) // (2 * len(regions)), _ROW_PX * row + _ROW_PX // 3)
        for row, regions in enumerate(by_area.values())
        for column, region in enumerate(regions)
    }
    dots = [(place, _OR_BGR) for place in places.values()]
    for region, cuts in graph.and_nodes.items():
        x, y = places[region]
        for number, cut in enumerate(cuts):
            joint = x + 11 * (2 * number + 1 - len(cuts)), y + _ICON_PX + 36
            dots.append((joint, _AND_BGR))
            for end in (places[region], *(places[child] for child in cut)):
                cv2.line(picture, joint, end, _EDGE_BGR, 1, cv2.LINE_AA)
    for region, (x, y) in places.items():
        icon = _icon(model, region)
        left, top = x - icon.shape[1] // 2, y + 12
        picture[top : top + len(icon), left : left + icon.shape[1]] = icon
    for row, (text, colour) in enumerate(_LEGEND, 1):
        cv2.putText(
            picture, text, (10, 20 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA
        )
    for place, colour in dots:
        cv2.circle(picture, place, 7, colour, -1, cv2.LINE_AA)
    return picture
