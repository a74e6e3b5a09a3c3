"""Finds the box of the object under a click.

Boxes of every size around the click are scored on cues that objects share, such as differing in
colour from their surroundings. The answer is the one that agrees best with the likely ones.
"""

import itertools
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.geometry import Box
from edge_tracker.runtime.cpu_crop import sample_bgr
from edge_tracker.runtime.frame import Frame

Array = NDArray[Any]

# Fitted by `python -m calib.extent`.
WEIGHTS = {
    "contrast with surroundings": 5.14,
    "least contrast with a side": 3.12,
    "unevenness of surroundings": -2.38,
    "difference across the box": -0.62,
    "edges inside": 5.03,
    "edges around": -2.89,
    "overlap with watershed": 2.45,
    "share in the frame": 6.64,
    "size": -0.56,
    "size squared": -0.23,
    "elongation": -0.55,
    "distance from the click": -6.22,
}

_VIEW_PX = 64  # each octave of sizes is judged in a square view of this side
_WIDEST_VIEW_FRAMES = 2.4
_NARROWEST_VIEW_PX = 28
_COLOURS = 8  # from the view's middle, and as many from all of it
_LIKELIEST = 150


def _candidate_edges() -> Array:
    """Left, top, right and bottom in a view: four rows, with a column for each candidate."""
    sides, shifts = (6, 8, 10, 12, 15, 18, 22, 26, 31, 37, 44), (-0.16, 0, 0.16)
    edges = []
    for w, h, across, down in itertools.product(sides, sides, shifts, shifts):
        if 12**2 <= w * h < 24**2 and max(w / h, h / w) < 4.6:
            left, top = round((_VIEW_PX - w) / 2 + across * w), round((_VIEW_PX - h) / 2 + down * h)
            edges.append((left, top, left + w, top + h))
    return np.array(edges).T


_EDGES = _candidate_edges()
_SIZES = _EDGES[2:] - _EDGES[:2]
_BOXES = np.vstack([_EDGES[:2], _SIZES]).T
_MARGINS = np.vstack([-(_SIZES // 3), _SIZES // 3])


def _overlaps(boxes: Array, others: Array) -> Array:
    """The IoU of every pair."""
    one, other = boxes[:, None], others[None]
    ends = np.minimum(one[..., :2] + one[..., 2:], other[..., :2] + other[..., 2:])
    shared = np.maximum(ends - np.maximum(one[..., :2], other[..., :2]), 0).prod(2)
    return np.asarray(shared / (one[..., 2:].prod(2) + other[..., 2:].prod(2) - shared))


class _Sums:
    """Of each channel of a view, over any boxes."""

    def __init__(self, channels: Array) -> None:
        totals = channels.cumsum(0, np.float32).cumsum(1)
        self._totals = np.pad(totals, ((1, 0), (1, 0), (0, 0)))

    def within(self, edges: Any) -> Array:
        left, top, right, bottom = np.clip(edges, 0, _VIEW_PX)
        at = self._totals
        return np.asarray(at[bottom, right] - at[top, right] - at[bottom, left] + at[top, left])


def _difference(histograms: Array, others: Array) -> Array:
    """Hellinger's distance, from 0 to 1."""
    one, other = histograms + 1e-3, others + 1e-3
    likeness = np.sqrt(one * other).sum(1) / np.sqrt(one.sum(1) * other.sum(1))
    return np.asarray(np.sqrt(np.maximum(0, 1 - likeness)))


def _colour_cues(lab: Array, in_frame: Array) -> list[Array]:
    cv2.setRNGSeed(0)
    rounds = (cv2.TERM_CRITERIA_MAX_ITER, 5, 0)
    palette = np.vstack(
        [
            cv2.kmeans(
                part.reshape(-1, 3), _COLOURS, np.empty(0), rounds, 1, cv2.KMEANS_PP_CENTERS
            )[2]
            for part in (lab[16:48:2, 16:48:2], lab[::4, ::4])
        ]
    )
    nearest = ((palette**2).sum(1) - 2 * lab @ palette.T).argmin(2)
    counts = _Sums(np.eye(len(palette), dtype=bool)[nearest] & in_frame[..., None])
    inside, near, far = (counts.within(_EDGES + steps * _MARGINS) for steps in range(3))
    (left, top, right, bottom), outer = _EDGES, _EDGES + _MARGINS
    sides = [
        counts.within(strip)
        for strip in (
            (outer[0], top, left, bottom),
            (right, top, outer[2], bottom),
            (left, outer[1], right, top),
            (left, bottom, right, outer[3]),
        )
    ]
    return [
        _difference(inside, near - inside),
        np.min([_difference(inside, side) for side in sides], 0),
        _difference(near - inside, far - near),
        _difference(*sides[:2]) + _difference(*sides[2:]),
    ]


def _edge_cues(lab: Array, in_frame: Array) -> list[Array]:
    slopes = (cv2.Sobel(lab, -1, *order) for order in ((1, 0), (0, 1)))
    strength = sum(np.linalg.norm(slope, axis=2) for slope in slopes)
    # The frame's own border is no edge.
    is_valid = cv2.erode(in_frame.astype(np.uint8), np.ones((3, 3), np.uint8))
    sums = _Sums(np.dstack([strength * is_valid, in_frame]))
    outline = _EDGES + np.sign(_MARGINS)
    inside = sums.within(outline)
    around = sums.within(outline + _MARGINS) - inside
    return [np.log(part[:, 0] / (part[:, 1] + 1) + 10) for part in (inside, around)]


def _watershed_cue(view: Array, in_frame: Array) -> Array:
    """Floods the view from the click and from its rim."""
    seeds, middle = np.ones((_VIEW_PX, _VIEW_PX), np.int32), slice(30, 34)
    seeds[3:-3, 3:-3] = ~in_frame[3:-3, 3:-3]
    seeds[middle, middle] = 2
    flooded = cv2.boundingRect((cv2.watershed(view, seeds) == 2).astype(np.uint8))
    return _overlaps(_BOXES, np.array([flooded]))[:, 0]


def _cues_in(frame: Frame, window: Box) -> Array:
    view = sample_bgr(frame, window, (_VIEW_PX, _VIEW_PX), most_taps=4)
    offsets = (np.arange(_VIEW_PX) + 0.5) * window.w / _VIEW_PX
    rows, columns = window.y + offsets, window.x + offsets
    in_frame = np.outer(
        (rows >= 1) & (rows < frame.height - 1), (columns >= 1) & (columns < frame.width - 1)
    )
    lab = cv2.cvtColor(view, cv2.COLOR_BGR2Lab) * np.array([1, 2, 2], np.float32)
    areas = _SIZES.prod(0)
    size = np.log(np.sqrt(areas) * window.w / _VIEW_PX / min(frame.width, frame.height))
    return np.column_stack(
        [
            *_colour_cues(lab, in_frame),
            *_edge_cues(lab, in_frame),
            _watershed_cue(view, in_frame),
            _Sums(in_frame[..., None]).within(_EDGES)[:, 0] / areas,
            size,
            size**2,
            np.log(_SIZES[0] / _SIZES[1]) ** 2,
            (((_EDGES[:2] + _EDGES[2:] - _VIEW_PX) / _SIZES) ** 2).sum(0),
        ]
    )


def candidates(frame: Frame, x: float, y: float) -> tuple[Array, Array]:
    """Boxes around the point, and for each a row of cues in the order of WEIGHTS."""
    boxes, cues = [], []
    side = max(_WIDEST_VIEW_FRAMES * min(frame.width, frame.height), _NARROWEST_VIEW_PX)
    while side >= _NARROWEST_VIEW_PX:
        window = Box.around(x, y, side, side)
        boxes.append(_BOXES * side / _VIEW_PX + (window.x, window.y, 0, 0))
        cues.append(_cues_in(frame, window))
        side /= 2
    return np.vstack(boxes), np.vstack(cues)


def consensus(boxes: Array, scores: Array) -> Box:
    best = np.argsort(-scores)[:_LIKELIEST]
    boxes, odds = boxes[best], np.exp(scores[best] - scores.max())
    overlaps = _overlaps(boxes, boxes)
    votes = odds * overlaps[(overlaps @ odds).argmax()] ** 2
    return Box(*(votes @ boxes / votes.sum()).tolist())


def extent_at(frame: Frame, x: float, y: float) -> Box:
    """`frame` is on the host, and the point is in its pixels."""
    boxes, cues = candidates(frame, x, y)
    return consensus(boxes, cues @ list(WEIGHTS.values())).clipped(frame.width, frame.height)
