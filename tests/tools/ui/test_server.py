"""`depthid ui` as a process: whom it answers, and what the page shows once it has stopped."""

import http.client
import os
import signal
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect

from depthid_tools.remote.pairings import edit_paired
from tests.broker import until
from tests.identity.gallery.galleries import saved


def test_it_opens_with_no_board_and_no_secret_in_a_command_line_and_its_end_shows(house, hall, family, page):
    browser, arguments = house.folder / "browser", house.folder / "arguments"
    browser.write_text(f'#!/bin/sh\necho "$@" > {arguments}\n')
    browser.chmod(0o700)
    command = [sys.executable, "-m", "depthid", "ui"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"BROWSER": browser}) as server:
        try:
            secret = urlsplit(server.stdout.readline().strip()).fragment
            until(lambda: arguments.exists() and arguments.read_text())
            opened = arguments.read_text().strip()
            file = Path(urlsplit(opened).path)
            assert secret not in opened
            assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, file)] == [0o700, 0o600]
            page.goto(opened)
            expect(page.locator("#welcome")).to_be_visible()
            hall.reset("ada", saved(house.gallery, family))
            edit_paired(lambda boards: boards.update(hall=hall.board(house.gallery)))
            expect(page.locator(".label.named")).to_contain_text("ada")

            server.send_signal(signal.SIGSTOP)
            expect(page.locator("#problem")).to_contain_text("not answering")
            expect(page.locator(".dot.healthy, .label, #scene:visible")).to_have_count(0)
            server.send_signal(signal.SIGCONT)
            expect(page.locator(".dot.healthy")).to_be_visible()
            expect(page.locator("#problem")).to_be_hidden()
        finally:
            server.send_signal(signal.SIGCONT)
            server.send_signal(signal.SIGINT)
    expect(page.locator("#problem")).to_contain_text("not answering")
    assert not file.exists()


def test_only_its_own_page_is_answered(serve):
    url = urlsplit(serve().url)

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
