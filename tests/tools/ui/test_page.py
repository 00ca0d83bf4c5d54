"""`depthid ui` in headless Chromium, with a real daemon and mosquitto behind it."""

import http.client
import os
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from depthid.identity.gallery.store import read_gallery
from tests.broker import TIMEOUT_S, until
from tests.identity.gallery.galleries import names, saved
from tests.service.expect import health

MARKUP = "<img src=x> {{Zoë}}"


@pytest.fixture
def address(house, family):
    saved(house.gallery, family.without(family.named("ada")))
    command = [sys.executable, "-m", "depthid", "ui", "--no-browser", *house.flags()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.kill()


@pytest.fixture
def page():
    program = shutil.which("chromium")
    assert program, "this test needs Chromium: apt install chromium"
    expect.set_options(timeout=1000 * TIMEOUT_S)
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=program)) as browser:
        yield browser.new_page()


def press(page, button, *keys):
    page.get_by_role("button", name=button, exact=True).focus()
    for key in ("Enter", *keys):
        page.keyboard.press(key)


def test_aim_push_enrol_rename_and_remove_by_keyboard(house, address, page):
    house.daemon()
    faults, fetched = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(address)

    expect(page.locator("#sync")).to_have_text("Not yet on hall")
    expect(page.locator(".face")).to_contain_text("unknown")
    watched = health(house.heard, preview=True)
    press(page, "Push")
    expect(page.locator("#message")).to_contain_text("added ben, added cy")

    page.get_by_label("Name of the person to enrol").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_contain_text(f"hall: added {MARKUP}")
    expect(page.locator(".face.named")).to_contain_text(MARKUP)
    expect(page.locator("#events")).to_contain_text(f"{MARKUP} came")
    page.get_by_label("Show").press("Space")

    page.set_viewport_size({"width": 340, "height": 2000})
    expect(page.locator(".portrait img")).to_have_count(3)
    assert page.evaluate("document.documentElement.scrollWidth") == 340

    press(page, "Rename ben", "b", "o", "Enter")
    expect(page.locator("#people .name")).to_have_text([MARKUP, "bo", "cy"])
    press(page, "Remove bo", "Enter")  # the dialog's first choice is the harmless one
    press(page, "Remove cy", "Shift+Tab", "Enter")
    expect(page.locator("#people .name")).to_have_text([MARKUP, "bo"])
    expect(page.locator(".tag")).to_have_text("lags")
    press(page, "Push")
    expect(page.locator("#sync")).to_have_text("Nothing to push")
    assert names(read_gallery(house.board_gallery(), None)) == [MARKUP, "bo"]

    health(house.heard, preview=False, after=watched)
    assert faults == []
    assert all(url.startswith((address.partition("#")[0], "data:")) for url in fetched)


def test_the_browser_is_opened_without_the_secret_in_its_command_line(house, family, page):
    saved(house.gallery, family)
    browser, arguments = house.folder / "browser", house.folder / "arguments"
    browser.write_text(f'#!/bin/sh\necho "$@" > {arguments}\n')
    browser.chmod(0o700)
    command = [sys.executable, "-m", "depthid", "ui", *house.flags()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"BROWSER": browser}) as server:
        try:
            secret = urlsplit(server.stdout.readline().strip()).fragment
            until(lambda: arguments.exists() and arguments.read_text())
            opened = arguments.read_text().strip()
            file = Path(urlsplit(opened).path)
            assert secret not in opened
            assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, file)] == [0o700, 0o600]
            page.goto(opened)
            expect(page.locator("#people .name")).to_have_text(["ada", "ben", "cy"])
        finally:
            server.send_signal(signal.SIGINT)
    assert not file.exists()


def test_only_its_own_page_is_answered(house, address):
    url = urlsplit(address)

    def status(headers, body="{}", method="POST", path="/api/state"):
        with closing(http.client.HTTPConnection(url.hostname, url.port)) as connection:
            connection.request(method, path, body, {"X-Secret": url.fragment} | headers)
            return connection.getresponse().status

    assert (url.hostname, status({})) == ("127.0.0.1", 200)
    foreign = [{"X-Secret": ""}, {"Origin": "http://localhost:1"}, {"Host": "other"}, {"Sec-Fetch-Site": "cross-site"}]
    assert [status(headers) for headers in foreign] == [403] * 4
    assert status({"Host": "other"}, None, "GET", "/") == 403
    assert status({}, None, "GET", "/../cli.py") == status({}, None, "GET", "/api/state") == 404
    assert status({}, "[") == status({"Content-Length": "999999999"}) == 400
