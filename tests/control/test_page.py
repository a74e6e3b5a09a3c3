"""The page in Chromium, on the real command."""

import re
import shutil
import signal
from contextlib import ExitStack, closing

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from edge_tracker import Box, Frame, Result, State
from edge_tracker.control.history import History
from edge_tracker.control.link import Commands, Moment
from edge_tracker.control.page import Page
from tests.helpers import iou
from tests.running import PATIENCE_S, running, wait_for

expect.set_options(timeout=PATIENCE_S * 1000)

SIZE = (720, 576)  # not the window's shape
LAP = 90  # frames of the scene, played there and back


@pytest.fixture(scope="module")
def browser():
    assert shutil.which("chromium"), "install Debian's chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def in_scene(number):
    return LAP - abs(number % (2 * LAP) - LAP)


@pytest.fixture(scope="module")
def footage(scene, tmp_path_factory):
    """Several minutes of frames, as links to a few."""
    folder = tmp_path_factory.mktemp("footage")
    for number in range(6000):
        if number <= LAP:
            cv2.imwrite(str(folder / f"{number}.jpg"), cv2.resize(scene[number][0], SIZE))
        else:
            (folder / f"{number}.jpg").symlink_to(f"{in_scene(number)}.jpg")
    return folder


class Operator:
    def __init__(self, page, run, scene):
        self.page, self.run, self._scene = page, run, scene
        self.canvas, self.cards = page.locator("#picture"), page.locator("#targets li")

    def car(self, number, x, y, width, height):
        left, top, w, h = self._scene[in_scene(number)][1]
        return Box(
            x + left * width / 960, y + top * height / 540, w * width / 960, h * height / 540
        )

    def on_screen(self, across, down):
        x, y, width, height = self.canvas.bounding_box().values()
        return x + across * width, y + down * height

    def press_on_car(self, press, place):
        """A script is too slow to aim at a moving car, so pictures are held back meanwhile."""
        self.page.evaluate("window.gate.isShut = true")
        self.page.wait_for_function("() => window.gate.isHolding")
        number = int(self.canvas.get_attribute("data-frame"))
        car = self.car(number, *self.canvas.bounding_box().values())
        press(*place(car))
        self.page.evaluate("window.gate.open()")
        return number, car

    def expect_car(self, id, least_iou):
        self.run.next_line(lambda line: line["id"] == id)
        line = next(line for line in self.run.lines if line["id"] == id)
        assert iou(line["box"], self.car(line["frame"], 0, 0, *SIZE)) > least_iou


# Holds back decoded pictures on request, as a slow link would.
GATE = """
const decode = createImageBitmap;
window.gate = { isShut: false, isHolding: false };
window.createImageBitmap = async (blob) => {
  if (gate.isShut) {
    await new Promise((resolve) => {
      gate.isHolding = true;
      gate.open = () => resolve(Object.assign(gate, { isShut: false, isHolding: false }));
    });
  }
  return decode(blob);
};
"""


@pytest.fixture
def open_page(browser, footage, scene):
    def open_page(*arguments, query="", **device):
        run = stack.enter_context(running("--input", footage, "--live", "--page", 0, *arguments))
        context = stack.enter_context(browser.new_context(**device))
        page = context.new_page()
        page.add_init_script(GATE)
        page.on("pageerror", faults.append)
        origin = run.page_url.partition("?")[0]
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request))
        page.goto(origin + query)
        expect(page.locator("#feed")).to_have_text("Live")
        return Operator(page, run, scene)

    faults = []
    with ExitStack() as stack:
        yield open_page
    assert not faults


def test_a_slow_drag_picks_on_the_frame_that_was_shown_and_targets_come_and_go(open_page):
    operator = open_page(viewport={"width": 1100, "height": 560})
    page, mouse, run = operator.page, operator.page.mouse, operator.run
    expect(page.locator("#empty")).to_be_visible()
    expect(page.locator("#size")).to_have_text("720 \N{MULTIPLICATION SIGN} 576")
    assert not run.lines

    def press(x, y):
        mouse.move(x, y)
        mouse.down()

    number, car = operator.press_on_car(press, lambda car: (car.x + car.w, car.y + car.h))
    mouse.move(car.x, car.y, steps=3)
    page.wait_for_timeout(1800)  # longer than pictures are kept without a press
    assert int(operator.canvas.get_attribute("data-frame")) == number
    mouse.up()
    operator.expect_car(1, 0.5)
    assert run.lines[0]["frame"] > number + 30
    expect(operator.cards).to_have_text([re.compile(r"1\s+tracking.*px.*\d+%", re.S)])
    expect(page.locator("#latency")).to_have_text(re.compile(r"\d\.\d ms"))

    page.keyboard.down("Shift")
    mouse.click(*operator.on_screen(0.7, 0.2))
    page.keyboard.up("Shift")
    expect(operator.cards.locator(".id")).to_have_text(["1", "2"])
    page.get_by_label("Drop target 1").click()
    expect(operator.cards.locator(".id")).to_have_text(["2"])

    press(*operator.on_screen(0.2, 0.2))
    page.keyboard.press("Escape")
    mouse.up()
    press(*operator.on_screen(0.2, 0.2))
    mouse.move(*operator.on_screen(0.4, 0.2))
    mouse.up()
    expect(page.locator("#notice")).to_contain_text("under a pixel")
    expect(operator.cards.locator(".id")).to_have_text(["2"])
    page.get_by_text("Drop all").click()
    expect(operator.cards).to_have_count(0)

    run.process.send_signal(signal.SIGSTOP)
    expect(page.locator("#feed")).to_have_text("No video")
    run.process.send_signal(signal.SIGCONT)
    expect(page.locator("#feed")).to_have_text("Live")
    run.process.terminate()
    expect(page.locator("#feed")).to_have_text("Offline")
    assert run.wait() == 143 and "Traceback" not in "".join(run.messages)


def test_a_tap_and_a_finger_drag_pick_on_a_phone_with_a_token(open_page):
    token = "a-token-of-my-own"
    phone = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}
    operator = open_page("--page-token", token, query=f"?token={token}", **phone)
    page = operator.page
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    operator.press_on_car(page.touchscreen.tap, lambda car: car.centre)
    operator.expect_car(1, 0.4)

    page.get_by_text("Adds", exact=True).tap()
    finger = page.context.new_cdp_session(page)
    for kind, places in (("Start", [(0.5, 0.1)]), ("Move", [(0.7, 0.3)]), ("End", [])):
        points = [dict(zip("xy", operator.on_screen(*place), strict=True)) for place in places]
        finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(operator.cards).to_have_count(2)
    line = operator.run.next_line(lambda line: line["id"] == 2)
    assert line["box"][2:] == pytest.approx([0.2 * side for side in SIZE], rel=0.3)
    assert token not in "".join(operator.run.messages)


def test_states_confidence_and_parts_are_shown(browser, tracker):
    parts = (Box(20, 20, 20, 40), Box(40, 20, 20, 40))
    results = {
        1: Result(State.TRACKING, Box(20, 20, 40, 40), 0.874, parts=parts),
        2: Result(State.COASTING, Box(90, 20, 30, 20), 0.3),
        5: Result(State.LOST, None, 0.0),
    }
    moment = Moment(
        Frame(np.zeros((120, 160), np.uint8)), 0, 0, results, 0.0012, 30, tracker.sample
    )
    with closing(Page("127.0.0.1", 0, None, Commands(), History())) as server:
        page = browser.new_page()
        page.goto(server.url)
        wait_for(lambda: server.publish(moment) or page.inner_text("#latency") == "1.2 ms")
        assert [card.split() for card in page.locator("#targets li").all_text_contents()] == [
            text.replace(" x ", " \N{MULTIPLICATION SIGN} ").split()
            for text in (
                "1 tracking Drop 40 x 40 px · 2 parts 87%",
                "2 coasting Drop 30 x 20 px 30%",
                "5 lost Drop Searching the picture 0%",
            )
        ]
        shot = np.frombuffer(page.locator("#picture").screenshot(), np.uint8)
        page.close()
    shown = cv2.resize(
        cv2.imdecode(shot, cv2.IMREAD_COLOR), (160, 120), interpolation=cv2.INTER_AREA
    )
    lit = np.flatnonzero(shown[50].max(1) > 10)
    assert set(np.round(lit, -1)) == {20, 40, 60}, "the box's sides, and the line between its parts"


def test_another_site_can_neither_open_the_socket_nor_frame_the_page(open_page):
    operator = open_page()
    url = operator.run.page_url
    other = operator.page.context.new_page()
    # To a browser, this server under another name is another site. This page of it has no policy.
    other.goto(url.replace("127.0.0.1", "localhost") + "missing")
    opens = """url => new Promise((resolve) => Object.assign(new WebSocket(url), {
        onopen: () => resolve(true), onerror: () => resolve(false) }))"""
    socket_url = url.replace("http", "ws") + "socket"
    assert operator.page.evaluate(opens, socket_url) and not other.evaluate(opens, socket_url)
    with other.expect_console_message(lambda message: "frame-ancestors" in message.text):
        other.set_content(f'<iframe src="{url}"></iframe>')
