"""The page's server, from a client that is not a browser."""

import asyncio
import json
import socket
from contextlib import closing
from urllib.parse import urlsplit

import aiohttp
import pytest

from edge_tracker import Frame, InputError
from edge_tracker.control import page as page_module
from edge_tracker.control.history import History
from edge_tracker.control.link import Commands, Moment
from edge_tracker.control.page import MOST_REQUEST_BYTES, MOST_VIEWERS, Page
from tests.helpers import smooth_picture
from tests.running import PATIENCE_S

TOKEN = "a-token-of-my-own"


def open_page(host="127.0.0.1", port=0, token=None, commands=None, history=None):
    return closing(Page(host, port, token, commands or Commands(), history or History()))


def talk(page, conversation):
    async def run():
        async with aiohttp.ClientSession(f"http://127.0.0.1:{urlsplit(page.url).port}") as client:
            return await asyncio.wait_for(conversation(client), PATIENCE_S)

    return asyncio.run(run())


def statuses(page, query="", **headers):
    """For the page and for its socket."""

    async def conversation(client):
        async with client.get(f"/{query}", headers=headers) as response:
            try:
                async with client.ws_connect(f"/socket{query}", headers=headers):
                    return response.status, 101
            except aiohttp.WSServerHandshakeError as error:
                return response.status, error.status

    return talk(page, conversation)


def test_loopback_needs_no_token_but_refuses_other_sites():
    with open_page() as page:
        assert page.url.startswith("http://127.0.0.1:") and page.url.endswith("/")
        assert statuses(page) == statuses(page, Origin=page.url[:-1]) == (200, 101)
        assert statuses(page, Host="localhost:9", Origin="http://localhost:9") == (200, 101)
        assert statuses(page, Host="[::1]:9") == statuses(page, Host="[::1]") == (200, 101)
        for origin in ("http://site.example", "http://127.0.0.1:1", "null"):
            assert statuses(page, Origin=origin) == (403, 403)
        assert statuses(page, Host="site.example", Origin="http://site.example") == (403, 403)


def test_any_other_address_gets_a_token():
    with open_page("0.0.0.0") as page:
        assert statuses(page) == (403, 403)
        assert statuses(page, f"?{urlsplit(page.url).query}") == (200, 101)


def test_a_chosen_token_is_needed_and_not_shown():
    with open_page(token=TOKEN) as page:
        assert TOKEN not in page.url
        assert statuses(page) == statuses(page, "?token=é") == (403, 403)
        assert statuses(page, f"?token={TOKEN}", Host="drone.example") == (200, 101)
        assert statuses(page, f"?token={TOKEN}", Origin="http://site.example") == (403, 403)


def test_a_busy_port_is_an_error_only_if_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(InputError, match="already in use"):
            open_page(port=port)
        monkeypatch.setattr(page_module, "USUAL_PORT", port)
        with open_page(port=None) as page:
            assert statuses(page) == (200, 101)


def test_malformed_requests_are_refused_and_reach_no_further():
    requests = [
        "",
        "[" * 4000,
        "[1]",
        '{"box": [0, 0, 1]}',
        '{"box": [0, 0, NaN, 1]}',
        '{"point": ["0", 0]}',
        '{"point": [2, 0]}',
        '{"point": [0, 0], "frame": "a"}',
        '{"drop": null}',
        '{"drop": true}',
    ]

    async def conversation(client):
        async with client.ws_connect("/socket") as connection:
            for request in requests:
                await connection.send_str(request)
                assert "not understood" in (await connection.receive_json())["error"], request
            await connection.send_str(" " * (MOST_REQUEST_BYTES + 1))
            assert (await connection.receive()).data == aiohttp.WSCloseCode.MESSAGE_TOO_BIG

    commands = Commands()
    with open_page(commands=commands) as page:
        talk(page, conversation)
    assert not list(commands.take())


def test_a_command_during_an_outage_is_refused_and_not_obeyed_later(monkeypatch):
    async def conversation(client):
        async with client.ws_connect("/socket") as connection:
            await connection.send_json({"drop": "all"})
            return await connection.receive_json()

    monkeypatch.setattr(page_module, "_COMMAND_PATIENCE_S", 0.05)
    commands = Commands()
    with open_page(commands=commands) as page:
        assert "no video" in talk(page, conversation)["error"]
    assert not list(commands.take())


def test_viewers_are_limited():
    async def conversation(client):
        viewers = [await client.ws_connect("/socket") for _ in range(MOST_VIEWERS)]
        with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
            viewers.append(await client.ws_connect("/socket"))

    with open_page() as page:
        talk(page, conversation)


async def number_from(viewer):
    return json.loads((await viewer.receive_bytes()).partition(b"\n")[0])["frame"]


def test_old_pictures_are_kept_only_while_a_viewer_holds_one(tracker):
    async def conversation(client):
        oldest = []
        async with client.ws_connect("/socket", autoping=False) as viewer:
            for number, receipt in enumerate(["next"] * 5 + ["hold"] * 5 + ["next"] * 2):
                await viewer.ping()
                await viewer.receive()  # the server has now read the last receipt
                page.publish(Moment(frame, number, number / 2, {}, 0.001, 2, tracker.sample))
                assert await number_from(viewer) == number
                oldest.append(history.first_from(0).number)
                await viewer.send_str(receipt)
        return oldest

    frame, history = Frame(smooth_picture()), History()
    with open_page(history=history) as page:
        assert talk(page, conversation) == [0, 0, 0, 1, 2, 3, 4, 4, 4, 4, 4, 9]


def test_a_stalled_viewer_holds_nobody_up_and_then_gets_the_newest_frame(tracker):
    async def conversation(client):
        stalled, eager = [await client.ws_connect("/socket") for _ in range(2)]
        await eager.send_str("{}")
        await eager.receive_json()  # both are now known to the server
        for number in range(40):
            page.publish(Moment(frame, number, number / 30, {}, 0.001, 30, tracker.sample))
            assert await number_from(eager) == number
            await eager.send_str("next")
        await stalled.send_str("next")
        assert [await number_from(stalled) for _ in range(3)] == [0, 1, 39]

    frame = Frame(smooth_picture())
    with open_page() as page:
        talk(page, conversation)
