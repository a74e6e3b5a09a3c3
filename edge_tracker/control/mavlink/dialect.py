"""Loads pymavlink. Importing this module fails with the cure where it is missing."""

from typing import Any

from edge_tracker.errors import BackendError

try:
    import serial
    from pymavlink.dialects.v20 import common as mav
except ImportError as error:
    raise BackendError(
        f"MAVLink needs pymavlink and pyserial ({error})",
        "run `make setup`, or `pip install '.[mavlink]'`",
    ) from None

# pymavlink publishes no types.
Message = Any


def new_parser() -> Any:
    """It reports damaged bytes as BAD_DATA, and goes on."""
    parser = mav.MAVLink(None)
    parser.robust_parsing = True
    return parser


def parse(parser: Any, data: bytes) -> list[Message]:
    """Only messages that are known, and whose checksums hold."""
    return [message for message in parser.parse_buffer(data) or () if message.get_msgId() >= 0]


__all__ = ["Message", "mav", "new_parser", "parse", "serial"]
