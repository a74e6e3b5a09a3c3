"""Felzenszwalb's 31 HOG features for each bin of 4x4 pixels, and the bin's colour."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

BIN_PX = 4
HOG_CHANNELS = 31
CHANNELS = HOG_CHANNELS + 12

_ORIENTATIONS = 18
_CLIP = 0.2
_TEXTURE_WEIGHT = 0.2357
# Keeps the noise of a blank wall or sky from being normalised into texture.
_LEAST_ENERGY = 4e3
# Waves over Y, Cr and Cb: the product of two bins' waves falls with their difference in colour.
_RADIANS_PER_LEVEL = np.array([[1 / 80, 1 / 30], [1 / 25, 1 / 9], [1 / 25, 1 / 9]], np.float32)
_COLOUR_WEIGHT = 0.25


@lru_cache(maxsize=16)
def _votes(height: int, width: int) -> tuple[NDArray[np.intp], Floats]:
    """The four bins around each pixel, in a grid with a spare border, and its share of each."""
    y, x = ((np.arange(size) + 0.5) / BIN_PX + 0.5 for size in (height, width))
    rows, columns = (np.stack([v.astype(np.intp), v.astype(np.intp) + 1]) for v in (y, x))
    down, across = (np.stack([1 - v % 1, v % 1]).astype(np.float32) for v in (y, x))
    bins = rows[:, None, :, None] * (width // BIN_PX + 2) + columns[None, :, None, :]
    shares = down[:, None, :, None] * across[None, :, None, :]
    return bins.reshape(4, 1, -1), shares.reshape(4, 1, -1)


def _strongest_gradients(picture: NDArray[np.uint8]) -> tuple[Any, Any]:
    """Each pixel's magnitude and angle, in whichever of its channels changes most."""
    best: Any = None
    for channel in cv2.split(picture):
        dx, dy = (cv2.Sobel(channel, cv2.CV_32F, x, 1 - x, ksize=1) for x in (1, 0))
        # Not cv2.magnitude, whose last bit depends on where the array lies in memory.
        gradient = dx * dx + dy * dy, dx, dy
        if best is None:
            best = gradient
        else:
            is_stronger = (gradient[0] > best[0]).view(np.uint8)
            for new, kept in zip(gradient, best, strict=True):
                cv2.copyTo(new, is_stronger, kept)
    return np.sqrt(best[0]), cv2.phase(best[1], best[2])


def _histograms(pictures: NDArray[np.uint8]) -> Floats:
    """Orientations, pictures, rows, columns."""
    count, height, width, _ = pictures.shape
    magnitude, angle = _strongest_gradients(pictures.reshape(-1, width, 3))
    shape = (_ORIENTATIONS + 1, count, height // BIN_PX + 2, width // BIN_PX + 2)
    orientation = (angle * (_ORIENTATIONS / 2 / np.pi) + 0.5).astype(np.intp).reshape(count, -1)
    first_bins = (orientation * count + np.arange(count)[:, None]) * (shape[2] * shape[3])
    bins, shares = _votes(height, width)
    weights = shares * magnitude.reshape(count, -1)
    sums = np.bincount((bins + first_bins).ravel(), weights.ravel(), int(np.prod(shape)))
    histograms = sums.reshape(shape)[:, :, 1:-1, 1:-1].astype(np.float32)
    histograms[0] += histograms[-1]  # a full turn
    return histograms[:-1]


def _hog(pictures: NDArray[np.uint8]) -> list[Floats]:
    signed = _histograms(pictures)
    unsigned = signed[:9] + signed[9:]
    energy = np.square(unsigned).sum(0)
    energy = energy[:, 1:] + energy[:, :-1]
    norms = (energy[:, :, 1:] + energy[:, :, :-1] + _LEAST_ENERGY) ** -0.5
    blocks = np.stack([norms[:, 1:, 1:], norms[:, 1:, :-1], norms[:, :-1, 1:], norms[:, :-1, :-1]])
    inner = np.concatenate([signed[:, :, 1:-1, 1:-1], unsigned[:, :, 1:-1, 1:-1]])
    clipped = inner * blocks[:, None]
    np.minimum(clipped, _CLIP, out=clipped)
    return [0.5 * clipped.sum(0), _TEXTURE_WEIGHT * clipped[:, :_ORIENTATIONS].sum(1)]


def _colours(pictures: NDArray[np.uint8]) -> list[Floats]:
    count, _, width, _ = pictures.shape
    means: Any = pictures.reshape(-1, width, 3)
    for _ in range(2):
        means = cv2.resize(means, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    means = cv2.cvtColor(means, cv2.COLOR_BGR2YCrCb).reshape(count, -1, width // BIN_PX, 3)
    inner = np.ascontiguousarray(means[:, 1:-1, 1:-1].transpose(3, 0, 1, 2), np.float32)
    angles = (_RADIANS_PER_LEVEL[..., None, None, None] * inner[:, None]).reshape(
        -1, *inner.shape[1:]
    )
    return [_COLOUR_WEIGHT * np.cos(angles), _COLOUR_WEIGHT * np.sin(angles)]


def features_of(pictures: NDArray[np.uint8]) -> Floats:
    """From BGR pictures of whole bins to (pictures, rows, columns, CHANNELS).

    The outer ring of bins only serves to normalise the rest, and is left out.
    """
    channels = np.concatenate(_hog(pictures) + _colours(pictures))
    return np.ascontiguousarray(channels.transpose(1, 2, 3, 0))
