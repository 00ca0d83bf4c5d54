"""A broker, boards and a laptop, for the tests of the laptop's commands and of the page."""

import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from depthid.cli.main import main
from depthid.identity.enrolment.folder_import import import_people
from depthid.identity.gallery.format import read_manifest
from depthid.identity.gallery.model import Gallery
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import Connection
from depthid.service.rpc.keys import read_key, write_new_key
from depthid.service.rpc.server import RpcServer
from depthid_tools.remote.pairings import Board
from tests.broker import Daemon, Mosquitto

# The daemon, but an enrolment ends sooner: the short clips do not show every direction for long enough.
QUICK_DAEMON = "import depthid.identity.enrolment.guide as g; g.TURN_S, g.FRAMES_EACH = 2, 1; import depthid.__main__"


class BareBoard:
    """The daemon's RPC server on a real connection, with no sensor and no frame loop, which starts at once."""

    rotation = 0

    def __init__(self, house, device, **login):
        self.device, self.models, self.gallery_path = device, house.models, house.board_gallery(device)
        self.reloads, self.state, self.accepts_gallery = 0, "streaming", True
        self._connection = Connection(BrokerConfig.at(house.broker.url, **login), lambda message: self.receive(message))
        self.publish = self._connection.publish
        self.server = RpcServer(self, house.key)
        self.publish(f"depthid/{device}/status", b"online", retain=True).result()

    def subscribe(self, topic_filter, receive):
        self.receive = receive
        self._connection.subscribe(topic_filter)

    def reload_gallery(self):
        self.reloads += 1
        return read_manifest(self.gallery_path).revision if self.accepts_gallery else None

    def sensor_state(self):
        return self.state

    def close(self):
        self.server.close()
        self._connection.close()


class House:
    """A broker and a laptop, to which a test adds boards."""

    def __init__(self, folder, cleanup, capsys, demo, models):
        self.folder, self.cleanup, self._capsys, self._demo = folder, cleanup, capsys, demo
        self.broker = cleanup.enter_context(Mosquitto(folder, config="max_packet_size 128000"))
        self.heard = cleanup.enter_context(self.broker.listen())
        self.key, self.gallery = folder / "key", folder / "laptop.gallery"
        self.models = models
        write_new_key(self.key)

    def board_gallery(self, device="hall"):
        return self.folder / device / "people.gallery"

    def bare_board(self, device="hall", **login):
        board = BareBoard(self, device, **login)
        self.cleanup.callback(board.close)
        return board

    def daemon(self, scene="people/ada", device="hall", *, key=True, settings=None):
        """The real one, once it is online."""
        before = self.heard.messages[-1] if self.heard.messages else None
        words = ["--source", self._demo / scene, "--loop", "--gallery", self.board_gallery(device)]
        words += ["--key", self.key] * key + ["--config", settings] * bool(settings)
        daemon = self.cleanup.enter_context(Daemon(self.broker, *words, device=device, program=("-c", QUICK_DAEMON)))
        self.heard.wait(f"depthid/{device}/status", lambda message: message.payload == b"online", after=before)
        return daemon

    def install_gallery(self, gallery, device="hall"):
        self.board_gallery(device).parent.mkdir(exist_ok=True)
        shutil.copy(gallery, self.board_gallery(device))

    def board(self, device="hall", gallery=None):
        return Board(device, BrokerConfig.at(self.broker.url), read_key(self.key), str(gallery or self.gallery))

    def flags(self, device="hall", gallery=None):
        return "--gallery", gallery or self.gallery, "--broker", self.broker.url, "--device", device, "--key", self.key

    def run(self, *words, status=0):
        """What the command printed."""
        self._capsys.readouterr()
        ended = main(list(map(str, words)))
        output = "".join(self._capsys.readouterr())
        assert ended == status, output
        return output


@pytest.fixture
def house(tmp_path, monkeypatch, capsys, demo, models):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    with ExitStack() as cleanup:
        yield House(tmp_path, cleanup, capsys, demo, models)


@pytest.fixture(scope="session")
def family(models, demo):
    """ada, ben and cy."""
    return Gallery(models.fingerprint).with_people(import_people(models, demo / "people", None, ()))


def files_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())
