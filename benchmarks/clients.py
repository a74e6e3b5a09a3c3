"""The command, and those who talk to it: a viewer of the page, and a ground station."""

import asyncio
import json
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import aiohttp

from edge_tracker import Box

COMMAND = (sys.executable, "-m", "edge_tracker")


def typed(box: Box) -> str:
    return ",".join(map(str, box))


@contextmanager
def ground_station() -> Iterator[tuple[socket.socket, str]]:
    """A socket on loopback, and the value of --mavlink that reaches it."""
    with socket.socket(type=socket.SOCK_DGRAM) as station:
        station.bind(("127.0.0.1", 0))
        yield station, f"udpout:127.0.0.1:{station.getsockname()[1]}"


def watch(url: str, pause_s: float = 0.0) -> list[tuple[float, float]]:
    """Views the page until it closes. Returns when each picture came, and its own time."""

    async def receive() -> list[tuple[float, float]]:
        seen = []
        async with aiohttp.ClientSession() as client, client.ws_connect(f"{url}socket") as viewer:
            async for message in viewer:
                status = json.loads(message.data.partition(b"\n")[0])
                seen.append((time.perf_counter(), status["time"]))
                await asyncio.sleep(pause_s)
                with suppress(ConnectionError):
                    await viewer.send_str("next")
        return seen

    return asyncio.run(receive())


def pick(url: str, shares: Box) -> int:
    """Picks a box as a new viewer of the page. Returns the target's id."""

    async def ask() -> int:
        async with aiohttp.ClientSession() as client, client.ws_connect(f"{url}socket") as viewer:
            await viewer.send_json({"box": shares})
            while (message := await viewer.receive()).type is aiohttp.WSMsgType.BINARY:
                pass
            return int(message.json()["id"])

    return asyncio.run(ask())
