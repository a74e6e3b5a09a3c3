"""The page, MAVLink and video out: their options, and the links that those ask for."""

import argparse
import logging
import re
from contextlib import ExitStack, closing

from edge_tracker.cli import options as opt
from edge_tracker.control.history import History
from edge_tracker.control.link import Commands, Link, Moment

_LOOPBACK = "127.0.0.1"
_SHORTEST_TOKEN = 12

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


class Links(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.commands, self.history = Commands(), History()
        self._links: list[Link] = []
        self._page_url: str | None = None

    def open(self, options: argparse.Namespace) -> None:
        """Each library is loaded only if it is asked for."""
        if options.page or options.page_token or not options.box:
            from edge_tracker.control.page import Page

            host, port = options.page or (_LOOPBACK, None)
            page = Page(host, port, options.page_token, self.commands, self.history)
            self._page_url = page.url + ("?token=..." if options.page_token else "")
            self._keep(page)

    def _keep(self, link: Link) -> None:
        self._links.append(self.enter_context(closing(link)))

    def announce(self) -> None:
        if self._page_url:
            _log.info("page: %s", self._page_url)

    def publish(self, moment: Moment) -> None:
        for link in self._links:
            link.publish(moment)
