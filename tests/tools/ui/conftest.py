"""One headless Chromium and one real daemon serve all of the page's tests. Further boards are bare RPC servers."""

import shutil
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from depthid.service.mqtt.config import BrokerConfig
from depthid.service.rpc.keys import read_key, write_new_key
from depthid_tools.remote.pairings import Board, paired
from depthid_tools.remote.push import push_all
from depthid_tools.ui.api import Api
from depthid_tools.ui.server import Server
from tests.broker import TIMEOUT_S, Daemon, Mosquitto, until
from tests.tools.remote.household import family, house  # noqa: F401

FAKE_SENSOR = Path(__file__).parents[2] / "service" / "fake_sensor.py"
# The short clips do not show every direction for long enough.
QUICK_GUIDE = "import depthid.identity.enrolment.guide as g; g.TURN_S, g.FRAMES_EACH = 2, 1"


class Hall:
    """The real daemon, with review on, a broker of its own, and a sensor that shows what a test asks for."""

    def __init__(self, folder, cleanup, demo):
        self.folder, self._demo, self.gallery = folder, demo, folder / "board" / "people.gallery"
        self.broker = cleanup.enter_context(Mosquitto(folder))
        self.heard = cleanup.enter_context(self.broker.listen("depthid/+/state"))
        write_new_key(folder / "key")
        (folder / "settings.toml").write_text("review = true\nhold_s = 0.5")
        self.show("empty")
        words = "--gallery", self.gallery, "--key", folder / "key", "--config", folder / "settings.toml"
        program = "-c", f"{QUICK_GUIDE}; import runpy; runpy.run_path({str(FAKE_SENSOR)!r})"
        env = {"FAKE_SENSOR_SCENE": str(folder / "scene"), "FAKE_TIMINGS": "{}"}
        self.daemon = cleanup.enter_context(Daemon(self.broker, *words, program=program, env=env))
        self.heard.wait("depthid/hall/state")

    def show(self, scene):
        """One of the demo's people, its stranger, or a scene of the fake sensor."""
        clips = [clip for clip in (self._demo / "people" / scene, self._demo / scene) if clip.is_dir()]
        (self.folder / "next").write_text(str(clips[0] if clips else scene))
        (self.folder / "next").replace(self.folder / "scene")

    def board(self, gallery):
        return Board("hall", BrokerConfig.at(self.broker.url), read_key(self.folder / "key"), str(gallery))

    def reset(self, scene, gallery):
        self.show(scene)
        until(lambda: push_all([self.board(gallery)], force=True)[0].stored)
        return self.board(gallery)


@pytest.fixture(scope="package")
def running_hall(tmp_path_factory, demo):
    with ExitStack() as cleanup:
        yield Hall(tmp_path_factory.mktemp("hall"), cleanup, demo)


@pytest.fixture
def hall(running_hall):
    yield running_hall
    running_hall.show("empty")


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium")
    assert program, "this test needs Chromium: apt install chromium"
    expect.set_options(timeout=1000 * TIMEOUT_S)
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=program)) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A laptop's screen. A script's error, or a request to another site, fails the test."""
    faults, fetched = [], []
    with closing(browser.new_page(viewport={"width": 1366, "height": 650})) as page:
        page.set_default_timeout(1000 * TIMEOUT_S)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: fetched.append(request.url))
        yield page
    assert faults == []
    assert all(url.startswith(("http://127.0.0.1:", "data:", "file:")) for url in fetched)


@pytest.fixture
def serve(house):  # noqa: F811
    """Serves the page for the given boards, or else for those that are paired."""

    def serve(*boards):
        api = house.cleanup.enter_context(closing(Api(lambda: boards or paired(), done_s=0)))
        server = house.cleanup.enter_context(Server(api, 0))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        house.cleanup.callback(server.shutdown)
        return server

    return serve
