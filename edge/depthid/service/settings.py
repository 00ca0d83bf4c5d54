"""The settings file, the flags that override it, and the secrets that systemd passes as credentials."""

import os
import re
import socket
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from depthid.errors import DepthidError
from depthid.sensors.calibration import small_text, unknown_key
from depthid.sensors.sources import is_live
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.topics import DEFAULT_PREFIX, check_device, check_prefix

INSTALLED_SETTINGS = Path("/etc/depthid")
INSTALLED_STATE = Path("/var/lib/depthid")
HOLD_S = 10.0  # long enough to turn away and hang up a coat

Text = Annotated[str, msgspec.Meta(pattern=r"^[^\x00-\x1f]*\Z")]
_FILE = (Text, "a file's path in quotes (single ones, if it has backslashes)")
_SWITCH = (bool, "true or false")
# key: (type, what it takes in words)
KEYS: dict[str, tuple[Any, str]] = {
    "device": (Text, "a name in quotes"),
    "source": (Text, '"kinect", "realsense" or a path in quotes'),
    "camera": (Text, "a profile's name or a path, in quotes"),
    "rotation": (Literal[0, 90, 180, 270], "0, 90, 180 or 270"),
    "mirrored": _SWITCH,
    "gallery": _FILE,
    "hold_s": (Annotated[float, msgspec.Meta(ge=0.5, le=3600)], "a number of seconds from 0.5 to 3600"),
    "max_distance_m": (Annotated[float, msgspec.Meta(ge=0.5, le=10)], "a number of metres from 0.5 to 10"),
    "history_days": (Annotated[int, msgspec.Meta(ge=0, le=3650)], "a whole number of days from 0 to 3650"),
    "review": _SWITCH,
    "learn": _SWITCH,
    "home_assistant": _SWITCH,
    "discovery_prefix": (Text, "a topic in quotes"),
    "broker": (Text, "an address in quotes"),
    "username": (Text, "a name in quotes"),
    "password_file": _FILE,
    "ca_file": _FILE,
    "cert_file": _FILE,
    "cert_key_file": _FILE,
    "key": _FILE,
}
CREDENTIALS = {"password_file": "password", "cert_key_file": "cert-key", "key": "key"}
LOGIN_KEYS = ("username", "password_file", "ca_file", "cert_file", "cert_key_file")
# These become fields of `Settings` just as they are.
_PLAIN_KEYS = KEYS.keys() - {"device", "broker", "gallery", "key", "discovery_prefix", *LOGIN_KEYS}


@dataclass(frozen=True, slots=True)
class Settings:
    """The checked settings of one daemon."""

    device: str
    broker: BrokerConfig
    gallery: Path
    pause_marker: Path
    source: str = "kinect"
    camera: str | None = None
    rotation: int = 0
    hold_s: float = HOLD_S
    home_assistant: bool = True
    key: Path | None = None
    discovery_prefix: str = DEFAULT_PREFIX
    max_distance_m: float = 4.0
    history_days: int = 30
    review: bool = False
    learn: bool = False  # with it, a near twin's face can be learned as a member's
    mirrored: bool = False

    @property
    def learned_file(self) -> Path:
        return self.pause_marker.with_name(f"{self.device}.learned")

    @property
    def history_file(self) -> Path:
        return self.pause_marker.with_name(f"{self.device}.history")


def load_settings(file: Path | None, flags: Mapping[str, object]) -> Settings:
    """`flags` that are not None win over the file, and the file over credentials. Other flags are ignored."""
    values: dict[str, Any] = _credentials(file) | (_read(file) if file else {})
    values |= {key: flags[key] for key in KEYS if flags.get(key) is not None}
    if "broker" not in values:
        where = f'Add broker = "mqtt://HOST" to {file}' if file else "Give --broker mqtt://HOST, or --config FILE"
        raise DepthidError(f"No broker is set. {where}.")
    installed = file is not None and file.absolute().parent == INSTALLED_SETTINGS
    device = check_device(values.get("device") or (file.stem if file and installed else _host_name()))
    state = _state_folder(device, installed=installed)
    gallery = Path(values.get("gallery") or (state or _personal_state_folder(device)) / "people.gallery")
    return Settings(
        device,
        BrokerConfig.at(values["broker"], **{key: values.get(key) for key in LOGIN_KEYS}),
        gallery,
        (state or gallery.parent) / f"{device}.paused",
        key=Path(values["key"]) if "key" in values else None,
        discovery_prefix=check_prefix(values.get("discovery_prefix", DEFAULT_PREFIX)),
        **{key: values[key] for key in _PLAIN_KEYS if key in values},
    )


def installed_files() -> list[Path]:
    return sorted(INSTALLED_SETTINGS.glob("*.toml"))


def _read(file: Path) -> dict[str, Any]:
    try:
        written = tomllib.loads(small_text(file))
    except OSError as error:
        raise DepthidError(f"Cannot read the settings in {file}: {error.strerror}.") from error
    except UnicodeError as error:
        raise DepthidError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        advice = 'Lines read key = "text", key = 1.5 or key = true; retype any pasted quotes and spaces.'
        raise DepthidError(f"{file}: {error}. {advice}") from error
    values = {key: _checked(file, key, value) for key, value in written.items()}
    return {key: _located(file, key, value) for key, value in values.items() if value != ""}


def _checked(file: Path, key: str, value: object) -> Any:
    if isinstance(value, dict):
        raise DepthidError(f"{file}: the settings have no sections. Remove [{key}] and keep its keys.")
    if complaint := unknown_key([key], tuple(KEYS)):
        raise DepthidError(f"{file}: {complaint}")
    kind, description = KEYS[key]
    try:
        return msgspec.convert(value.strip() if isinstance(value, str) else value, kind, strict=False)
    except msgspec.ValidationError:
        raise DepthidError(f"{file}: {key} should be {description}.") from None


def _located(file: Path, key: str, value: Any) -> Any:
    """A path in the file starts from the file's folder."""
    if key == "source":
        is_path = not is_live(value)
    else:
        is_path = KEYS[key] is _FILE or (key == "camera" and value.endswith(".toml"))
    return str(file.parent / os.path.expanduser(value)) if is_path else value  # noqa: PTH111  (pathlib's can raise)


def _credentials(file: Path | None) -> dict[str, Any]:
    """Outside the service, as for `doctor`, they are read where it takes them from: the folder named like the file."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY") or (file and file.with_suffix(""))
    if not folder:
        return {}
    paths = {key: Path(folder, name) for key, name in CREDENTIALS.items()}
    try:
        return {key: path for key, path in paths.items() if path.is_file() and path.stat().st_size}
    except PermissionError as error:
        raise DepthidError(f"Only root may read the secrets in {folder}. Run this with sudo.") from error


def _state_folder(device: str, *, installed: bool) -> Path | None:
    if given := os.environ.get("STATE_DIRECTORY"):
        return Path(given)
    return INSTALLED_STATE / device if installed else None


def _personal_state_folder(device: str) -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "depthid", device)


def _host_name() -> str:
    return re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0], flags=re.ASCII)
