"""A device's key: its file on the board, and the pairing string that carries it to a laptop."""

import base64
import re
import secrets
import zlib
from pathlib import Path
from typing import Annotated

import msgspec

from depthid.atomic_file import AtomicFile, locked
from depthid.errors import DepthidError

KEY_BYTES = 32
KEY_LABEL = "depthid-key-1:"
PAIRING_LABEL = "depthid1:"
MAX_TEXT_BYTES = 4096

Key = Annotated[bytes, msgspec.Meta(min_length=KEY_BYTES, max_length=KEY_BYTES)]


class Pairing(msgspec.Struct, frozen=True, array_like=True):
    """What a laptop needs to reach a board. It omits the board's login, as a laptop has its own with fewer rights."""

    key: Key
    device: str = ""
    broker: str = ""

    def text(self) -> str:
        """Letters and digits, which no shell or chat program changes."""
        data = msgspec.msgpack.encode(self)
        return PAIRING_LABEL + base64.b32encode(data + _checksum(data)).decode().rstrip("=").lower()

    @classmethod
    def parse(cls, text: str) -> "Pairing":
        """Takes the whole printed line too, and the breaks that a terminal puts into it."""
        found = re.search(f"{PAIRING_LABEL}([a-z0-9]*)", "".join(text[:MAX_TEXT_BYTES].lower().split()))
        if not found:
            raise DepthidError(f'A pairing string starts with "{PAIRING_LABEL}". "depthid keygen" prints it.')
        try:
            data = base64.b32decode(found[1] + "=" * (-len(found[1]) % 8), casefold=True)
            if _checksum(data[:-4]) == data[-4:]:
                return msgspec.msgpack.decode(data[:-4], type=cls)
        except (ValueError, RecursionError):
            pass
        raise DepthidError("The pairing string is cut short or mistyped. Copy all of it again.")


def write_new_key(path: Path) -> bytes:
    key = secrets.token_bytes(KEY_BYTES)
    with locked(path), AtomicFile(path) as new:
        new.file.write(f"{KEY_LABEL}{key.hex()}\n".encode())
        new.commit()
    return key


def read_key(path: Path) -> bytes:
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_TEXT_BYTES)
    except OSError as error:
        raise DepthidError(f"Cannot read the key in {path}: {error.strerror}.") from error
    if not (found := re.fullmatch(f"{KEY_LABEL}([0-9a-f]{{{2 * KEY_BYTES}}})", text.strip().lower())):
        raise DepthidError(f'{path} is not a whole depthid key in UTF-8. Copy it again, or run "depthid keygen".')
    return bytes.fromhex(found[1])


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
