"""`depthid doctor --json`: the findings and the machine's kind, without what tells who or where its user is."""

import platform
import re
import socket
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from shlex import quote

import msgspec

from depthid import __version__
from depthid.errors import DepthidError
from depthid.finding import Finding
from depthid.identity.gallery.format import read_manifest
from depthid.sensors.calibration import profile_names
from depthid.sensors.sources import is_live
from depthid.service.settings import Settings

REPORT_VERSION = 1
PACKAGES = ("numpy", "numba", "onnxruntime", "paho-mqtt", "pyrealsense2")
BOARD_MODEL = Path("/proc/device-tree/model")

# What is private by its form alone, and so is found in a daemon's or a driver's messages too.
_PRIVATE_FORMS = {
    "broker": r"(?<=://)(?!HOST)(?:\[[\w:.%]+\]|[\w.-]*\w)",
    "path": r"(?<![\w/>:.~-])(?!/(?:dev|sys|proc|usr)/)(?:~|\.{1,2})?/[^\s/]\S*?(?=[.,:;)\"']?(?:\s|$))",
    "text": r"(?<!\w)'[^']*'(?!\w)",  # messages quote what a user typed in this way
    "address": r"\b\d{1,3}(?:\.\d{1,3}){3}\b",
    "serial": r"\b(?=\w*\d{6})\w{10,}\b",
}


class BugReport:
    """Collects findings, with every private word replaced by its kind, as in `<person>`."""

    def __init__(self) -> None:
        self._boards: list[dict[str, object]] = []

    def add(self, findings: Iterable[Finding], settings: Settings | None, paths: Iterable[object]) -> None:
        """One board's findings. `paths` are those that the user gave, which findings may repeat."""
        words = {socket.gethostname(): "host"} | {str(path): "path" for path in paths if _is_path(path)}
        words |= _private_words(settings) if settings else {}
        redacted = [Finding(f.verdict, f.subject, redact(f.text, words)) for f in findings]
        self._boards.append({"settings": settings and _public_settings(settings), "findings": redacted})

    def json(self) -> str:
        report = {"version": REPORT_VERSION, "depthid": __version__, "machine": _machine(), "boards": self._boards}
        return msgspec.json.format(msgspec.json.encode(report)).decode()


def redact(text: str, words: Mapping[str, str]) -> str:
    """`words` maps each private word to its kind. They are matched whole, in any case, the longest first."""
    text = unicodedata.normalize("NFC", text)
    kinds = {unicodedata.normalize("NFC", word): kind for word, kind in words.items() if word not in ("", "depthid")}
    for word in sorted(kinds, key=len, reverse=True):
        if word.casefold() in text.casefold():
            whole = rf"(?<![^\W_])(?<!<){re.escape(word)}(?![^\W_])"
            text = re.sub(whole, f"<{kinds[word]}>", text, flags=re.IGNORECASE)
    text = re.sub(r"(?<=<path>)/\S*[^\s.,:;)]", "", text)  # a file under a private folder
    for kind, form in _PRIVATE_FORMS.items():
        text = re.sub(form, f"<{kind}>", text)
    return text


def _private_words(settings: Settings) -> dict[str, str]:
    broker = settings.broker
    paths = (settings.gallery, settings.key, settings.source, settings.camera, broker.ca_file, broker.cert_file)
    words = {str(path): "path" for path in (*paths, broker.cert_key_file, Path.home()) if _is_path(path)}
    words |= {settings.device: "device", broker.host: "broker", broker.username or "": "login"}
    with suppress(DepthidError, OSError):  # then no finding has a name from it either
        for person in read_manifest(settings.gallery).people:
            words |= dict.fromkeys((person.name, repr(person.name)[1:-1], quote(person.name)), "person")
    return words


def _is_path(value: object) -> bool:
    return bool(value) and not is_live(str(value)) and str(value) not in (*profile_names(), ".", "/")


def _public_settings(settings: Settings) -> dict[str, object]:
    return {
        "source": settings.source.partition(":")[0] if is_live(settings.source) else "recording",
        "camera": "file" if _is_path(settings.camera) else settings.camera,
        "rotation": settings.rotation,
        "hold_s": settings.hold_s,
        "home_assistant": settings.home_assistant,
        "tls": settings.broker.tls,
        "mqtt5": settings.broker.mqtt5,
    }


def _machine() -> dict[str, str]:
    facts = {"system": platform.platform(), "python": platform.python_version()}
    with suppress(OSError):
        facts["distribution"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    with suppress(OSError):
        facts["board"] = BOARD_MODEL.read_text().rstrip("\0")
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            facts[package] = version(package)
    return facts
