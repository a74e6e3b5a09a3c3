"""The two ends of a MAVLink test: a bare ground station, and a camera with a scripted tracker."""

import itertools
import math
import socket
import time
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

from pymavlink.dialects.v20 import common as mav

from edge_tracker import Box, Result, State
from edge_tracker.control.link import Commands, DropAll
from edge_tracker.control.mavlink import MavlinkCamera
from tests.control.moments import moment, repeating
from tests.running import PATIENCE_S

SEEN = Result(State.TRACKING, Box(360, 144, 72, 144), 0.9)


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def payload(url, **options):
    """Every pick yields SEEN. A test may set `results`, `has_frames` and `refusal`."""
    loop = SimpleNamespace(results={}, has_frames=True, refusal=None, obeyed=[])
    commands, ids = Commands(), itertools.count(100)

    def step():
        if not loop.has_frames:
            return
        for command, reply in commands.take():
            if loop.refusal:
                reply.set_exception(loop.refusal)
                continue
            loop.obeyed.append(command)
            loop.results = {} if command == DropAll() else {next(ids): SEEN}
            reply.set_result(next(iter(loop.results), None))
        for link in filter(None, (options.get("stream"), camera)):
            link.publish(moment(loop.results))

    with closing(MavlinkCamera(url, commands, **options)) as camera, repeating(step):
        yield loop


class Station:
    def __init__(self, peer=None, port=0):
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", port))
        self._socket.settimeout(0.02)
        self.url = f"udpout:127.0.0.1:{self._socket.getsockname()[1]}"
        self._peer, self.heard = peer, []

    def close(self):
        self._socket.close()

    def write(self, data):
        if not self._peer:
            self.next("HEARTBEAT")
        self._socket.sendto(data, self._peer)

    def send(self, message, sender=(255, 190)):
        self.write(message.pack(mav.MAVLink(None, *sender)))

    def command(self, number, *parameters, to=(1, 100)):
        unused = [math.nan] * (7 - len(parameters))
        self.send(mav.MAVLink_command_long_message(*to, number, 0, *parameters, *unused))

    def ask(self, number, *parameters):
        self.command(number, *parameters)
        return self.next("COMMAND_ACK", command=number).result

    def _listen(self, duration_s, kind):
        deadline_s = time.monotonic() + duration_s
        while time.monotonic() < deadline_s:
            with suppress(TimeoutError):
                data, self._peer = self._socket.recvfrom(4096)
                self.heard.append(message := mav.MAVLink(None).parse_char(data))
                if message.get_type() == kind:
                    yield message

    def during(self, duration_s, kind):
        return list(self._listen(duration_s, kind))

    def next(self, kind, **fields):
        for message in self._listen(PATIENCE_S, kind):
            if all(getattr(message, name) == value for name, value in fields.items()):
                return message
        raise AssertionError(f"no {kind} with {fields}")
