"""A picture, left in the memory and the pixel format that it arrived in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_tracker.errors import InputError

# A numpy array, or a GPU array that has `__cuda_array_interface__`.
Pixels = Any

PADDING = 128  # what crops show beyond the frame's edge


class PlaneLayout(NamedTuple):
    values: int  # interleaved at each position
    across: int = 1  # frame pixels between positions
    down: int = 1

    def size(self, width: int, height: int) -> tuple[int, int]:
        """The plane's rows and columns in a frame of this size."""
        return -(-height // self.down), -(-width // self.across)


class Layout(NamedTuple):
    planes: tuple[PlaneLayout, ...]
    channels: tuple[tuple[int, int], ...]  # the plane and value that hold B, G, R or Y, U, V
    is_yuv: bool = False


# Packed 4:2:2 is read as two planes over the same bytes: single pixels, and pairs of them.
_PACKED_422 = (PlaneLayout(2), PlaneLayout(4, 2, 1))
_HALF_SIZE = PlaneLayout(1, 2, 2)
_HALF_WIDTH = PlaneLayout(1, 2, 1)
_PLANAR = ((0, 0), (1, 0), (2, 0))

LAYOUTS = {
    "BGR": Layout((PlaneLayout(3),), ((0, 0), (0, 1), (0, 2))),
    "RGB": Layout((PlaneLayout(3),), ((0, 2), (0, 1), (0, 0))),
    "BGRA": Layout((PlaneLayout(4),), ((0, 0), (0, 1), (0, 2))),
    "RGBA": Layout((PlaneLayout(4),), ((0, 2), (0, 1), (0, 0))),
    "GRAY8": Layout((PlaneLayout(1),), ((0, 0), (0, 0), (0, 0))),
    "NV12": Layout((PlaneLayout(1), PlaneLayout(2, 2, 2)), ((0, 0), (1, 0), (1, 1)), True),
    "I420": Layout((PlaneLayout(1), _HALF_SIZE, _HALF_SIZE), _PLANAR, True),
    "Y42B": Layout((PlaneLayout(1), _HALF_WIDTH, _HALF_WIDTH), _PLANAR, True),
    "YUY2": Layout(_PACKED_422, ((0, 0), (1, 1), (1, 3)), True),
    "UYVY": Layout(_PACKED_422, ((0, 1), (1, 0), (1, 2)), True),
}
_FORMAT_BY_VALUES = {1: "GRAY8", 3: "BGR", 4: "BGRA"}


def _yuv_to_bgr(red_share: float, blue_share: float, full_range: bool) -> NDArray[np.float32]:
    blue, red = 2 * (1 - blue_share), 2 * (1 - red_share)
    green_share = 1 - red_share - blue_share
    green = [1, -blue * blue_share / green_share, -red * red_share / green_share]
    mix = np.array([[1, blue, 0], green, [1, 0, red]])
    if not full_range:
        mix *= (255 / 219, 255 / 224, 255 / 224)
    black = (0 if full_range else 16, 128, 128)
    return np.column_stack([mix, -mix @ black]).astype(np.float32)


_COLOUR_MATRICES = {
    "bt601": _yuv_to_bgr(0.299, 0.114, full_range=False),
    "bt709": _yuv_to_bgr(0.2126, 0.0722, full_range=False),
    "jpeg": _yuv_to_bgr(0.299, 0.114, full_range=True),
}
_UNCHANGED_COLOURS = np.eye(3, 4, dtype=np.float32)


class Frame:
    """Names the format of an array, or of one array a plane. Nothing is copied.

    A plain BGR, BGRA or grey array needs no `Frame`. NV12 and I420 may be one array with the
    chroma rows under the luma rows, and YUY2 and UYVY are (height, width, 2), as in OpenCV.
    `colorimetry` is "bt601", "bt709" or "jpeg" (full range), and only matters for YUV.
    """

    __slots__ = ("colour_matrix", "format", "height", "layout", "on_gpu", "planes", "width")

    def __init__(
        self,
        pixels: Pixels | Sequence[Pixels],
        format: str | None = None,
        colorimetry: str = "bt601",
    ) -> None:
        planes = tuple(pixels) if isinstance(pixels, (tuple, list)) and format else (pixels,)
        on_gpu = {_is_on_gpu(plane) for plane in planes}
        if len(on_gpu) != 1:
            raise InputError("a frame needs all of its planes, either on the CPU or on the GPU")
        self.on_gpu = on_gpu.pop()
        self.format = format or _FORMAT_BY_VALUES.get(_values(planes[0]), "BGR")
        if self.format not in LAYOUTS:
            raise InputError(f"unknown pixel format {format!r}: use one of {', '.join(LAYOUTS)}")
        if colorimetry not in _COLOUR_MATRICES:
            raise InputError(
                f"unknown colorimetry {colorimetry!r}: use one of {', '.join(_COLOUR_MATRICES)}"
            )
        self.layout = LAYOUTS[self.format]
        self.colour_matrix = (
            _COLOUR_MATRICES[colorimetry] if self.layout.is_yuv else _UNCHANGED_COLOURS
        )
        self.planes = (
            _split(planes[0], self.format) if self.layout.is_yuv and len(planes) == 1 else planes
        )
        self.height: int = self.planes[0].shape[0]
        self.width: int = self.planes[0].shape[1]
        if len(self.planes) != len(self.layout.planes) or not all(
            map(self._fits, self.planes, self.layout.planes)
        ):
            shapes = ", ".join(str(tuple(plane.shape)) for plane in planes)
            raise InputError(
                f"shape {shapes} is not a {self.format} frame: "
                "check the format, and that rows come first"
            )

    def _fits(self, plane: Pixels, layout: PlaneLayout) -> bool:
        expected = (*layout.size(self.width, self.height), layout.values)
        return (plane.shape[0], plane.shape[1], _values(plane)) == expected


def _values(plane: Pixels) -> int:
    return int(plane.shape[2]) if len(plane.shape) == 3 else 1


def _is_on_gpu(plane: Pixels) -> bool:
    """Also refuses what is not a picture of bytes."""
    if isinstance(plane, np.ndarray):
        on_gpu, dtype = False, plane.dtype
    elif hasattr(plane, "__cuda_array_interface__"):
        on_gpu, dtype = True, np.dtype(plane.__cuda_array_interface__["typestr"])
    else:
        raise InputError(
            f"a frame is a numpy or CUDA array, not {type(plane).__name__}: check that it was read"
        )
    if dtype != np.uint8:
        raise InputError(f"the frame holds {dtype} values: scale them to uint8, 0 to 255")
    if len(plane.shape) not in (2, 3) or 0 in plane.shape:
        raise InputError(
            f"shape {tuple(plane.shape)} is not a picture: "
            "give (height, width) or (height, width, channels)"
        )
    return on_gpu


def _split(array: Pixels, format: str) -> tuple[Pixels, ...]:
    """Views of the planes in a single array, or the array alone if its shape cannot hold them."""
    rows, width = array.shape[:2]
    if width % 2:
        return (array,)
    if LAYOUTS[format].planes is _PACKED_422:
        return (array, array.reshape(rows, width // 2, 4)) if _values(array) == 2 else (array,)
    if format not in ("NV12", "I420") or rows % 3 or _values(array) != 1:
        return (array,)
    height = rows * 2 // 3
    if format == "NV12":
        return array[:height], array[height:].reshape(height // 2, width // 2, 2)
    chroma = array[height:].reshape(2, height // 2, width // 2)
    return array[:height], chroma[0], chroma[1]
