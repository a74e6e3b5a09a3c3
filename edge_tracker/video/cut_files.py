"""Tells whether a video file has lost its end, from the lengths that its container states.

A recording that was killed states none, and plays as far as it goes. So does any stream format.
"""

import struct
from pathlib import Path
from typing import BinaryIO

_MATROSKA = b"\x1a\x45\xdf\xa3"
_MP4_STARTS = (b"ftyp", b"moov", b"wide", b"free", b"mdat")
_UNKNOWN_RIFF_LENGTH = 0xFFFFFFFF


def _is_cut_mp4(file: BinaryIO, size: int) -> bool:
    """Fragments play without the last one."""
    place = 0
    while place + 16 <= size:
        file.seek(place)
        length, kind, long_length = struct.unpack(">I4sQ", file.read(16))
        length = long_length if length == 1 else length
        if kind == b"moof" or length < 8:
            return False
        place += length
        if place > size:
            return bool(kind == b"mdat")
    return False


def _is_cut_avi(file: BinaryIO, size: int) -> bool:
    """One of over a gigabyte is several RIFF chunks."""
    place = 0
    while place + 8 <= size:
        file.seek(place)
        kind, length = struct.unpack("<4sI", file.read(8))
        if kind != b"RIFF" or length == _UNKNOWN_RIFF_LENGTH:
            return False
        place += 8 + length
    return place > size


def _is_cut_matroska(file: BinaryIO, size: int) -> bool:
    """A header and a segment, each a 4-byte id and a length whose first set bit gives its width."""
    place = 0
    for _ in ("header", "segment"):
        file.seek(place + 4)
        stated = file.read(8).ljust(8, b"\xff")
        width = min(8, 9 - stated[0].bit_length())
        unknown = (1 << 7 * width) - 1
        if (length := int.from_bytes(stated[:width], "big") & unknown) == unknown:
            return False
        if (place := place + 4 + width + length) > size:
            return True
    return False


def is_cut(path: Path) -> bool:
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(8)
        if start.startswith(_MATROSKA):
            return _is_cut_matroska(file, size)
        if start.startswith(b"RIFF"):
            return _is_cut_avi(file, size)
        return start[4:] in _MP4_STARTS and _is_cut_mp4(file, size)
