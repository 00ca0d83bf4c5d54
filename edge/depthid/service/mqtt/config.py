"""Where the broker is and how to log in to it."""

import os
import re
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

import msgspec

from depthid.errors import DepthidError

PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
WEBSOCKET_PATH = "/mqtt"  # what most brokers expect; mosquitto takes any
# For brokers that stop short of MQTT 5, as the demo's does. Messages then have no expiry, and denials are silent.
OLD_PROTOCOL = "protocol=3.1.1"
PASSWORD_VARIABLE = "DEPTHID_PASSWORD"


class BrokerConfig(msgspec.Struct, frozen=True):
    """A broker's address and login. With `tls`, it is verified against `ca_file` or else the system's authorities."""

    host: str
    port: int
    tls: bool = False
    username: str | None = None
    password: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    cert_key_file: str | None = None
    mqtt5: bool = True
    websocket_path: str | None = None

    def __repr__(self) -> str:
        """The address alone, so that no log or message can hold the password."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        scheme = ("ws" if self.websocket_path else "mqtt") + ("s" if self.tls else "")
        return f"{scheme}://{host}:{self.port}{self.websocket_path or ''}{'' if self.mqtt5 else f'?{OLD_PROTOCOL}'}"

    @classmethod
    def at(
        cls,
        url: str,
        *,
        username: str | None = None,
        password_file: str | Path | None = None,
        ca_file: str | Path | None = None,
        cert_file: str | Path | None = None,
        cert_key_file: str | Path | None = None,
    ) -> Self:
        """The password comes from the file, else the URL, else the environment."""
        url = url.strip()
        unreadable = DepthidError(
            "The broker's address should read mqtt://HOST[:PORT] or mqtts://HOST[:PORT], "
            "or for WebSockets ws://HOST[:PORT][/PATH] or wss://HOST[:PORT][/PATH]. "
            "A password with / ? or # in it belongs in a password file."
        )
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            host, port = parts.hostname or "", parts.port
            host.encode("idna")
        except ValueError:
            raise unreadable from None
        websocket = parts.scheme in ("ws", "wss")
        stray_path = not re.fullmatch(r"[A-Za-z0-9/._~%-]*" if websocket else "/*", parts.path)
        stray = stray_path or parts.query not in ("", OLD_PROTOCOL) or parts.fragment
        if parts.scheme not in PORTS or not host or stray:
            raise unreadable
        tls = parts.scheme in ("mqtts", "wss")
        if not tls and (ca_file or cert_file):
            raise DepthidError(
                f"A certificate is set, but {parts.scheme}:// is unencrypted. "
                f"Write {parts.scheme}s://{host} as the broker."
            )
        if cert_key_file and not cert_file:
            raise DepthidError("A client certificate's key is set without the certificate. Set cert_file too.")
        if password_file:
            password = _read_password(Path(password_file))
        else:
            password = unquote(parts.password or "") or os.environ.get(PASSWORD_VARIABLE, "")
        ca, cert, key = (str(Path(file).absolute()) if file else None for file in (ca_file, cert_file, cert_key_file))
        username = username or unquote(parts.username or "")
        port, path = port or PORTS[parts.scheme], (parts.path or WEBSOCKET_PATH) if websocket else None
        return cls(host, port, tls, username or None, password or None, ca, cert, key, not parts.query, path)


def _read_password(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\n")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise DepthidError(f"Cannot read the password file {path}: {cause}.") from error
