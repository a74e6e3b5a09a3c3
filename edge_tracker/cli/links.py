"""The page, MAVLink and video out: their options, and the links that those ask for."""

import argparse
import logging
import re
from contextlib import ExitStack, closing
from typing import Any

from edge_tracker.cli import options as opt
from edge_tracker.control.history import History
from edge_tracker.control.link import Commands, Link, Moment

_LOOPBACK = "127.0.0.1"
_SHORTEST_TOKEN = 12
# An option, and those without which it would be ignored.
_NEEDS = {
    "stream_bitrate": ["stream"],
    "mavlink_system": ["mavlink"],
    "mavlink_component": ["mavlink"],
    "gimbal": ["mavlink", "fov"],
    "fov": ["mavlink"],
}

_log = logging.getLogger(__name__)


def _page_address(text: str) -> tuple[str, int | None]:
    if text.isdecimal():
        text = f":{text}"
    match = re.fullmatch(r"(?a)(?:\[([\w:.%]+)\]|([\w.-]*))(?::(\d{1,5}))?", text.strip())
    if not match or int(match[3] or 0) > 65535:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not an address: write it like 8600, 0.0.0.0 or 192.168.1.5:8600"
        )
    return match[1] or match[2] or _LOOPBACK, int(match[3]) if match[3] else None


def _token(text: str) -> str:
    if not re.fullmatch(rf"(?a)[\w.~-]{{{_SHORTEST_TOKEN},200}}", text):
        raise argparse.ArgumentTypeError(f"give {_SHORTEST_TOKEN} or more letters, digits, - or _")
    return text


def add_link_options(parser: opt.Parser) -> None:
    page = parser.add_argument_group("the operator's page")
    page.add_argument(
        "--page",
        type=_page_address,
        nargs="?",
        const=(_LOOPBACK, None),
        metavar="[ADDRESS:]PORT",
        help="serve it, as is done anyway without --box (default: 127.0.0.1:8600)",
    )
    page.add_argument(
        "--page-token",
        type=_token,
        metavar="TEXT",
        help="what viewers must know (default: none on loopback, a random one elsewhere)",
    )
    stream = parser.add_argument_group("video out")
    stream.add_argument(
        "--stream",
        nargs="?",
        const="rtsp://127.0.0.1:8554/video",
        metavar="URL",
        help="send H.264 to rtp://HOST:PORT, or serve it at rtsp://ADDRESS:PORT/PATH "
        "(default: %(const)s)",
    )
    stream.add_argument(
        "--stream-bitrate", type=opt.whole(100, 100_000), metavar="KBPS", help="default: 2500"
    )
    mavlink = parser.add_argument_group("MAVLink")
    mavlink.add_argument(
        "--mavlink",
        metavar="URL",
        help="be a camera on udpout:HOST:PORT, udpin:ADDRESS:PORT or /dev/ttyTHS1[,BAUD]",
    )
    mavlink.add_argument(
        "--mavlink-system", type=opt.whole(1, 255), metavar="N", help="default: the autopilot's"
    )
    mavlink.add_argument(
        "--mavlink-component", type=opt.whole(100, 105), metavar="N", help="default: 100"
    )
    mavlink.add_argument("--gimbal", action="store_true", help="keep the target centred")
    mavlink.add_argument(
        "--fov", type=opt.angle, metavar="DEGREES", help="the camera's horizontal field of view"
    )


def check_link_options(parser: opt.Parser, options: argparse.Namespace) -> None:
    for name, needed in _NEEDS.items():
        if getattr(options, name) and (missing := [n for n in needed if not getattr(options, n)]):
            parser.error(f"--{name.replace('_', '-')} needs --{' and --'.join(missing)}")


def _given(**arguments: object) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


class Links(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.commands, self.history = Commands(), History()
        self._links: list[Link] = []
        self.page_url: str | None = None

    def open(self, options: argparse.Namespace) -> None:
        """Each library is loaded only if it is asked for."""
        if options.page or options.page_token or not options.box:
            from edge_tracker.control.page import Page

            host, port = options.page or (_LOOPBACK, None)
            page = Page(host, port, options.page_token, self.commands, self.history)
            self.page_url = page.url + ("?token=..." if options.page_token else "")
            self.add(page)
        stream = None
        if options.stream:
            from edge_tracker.control.stream import VideoStream

            bitrate = _given(kilobits_per_second=options.stream_bitrate)
            self.add(stream := VideoStream(options.stream, **bitrate))
        if options.mavlink:
            from edge_tracker.control.mavlink import MavlinkCamera

            camera = MavlinkCamera(
                options.mavlink,
                self.commands,
                system_id=options.mavlink_system,
                field_of_view_deg=options.fov,
                gimbal=options.gimbal,
                stream=stream,
                **_given(component_id=options.mavlink_component),
            )
            self.add(camera)

    def add(self, link: Link) -> None:
        self._links.append(self.enter_context(closing(link)))

    def announce(self) -> None:
        if self.page_url:
            _log.info("page: %s", self.page_url)

    def publish(self, moment: Moment) -> None:
        for link in self._links:
            link.publish(moment)
