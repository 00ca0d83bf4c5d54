"""Pairs a board from the page's form."""

import hashlib
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from depthid.atomic_file import AtomicFile, locked
from depthid.errors import DepthidError
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import Connection
from depthid.service.mqtt.topics import check_device
from depthid.service.rpc.keys import Pairing
from depthid_tools.remote.pairings import (
    Board,
    config_folder,
    default_galleries,
    edit_paired,
    paired,
    with_known_login,
)


class PairingForm(Struct, frozen=True):
    """What the user entered. A browser gives a file's text and never its path."""

    string: str = ""
    username: str = ""
    password: str = ""
    broker: str = ""
    device: str = ""
    ca_file: str = ""
    cert_file: str = ""
    cert_key_file: str = ""


def pair(form: PairingForm, shown_gallery: str | None) -> Board:
    """Nothing is kept unless the broker accepts the login. The board itself may be offline."""
    pairing, known = Pairing.parse(form.string), {board.device: board for board in paired()}
    device, url = form.device.strip() or pairing.device, form.broker.strip() or pairing.broker
    if not device or not url:
        raise DepthidError("This string lacks the board's name or its broker's address. Enter them under More.")
    galleries = default_galleries(check_device(device), known)
    texts = {"ca_file": form.ca_file, "cert_file": form.cert_file, "cert_key_file": form.cert_key_file}
    files = {field: _pem_path(text) for field, text in texts.items() if text}
    new = {path: texts[field] for field, path in files.items() if not path.exists()}
    try:
        for path, text in new.items():
            with locked(path), AtomicFile(path) as copy:
                copy.file.write(text.encode())
                copy.commit()
        broker = BrokerConfig.at(url, username=form.username.strip(), **files)
        broker = with_known_login(replace(broker, password=form.password or broker.password), known)
        Connection(broker).close()
        board = Board(device, broker, pairing.key, shown_gallery if shown_gallery in galleries else min(galleries))
        edit_paired(lambda boards: boards.update({device: board}))
    except BaseException:
        for path in new:
            path.unlink(missing_ok=True)
        raise
    return board


def _pem_path(text: str) -> Path:
    if "-----BEGIN" not in text:
        raise DepthidError("A certificate or key must be a PEM file, whose text has a line that starts -----BEGIN.")
    return config_folder() / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.pem"
