"""Where the annotated video goes."""

import ipaddress
import socket
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from edge_tracker.errors import InputError
from edge_tracker.video.source import without_passwords

_USUAL_PORTS = {"rtp": 5600, "rtsp": 8554}
_USUAL_PATH = "/video"
_LONGEST_PATH = 80  # MAVLink has 160 bytes for the whole URL


@dataclass(frozen=True)
class StreamAddress:
    """The receiver of an RTP stream, or where an RTSP server listens."""

    is_rtsp: bool
    host: ipaddress.IPv4Address
    port: int
    path: str = ""
    login: tuple[str, str] | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, url: str) -> "StreamAddress":
        """A URL that names no host means this machine alone."""
        refusal = InputError(
            f"cannot stream to {without_passwords(url)!r}: "
            "write rtp://HOST:PORT, or rtsp://[USER:PASSWORD@]ADDRESS:PORT/PATH"
        )
        try:
            parts = urlsplit(url)
            port = _USUAL_PORTS[parts.scheme] if parts.port is None else parts.port
        except (ValueError, KeyError):
            raise refusal from None
        path = parts.path.rstrip("/")
        login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        is_rtp = parts.scheme == "rtp" and port and not (path or login or parts.password)
        is_rtsp = parts.scheme == "rtsp" and len(path.encode()) <= _LONGEST_PATH
        has_half_a_login = bool(parts.username) != bool(parts.password)
        if not (is_rtp or is_rtsp) or has_half_a_login or parts.query or parts.fragment:
            raise refusal
        try:
            host = ipaddress.IPv4Address(socket.gethostbyname(parts.hostname or "127.0.0.1"))
        except (OSError, UnicodeError):
            raise InputError(
                f"cannot stream to {without_passwords(url)}: "
                "give an IPv4 address, or a name that has one"
            ) from None
        return cls(is_rtsp, host, port, path or (_USUAL_PATH if is_rtsp else ""), login)

    def url(self, own_host: str | None = None) -> str:
        """Without the login. `own_host` stands in for 0.0.0.0, which no viewer can connect to."""
        host = own_host if own_host and self.host.is_unspecified else self.host
        return f"{'rtsp' if self.is_rtsp else 'rtp'}://{host}:{self.port}{self.path}"
