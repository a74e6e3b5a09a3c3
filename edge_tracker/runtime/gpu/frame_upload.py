"""Tells the crop kernel where a frame's pixels are, first uploading those of a host frame."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_tracker.geometry import Box
from edge_tracker.runtime.cpu_crop import plane_part
from edge_tracker.runtime.frame import PADDING, Frame, Pixels
from edge_tracker.runtime.gpu.device import Device, GrowingBuffer

# The structures of crop.cu.
_CHANNEL = np.dtype(
    [("pixels", "u8"), ("row_stride", "i8"), ("column_stride", "i8")]
    + [(name, "i4") for name in ("left", "top", "columns", "rows", "across", "down")]
)
_FRAME = np.dtype([("channels", _CHANNEL, 3), ("to_bgr", "f4", (3, 4))])

_Parts = list[tuple[Pixels, int, int]]  # of each plane: a view, and its first column and row


class _Region(NamedTuple):
    """The part of a plane that the GPU can read."""

    address: int
    strides: tuple[int, ...]  # bytes between rows, columns and any interleaved values
    left: int
    top: int
    columns: int
    rows: int


def _parts(frame: Frame, reach: Box) -> _Parts:
    planes = zip(frame.planes, frame.layout.planes, strict=True)
    return [plane_part(plane, layout, reach) for plane, layout in planes]


def _size_bytes(parts: _Parts) -> int:
    return sum(view.nbytes for view, _, _ in parts)


def _enclosing(boxes: Sequence[Box]) -> Box:
    left, top = min(box.x for box in boxes), min(box.y for box in boxes)
    right, bottom = max(box.x + box.w for box in boxes), max(box.y + box.h for box in boxes)
    return Box(left, top, right - left, bottom - top)


def _to_bgr(frame: Frame) -> NDArray[Any]:
    if frame.format != "GRAY16":
        return frame.colour_matrix
    # The kernel reads bytes, so the channels are the low byte, the high byte, and one that is zero
    # inside the frame. Outside, all three are PADDING, and the third's weight restores mid-grey.
    gain, offset = frame.gain_and_offset
    return np.array([gain, 256 * gain, gain * (frame.padding / PADDING - 257), offset])


class FrameUpload:
    """`address` holds one of the kernel's Frame structures for each region."""

    def __init__(self, device: Device, most_regions: int = 1) -> None:
        self._device = device
        self.address = device.allocate(most_regions * _FRAME.itemsize)
        self._descriptions = device.allocate_pinned(most_regions * _FRAME.itemsize).view(_FRAME)
        self._zero_address = device.allocate(1)
        self._staging = GrowingBuffer(device)

    def enqueue_description(self, count: int = 1) -> None:
        self._device.upload(self.address, self._descriptions[:count])

    def show(self, frame: Frame, reaches: Sequence[Box]) -> None:
        """Describe these regions to the next launch. Earlier work must have finished."""
        regions = [self._in_place(frame)] if frame.on_gpu else self._staged(frame, reaches)
        descriptions = self._descriptions[: len(reaches)]
        # A single entry serves every reach.
        descriptions["channels"] = [self._channels(frame, planes) for planes in regions]
        descriptions["to_bgr"] = _to_bgr(frame)

    def _channels(self, frame: Frame, planes: list[_Region]) -> list[tuple[int, ...]]:
        if frame.format == "GRAY16":
            address, strides, *part = planes[0]
            zeros = self._zero_address, 0, 0
            sources = (address, *strides[:2]), (address + 1, *strides[:2]), zeros
            return [(*source, *part, 1, 1) for source in sources]
        channels = []
        for index, value in frame.layout.channels:
            (address, strides, *part), layout = planes[index], frame.layout.planes[index]
            first = address + value * strides[-1]
            channels.append((first, *strides[:2], *part, layout.across, layout.down))
        return channels

    def _in_place(self, frame: Frame) -> list[_Region]:
        for stream in {plane.stream for plane in frame.planes} - {None}:
            self._device.run_after(stream)
        return [_Region(p.address, p.strides, 0, 0, p.shape[1], p.shape[0]) for p in frame.planes]

    def _staged(self, frame: Frame, reaches: Sequence[Box]) -> list[list[_Region]]:
        """The GPU cannot read pageable memory, so what is in reach is staged in pinned memory."""
        wanted = [_parts(frame, reach) for reach in reaches]
        if len(wanted) > 1:
            together = _parts(frame, _enclosing(reaches))
            if _size_bytes(together) <= sum(map(_size_bytes, wanted)):
                wanted = [together]
        # No more than the frame ever goes up, so a stream of frames allocates once.
        self._staging.reserve(sum(plane.nbytes for plane in frame.planes))
        offset = 0

        def stage(view: Pixels, left: int, top: int) -> _Region:
            nonlocal offset
            if frame.is_deep and frame.format != "GRAY16":  # the kernel reads colour in 8 bits
                view = frame.to_8_bits(view)
            staged = np.ndarray(view.shape, view.dtype, self._staging.pinned, offset)
            staged[...] = view
            address, offset = self._staging.address + offset, offset + view.nbytes
            return _Region(address, staged.strides, left, top, view.shape[1], view.shape[0])

        regions = [[stage(*part) for part in parts] for parts in wanted]
        self._device.upload(self._staging.address, self._staging.pinned[:offset])
        self._device.copied_bytes += offset
        return regions
