import json
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from depthid.cli.main import main
from tests.broker import Daemon, Mosquitto
from tests.service.expect import state


@pytest.fixture(scope="session")
def household(demo, tmp_path_factory):
    path = tmp_path_factory.mktemp("household") / "home.gallery"
    assert main(["gallery", "export", str(demo / "people"), "--gallery", str(path)]) == 0
    return path


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as mosquitto:
        yield mosquitto


class Hall:
    """A board with ada, ben and cy enrolled, whose sensor the test directs."""

    def __init__(self, folder, demo, household, cleanup):
        self.folder, self._demo, self._cleanup = folder, demo, cleanup
        self.gallery = Path(shutil.copy(household, folder))
        self.settings = folder / "hall.toml"
        self.settings.write_text("hold_s = 0.5\n")
        self.show("nobody")

    def show(self, scene):
        clips = {name: self._demo / "people" / name for name in ("ada", "ben", "cy")}
        clips["stranger"] = self._demo / "stranger"
        (self.folder / "next").write_text(str(clips.get(scene, scene)))
        (self.folder / "next").replace(self.folder / "scene")

    def start(self, broker, *arguments, env=None, device="hall", **timings):
        env = {"FAKE_SENSOR_SCENE": str(self.folder / "scene"), "FAKE_TIMINGS": json.dumps(timings), **(env or {})}
        options = ("--config", self.settings, "--gallery", self.gallery, *arguments)
        daemon = Daemon(broker, *options, device=device, env=env, program=[Path(__file__).with_name("fake_sensor.py")])
        return self._cleanup.enter_context(daemon)

    def start_with_ada(self, broker, hold_s=600, **timings):
        """Returns a listener, the daemon, and the `state` that first names her."""
        self.settings.write_text(f"hold_s = {hold_s}")
        self.show("ada")
        heard, daemon = self.listen(broker), self.start(broker, **timings)
        return heard, daemon, state(heard, "ada")

    def listen(self, broker, **login):
        return self._cleanup.enter_context(broker.listen(**login))


@pytest.fixture
def hall(tmp_path, demo, household):
    with ExitStack() as cleanup:
        yield Hall(tmp_path, demo, household, cleanup)
