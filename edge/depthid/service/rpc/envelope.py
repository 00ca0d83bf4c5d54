"""The envelope of every request and answer: XChaCha20-Poly1305 under the device's key.

A message is a clear header (protocol, challenge, counter), a random nonce and the ciphertext. The seal covers the
header and the topic, and the topic names the device, the direction and the laptop's random session.
"""

import struct
from dataclasses import dataclass
from enum import IntEnum

PROTOCOL = 1
CHALLENGE_BYTES = 16
NO_CHALLENGE = bytes(CHALLENGE_BYTES)  # in a session's first request, which only asks for the real one
HEADER = struct.Struct(f"<B{CHALLENGE_BYTES}sQ")
MAX_MESSAGE_BYTES = 240 << 10  # the most that is opened, for 0.1.0's sake; `CHUNK_BYTES` limits what is sent


class Notice(IntEnum):
    """A board's unencrypted reply to a request that it cannot decrypt. Anyone can forge one, so it is only a hint.

    Its two bytes, the board's protocol and this number, must stay the same in every release.
    """

    WRONG_KEY = 1
    OTHER_PROTOCOL = 2

    def encode(self) -> bytes:
        return bytes([PROTOCOL, self])


@dataclass(frozen=True, slots=True)
class Envelope:
    """The content of a request or answer, before it is encrypted."""

    challenge: bytes
    counter: int
    body: bytes


def seal(key: bytes, topic: str, envelope: Envelope) -> bytes:
    from nacl.secret import Aead  # a board that is never asked anything never loads it

    header = HEADER.pack(PROTOCOL, envelope.challenge, envelope.counter)
    return header + Aead(key).encrypt(envelope.body, header + topic.encode())


def unseal(key: bytes, topic: str, message: bytes) -> Envelope | None:
    """None unless the holder of `key` sealed exactly this for this topic."""
    from nacl.exceptions import CryptoError
    from nacl.secret import Aead

    if not HEADER.size + Aead.NONCE_SIZE + Aead.MACBYTES <= len(message) <= MAX_MESSAGE_BYTES:
        return None
    protocol, challenge, counter = HEADER.unpack_from(message)
    try:
        body = Aead(key).decrypt(message[HEADER.size :], message[: HEADER.size] + topic.encode())
    except CryptoError:
        return None
    return Envelope(challenge, counter, body) if protocol == PROTOCOL else None
