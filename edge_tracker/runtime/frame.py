"""A picture, left in the memory and the pixel format that it arrived in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_tracker.errors import InputError
from edge_tracker.runtime.device_plane import DevicePlane

# A numpy array, or a GPU array that has `__cuda_array_interface__`.
Pixels = Any

PADDING = 128  # what crops show beyond the frame's edge
LARGEST_SIDE_PX = 16384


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
_GREY = Layout((PlaneLayout(1),), ((0, 0), (0, 0), (0, 0)))

LAYOUTS = {
    "BGR": Layout((PlaneLayout(3),), ((0, 0), (0, 1), (0, 2))),
    "RGB": Layout((PlaneLayout(3),), ((0, 2), (0, 1), (0, 0))),
    "BGRA": Layout((PlaneLayout(4),), ((0, 0), (0, 1), (0, 2))),
    "RGBA": Layout((PlaneLayout(4),), ((0, 2), (0, 1), (0, 0))),
    "GRAY8": _GREY,
    "GRAY16": _GREY,
    "NV12": Layout((PlaneLayout(1), PlaneLayout(2, 2, 2)), ((0, 0), (1, 0), (1, 1)), True),
    "I420": Layout((PlaneLayout(1), _HALF_SIZE, _HALF_SIZE), _PLANAR, True),
    "Y42B": Layout((PlaneLayout(1), _HALF_WIDTH, _HALF_WIDTH), _PLANAR, True),
    "YUY2": Layout(_PACKED_422, ((0, 0), (1, 1), (1, 3)), True),
    "UYVY": Layout(_PACKED_422, ((0, 1), (1, 0), (1, 2)), True),
}
_DEEP_ON_THE_HOST = ("BGR", "RGB", "BGRA", "RGBA")  # these may be uint16 as well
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
    "bt709-full": _yuv_to_bgr(0.2126, 0.0722, full_range=True),
    "jpeg": _yuv_to_bgr(0.299, 0.114, full_range=True),
}
_UNCHANGED_COLOURS = np.eye(3, 4, dtype=np.float32)


class Frame:
    """Names the format of an array, or of one array a plane. Nothing is copied.

    A plain BGR, BGRA or grey array of uint8 or uint16 needs no `Frame`. NV12 and I420 may be one
    array with the chroma rows under the luma rows, and YUY2 and UYVY are (height, width, 2), as in
    OpenCV.
    `colorimetry` is "bt601", "bt709" or, in full range, "jpeg" or "bt709-full". Only YUV has one.

    Attributes:
        memory: "system", "CUDA" or "NVMM".
        is_deep: whether its values are uint16.
        levels: the values that show as black and as white. A tracker sets those of deep frames.
        is_lasting: whether its source leaves its memory alone, so that it is kept with no copy.
    """

    is_lasting = False

    def __init__(
        self,
        pixels: Pixels | Sequence[Pixels],
        format: str | None = None,
        colorimetry: str = "bt601",
    ) -> None:
        arrays = pixels if isinstance(pixels, (tuple, list)) and format else (pixels,)
        planes = tuple(map(_as_plane, arrays))
        on_gpu = {isinstance(plane, DevicePlane) for plane in planes}
        if len(on_gpu) != 1:
            raise InputError("a frame needs all of its planes, either on the CPU or on the GPU")
        self.on_gpu = on_gpu.pop()
        self.memory = "CUDA" if self.on_gpu else "system"
        self.format = format or _usual_format(planes[0])
        if self.format not in LAYOUTS:
            raise InputError(f"unknown pixel format {format!r}: use one of {', '.join(LAYOUTS)}")
        if colorimetry not in _COLOUR_MATRICES:
            raise InputError(
                f"unknown colorimetry {colorimetry!r}: use one of {', '.join(_COLOUR_MATRICES)}"
            )
        may_be_deep = self.format in _DEEP_ON_THE_HOST and not self.on_gpu
        self.is_deep = self.format == "GRAY16" or (may_be_deep and planes[0].dtype == np.uint16)
        dtype = np.dtype(np.uint16 if self.is_deep else np.uint8)
        for plane in planes:
            if plane.dtype != dtype:
                raise InputError(
                    f"the {self.format} frame holds {plane.dtype} values: "
                    "give uint8, or uint16 as GRAY16 or as BGR or RGB in system memory"
                )
        self.levels = 0.0, 256.0**dtype.itemsize - 1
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
        if max(self.width, self.height) > LARGEST_SIDE_PX:
            raise InputError(
                f"the frame is {self.width}x{self.height}: "
                f"scale it to at most {LARGEST_SIDE_PX} pixels a side"
            )

    def _fits(self, plane: Pixels, layout: PlaneLayout) -> bool:
        expected = (*layout.size(self.width, self.height), layout.values)
        return (plane.shape[0], plane.shape[1], _values(plane)) == expected

    @property
    def gain_and_offset(self) -> tuple[float, float]:
        """What takes `levels` to 0 and 255."""
        black, white = self.levels
        gain = 255 / (white - black)
        return gain, -gain * black

    @property
    def padding(self) -> float:
        """The value that shows as PADDING."""
        gain, offset = self.gain_and_offset
        return (PADDING - offset) / gain

    def to_8_bits(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        """Values sampled from this frame, as they show."""
        gain, offset = self.gain_and_offset
        return np.asarray(cv2.addWeighted(values, gain, values, 0, offset, dtype=cv2.CV_8U))

    def to_bgr(self, channels: Sequence[NDArray[Any]]) -> NDArray[np.uint8]:
        """A picture from equal samples of the three channels that the layout lists."""
        merged = self.to_8_bits(cv2.merge(channels)) if self.is_deep else cv2.merge(channels)
        return np.asarray(
            cv2.transform(merged, self.colour_matrix) if self.layout.is_yuv else merged
        )

    def with_planes(self, planes: tuple[Pixels, ...]) -> "Frame":
        """A frame like this one. The planes are not checked: they must be like its own."""
        frame = object.__new__(Frame)
        frame.__dict__.update(self.__dict__, planes=planes)
        return frame

    def copied(self) -> "Frame":
        """A host frame, in memory of its own."""
        return self.with_planes(tuple(plane.copy() for plane in self.planes))

    def turned(self, transpose: bool, flip_rows: bool, flip_columns: bool) -> "Frame":
        """A view that is transposed, and then flipped: any rotation or mirror image."""
        frame = self.with_planes(self.planes)
        if transpose:
            frame.width, frame.height = self.height, self.width
            frame.planes = tuple(p.transpose(1, 0, *range(2, len(p.shape))) for p in self.planes)
            layouts = tuple(p._replace(across=p.down, down=p.across) for p in self.layout.planes)
            frame.layout = self.layout._replace(planes=layouts)
        flips = tuple(slice(None, None, -1 if flip else 1) for flip in (flip_rows, flip_columns))
        frame.planes = tuple(plane[flips] for plane in frame.planes)
        return frame


class PlainFrames:
    """Makes frames of a stream's arrays, checking only those that are unlike the one before."""

    def __init__(self) -> None:
        self._last: tuple[object, Frame] | None = None

    def of(self, pixels: Pixels) -> Frame:
        if not isinstance(pixels, np.ndarray):
            return Frame(pixels)
        form = pixels.shape, pixels.dtype
        if not self._last or self._last[0] != form:
            self._last = form, Frame(pixels).with_planes(())
        return self._last[1].with_planes((pixels,))


def _values(plane: Pixels) -> int:
    return int(plane.shape[2]) if len(plane.shape) == 3 else 1


def _usual_format(plane: Pixels) -> str:
    format = _FORMAT_BY_VALUES.get(_values(plane), "BGR")
    return "GRAY16" if format == "GRAY8" and plane.dtype == np.uint16 else format


def _as_plane(array: Pixels) -> Pixels:
    """A numpy array or a DevicePlane."""
    if not isinstance(array, (np.ndarray, DevicePlane)):
        try:
            array = DevicePlane.of(array)
        except AttributeError:
            raise InputError(
                f"a frame is a numpy or CUDA array, not {type(array).__name__}: "
                "check that it was read"
            ) from None
    if len(array.shape) not in (2, 3) or 0 in array.shape:
        raise InputError(
            f"shape {array.shape} is not a picture: "
            "give (height, width) or (height, width, channels)"
        )
    return array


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
