"""Reaches the pairing store and remote enrolment through an entry point, since `depthid` never imports its tools."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Protocol

from depthid.identity.learning.overview import BoardMatches
from depthid.service.mqtt.config import BrokerConfig


class Remote(Protocol):
    """What the `depthid.remote` entry point provides."""

    def gallery_path(self, flag: Path | None) -> Path: ...
    def paired_broker(self, device: str | None) -> BrokerConfig | None: ...
    def paired_brokers(self) -> dict[str, BrokerConfig]: ...
    def paired_galleries(self) -> set[Path]: ...
    def held_elsewhere(self, path: Path, people: Mapping[str, str]) -> Iterator[str]: ...
    def paired_matches(self, gallery: Path) -> tuple[BoardMatches, list[str]]: ...
    def enrol(self, args: argparse.Namespace) -> None: ...


def load_remote() -> Remote:
    from importlib.metadata import entry_points  # slow, and needless when the flags say everything

    remote: Remote = entry_points(group="depthid.remote")["tools"].load()
    return remote
