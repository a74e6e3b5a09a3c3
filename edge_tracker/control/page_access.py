"""Who may watch and steer the page."""

import ipaddress
import secrets
from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.typedefs import Middleware

# The page loads nothing from elsewhere, and no other site may frame it or embed its parts.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check(request: web.Request, token: str | None) -> None:
    # Browsers let any site open a WebSocket, but say which site it was.
    origin = request.headers.get("Origin")
    if origin is not None and origin.partition("://")[2] != request.host:
        raise web.HTTPForbidden(text="Other sites may not use this page.")
    if token is None:
        # Another site could point its own name at this machine, and so become the same origin.
        host = request.host if request.host.endswith("]") else request.host.rsplit(":", 1)[0]
        if not is_loopback(host.strip("[]")):
            raise web.HTTPForbidden(text="Open this page as localhost, or give it --page-token.")
    elif not request.path.startswith("/static/"):
        given = request.query.get("token", "")
        if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            raise web.HTTPForbidden(text="Add this page's token to its address: /?token=...")


def guard(token: str | None) -> Middleware:
    @web.middleware
    async def guarded(
        request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        _check(request, token)
        response = await handler(request)
        if not response.prepared:
            response.headers.update(_HEADERS)
        return response

    return guarded
