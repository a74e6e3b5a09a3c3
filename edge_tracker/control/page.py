"""The operator's page: a web server on its own thread, with one WebSocket for each viewer."""

import asyncio
import errno
import logging
import math
import secrets
import socket
import threading
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import cv2
from aiohttp import WSMsgType, web

from edge_tracker.control.history import LARGEST_PICTURE, History, Still
from edge_tracker.control.link import MOST_WAITING_COMMANDS, Commands, Moment
from edge_tracker.control.page_access import guard, is_loopback
from edge_tracker.control.page_messages import frame_message, read_command
from edge_tracker.control.preview import Preview
from edge_tracker.errors import InputError
from edge_tracker.video.pictures import Picture

USUAL_PORT = 8600
MOST_VIEWERS = 16
MOST_REQUEST_BYTES = 4096

_STATIC = Path(__file__).with_name("static")
_JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 80)
_FRAMES_IN_FLIGHT = 2  # to a viewer, who answers each with "next" or "hold"
_PING_S = 10.0
_COMMAND_PATIENCE_S = 5.0

# aiohttp would print a traceback for every malformed request, with its token.
_quiet_log = logging.Logger(__name__, logging.CRITICAL)


def _listen(host: str, port: int | None) -> socket.socket:
    """With no port given, any free one stands in for a busy usual one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(host, 0)
        raise InputError(
            f"cannot serve the page ({error.strerror}): "
            "give --page an address of this machine and a free port"
        ) from None


class _Viewer:
    """Gets the newest frame whenever it is ready for one, so nothing queues up for it.

    Attributes:
        shown_s: the time of the oldest picture that it may yet pick on.
    """

    def __init__(self, connection: web.WebSocketResponse) -> None:
        self._connection = connection
        self.shown_s = math.inf
        self._in_flight_s = deque[float]()
        self._offered: tuple[float, bytes] | None = None
        self._changed = asyncio.Event()

    def offer(self, time_s: float, message: bytes) -> None:
        self._offered = time_s, message
        self._changed.set()

    def allow_another(self, has_shown_it: bool) -> None:
        if self._in_flight_s:
            answered_s = self._in_flight_s.popleft()
            self.shown_s = answered_s if has_shown_it else self.shown_s
        self._changed.set()

    async def send_frames(self) -> None:
        with suppress(ConnectionError):
            while await self._changed.wait():
                self._changed.clear()
                if self._offered and len(self._in_flight_s) < _FRAMES_IN_FLIGHT:
                    (time_s, message), self._offered = self._offered, None
                    self._in_flight_s.append(time_s)
                    self.shown_s = min(self.shown_s, time_s)
                    await self._connection.send_bytes(message)


class Page:
    """A link. Away from loopback it needs a token, and makes one up if none is given.

    Attributes:
        url: where to open it. It holds the token only if that was made up.
    """

    def __init__(
        self, host: str, port: int | None, token: str | None, commands: Commands, history: History
    ) -> None:
        self._commands, self._history = commands, history
        self._viewers: set[_Viewer] = set()
        self._answering: set[asyncio.Task[None]] = set()  # they outlast a viewer who leaves
        listener = _listen(host, port)
        address, port = listener.getsockname()[:2]
        name = socket.gethostname() if address in ("0.0.0.0", "::") else address
        self.url = f"http://{f'[{name}]' if ':' in name else name}:{port}/"
        if token is None and not is_loopback(address):
            token = secrets.token_urlsafe(16)
            self.url += "?" + urlencode({"token": token})
        self._preview = Preview(self._show, LARGEST_PICTURE)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="page", daemon=True)
        self._thread.start()
        self._run(self._start(listener, token))

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self, listener: socket.socket, token: str | None) -> None:
        application = web.Application(middlewares=[guard(token)])
        application.router.add_get("/", self._index)
        application.router.add_get("/socket", self._serve_viewer)
        application.router.add_static("/static", _STATIC)
        self._runner = web.AppRunner(
            application, access_log=None, logger=_quiet_log, shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()

    def publish(self, moment: Moment) -> None:
        if self._viewers:
            self._preview.publish(moment)

    def _show(self, picture: Picture, moment: Moment) -> None:
        jpeg = cv2.imencode(".jpg", picture, _JPEG_OPTIONS)[1].tobytes()
        self._history.add(Still(moment.number, moment.time_s, jpeg))
        self._loop.call_soon_threadsafe(self._offer, moment.time_s, frame_message(moment, jpeg))

    def _offer(self, time_s: float, message: bytes) -> None:
        for viewer in self._viewers:
            viewer.offer(time_s, message)
        if not self._answering:  # a pick follows the pictures since its own
            self._history.forget_before(min((v.shown_s for v in self._viewers), default=time_s))

    async def _index(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "index.html")

    async def _serve_viewer(self, request: web.Request) -> web.WebSocketResponse:
        if len(self._viewers) >= MOST_VIEWERS:
            raise web.HTTPServiceUnavailable(text=f"{MOST_VIEWERS} are watching: close one.")
        connection = web.WebSocketResponse(
            heartbeat=_PING_S, compress=False, max_msg_size=MOST_REQUEST_BYTES
        )
        await connection.prepare(request)
        viewer = _Viewer(connection)
        self._viewers.add(viewer)
        sending = asyncio.create_task(viewer.send_frames())
        try:
            async for message in connection:
                if message.type is not WSMsgType.TEXT:
                    break
                if message.data in ("next", "hold"):
                    viewer.allow_another(has_shown_it=message.data == "next")
                elif len(self._answering) < MOST_WAITING_COMMANDS:
                    task = asyncio.create_task(self._answer(connection, message.data))
                    self._answering.add(task)
                    task.add_done_callback(self._answering.discard)
                else:
                    await connection.send_json({"error": "too many requests: wait for answers"})
        finally:
            self._viewers.remove(viewer)
            sending.cancel()
        return connection

    async def _answer(self, connection: web.WebSocketResponse, text: str) -> None:
        answer: dict[str, object]
        try:
            reply = self._commands.send(read_command(text))
            outcome = asyncio.wrap_future(reply)
            await asyncio.wait([outcome], timeout=_COMMAND_PATIENCE_S)
            if reply.cancel():
                raise InputError("there is no video: try again once it is back")
            answer = {"id": await outcome}
        except InputError as error:
            answer = {"error": str(error)}
        with suppress(ConnectionError):
            await connection.send_json(answer)

    async def _stop(self) -> None:
        await self._runner.cleanup()
        for task in self._answering:
            task.cancel()
        await asyncio.gather(*self._answering, return_exceptions=True)

    def close(self) -> None:
        self._preview.close()
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
