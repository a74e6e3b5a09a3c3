"""Carries MAVLink over UDP or a serial line. Once open, a port outlasts any outage."""

import ipaddress
import logging
import re
import select
import socket
import time
from contextlib import suppress
from typing import Protocol

from edge_tracker.control.mavlink.dialect import Message, new_parser, parse, serial
from edge_tracker.errors import InputError
from edge_tracker.video.source import without_passwords

MOST_PEERS = 8

_USUAL_BAUD = 57600
_READ_BYTES = 65535
_WRITE_LIMIT_S = 0.05

_log = logging.getLogger(__name__)


class Port(Protocol):
    def write(self, data: bytes) -> None:
        """What cannot be sent is dropped, as a radio would drop it."""

    def receive(self, timeout_s: float) -> list[Message]: ...

    def own_host(self) -> str:
        """What the other end should call this machine."""

    def close(self) -> None: ...


class UdpPort:
    """Talks with one host or, if it `listens`, with the last few that spoke MAVLink to it."""

    def __init__(self, host: str, port: int, listens: bool) -> None:
        address = socket.gethostbyname(host), port
        self._only_host = None if listens else address[0]
        self._peers = [] if listens else [address]
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        try:
            if listens:
                self._socket.bind(address)
            elif ipaddress.ip_address(address[0]).is_loopback:
                self._socket.bind((address[0], 0))
        except OSError:
            self._socket.close()
            raise

    def write(self, data: bytes) -> None:
        for peer in self._peers:
            with suppress(OSError):
                self._socket.sendto(data, peer)

    def receive(self, timeout_s: float) -> list[Message]:
        select.select([self._socket], [], [], timeout_s)
        try:
            data, sender = self._socket.recvfrom(_READ_BYTES)
        except OSError:
            return []
        if self._only_host not in (None, sender[0]):
            return []
        # A parser for each datagram, so that a truncated one cannot swallow the next.
        messages = parse(new_parser(), data)
        if messages and not self._only_host:
            self._peers = [sender, *(peer for peer in self._peers if peer != sender)][:MOST_PEERS]
        return messages

    def own_host(self) -> str:
        with suppress(OSError, IndexError), socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.connect(self._peers[0])  # picks a route, and sends nothing
            host = ipaddress.ip_address(probe.getsockname()[0])
            if not host.is_loopback:  # where the peer is a router, with the ground station beyond
                return str(host)
        return socket.gethostname()

    def close(self) -> None:
        self._socket.close()


class SerialPort:
    def __init__(self, device: str, baud: int) -> None:
        self._line = serial.Serial(
            device, baud, timeout=0, write_timeout=_WRITE_LIMIT_S, exclusive=True
        )
        self._parser = new_parser()

    def write(self, data: bytes) -> None:
        with suppress(OSError):
            self._line.write(data)

    def receive(self, timeout_s: float) -> list[Message]:
        try:
            if not self._line.is_open:
                self._line.open()
                self._parser = new_parser()
                _log.info("MAVLink: %s is back", self._line.port)
            select.select([self._line], [], [], timeout_s)
            return parse(self._parser, self._line.read(_READ_BYTES))
        except OSError:
            if self._line.is_open:
                _log.warning("MAVLink: %s is gone, and will be reopened", self._line.port)
                self._line.close()
            time.sleep(timeout_s)
            return []

    def own_host(self) -> str:
        return socket.gethostname()

    def close(self) -> None:
        self._line.close()


def open_port(url: str) -> Port:
    """Takes pymavlink's spellings, and MAVSDK's."""
    udp = re.fullmatch(r"udp(in|out):(?://)?([\w.-]*):([0-9]{1,5})", url)
    line = re.fullmatch(r"(?:serial:(?://)?)?(/.+?)(?:[,:]([1-9][0-9]{2,6}))?", url)
    try:
        if udp and 0 < int(udp[3]) < 65536:
            return UdpPort(udp[2] or "127.0.0.1", int(udp[3]), listens=udp[1] == "in")
        if line:
            return SerialPort(line[1], int(line[2] or _USUAL_BAUD))
    except (OSError, ValueError) as error:
        cure = (
            "check the address, and that no other program has the port"
            if udp
            else "check the device, that it is free, and that this user is in the dialout group"
        )
        raise InputError(f"cannot open {url} for MAVLink ({error}): {cure}") from None
    raise InputError(
        f"{without_passwords(url)!r} is not a MAVLink address: "
        "write udpout:HOST:PORT, udpin:ADDRESS:PORT or /dev/DEVICE,BAUD"
    )
