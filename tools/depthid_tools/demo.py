"""`depthid demo`: the real daemon on simulated people, with a broker embedded for the purpose."""

import argparse
import sys
import tempfile
import threading
from pathlib import Path

from depthid.cli.main import main
from depthid.errors import DepthidError
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import Connection, Message
from depthid.service.mqtt.topics import OFFLINE, topic
from depthid_tools.harness.embedded_broker import embedded_broker
from depthid_tools.harness.processes import DaemonProcess

CLIPS = Path(__file__).with_name("demo_clips")
DEVICE = "demo"
SETTINGS = "hold_s = 1\nhome_assistant = false\n"  # the clip's visits follow each other closely
OFFLINE_TIMEOUT_S = 5.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, default=CLIPS, help="holds people/ and visit/ (default: the shipped clips)"
    )


def run(args: argparse.Namespace) -> int:
    people, visit = args.folder / "people", args.folder / "visit"
    if not (people.is_dir() and visit.is_dir()):
        raise DepthidError(f"{args.folder} lacks people/ or visit/. Give no folder to play the shipped clips.")
    with tempfile.TemporaryDirectory(prefix="depthid-demo-") as scratch:
        gallery, settings = Path(scratch, "demo.gallery"), Path(scratch, "demo.toml")
        print(f"Enrolling the simulated people in {people}", flush=True)
        if status := main(["gallery", "import", str(people), "--gallery", str(gallery)]):
            return status
        settings.write_text(SETTINGS)
        print(f"\nPlaying {visit}, where they and a stranger come and go.")
        with embedded_broker() as broker:
            return _play(broker, Path(scratch), "--config", settings, "--gallery", gallery, "--source", visit)


def _play(broker: BrokerConfig, scratch: Path, *options: str | Path) -> int:
    offline = threading.Event()

    def show(message: Message) -> None:
        print(f"{message.topic:20} {message.payload.decode()}", flush=True)
        if message.payload == OFFLINE:
            offline.set()

    with Connection(broker, show) as subscriber:
        subscriber.subscribe(*(topic(DEVICE, kind) for kind in ("status", "event", "state")))
        print(f"A subscriber at {broker.host}:{broker.port} receives:\n", flush=True)
        with DaemonProcess(scratch, "--broker", broker, "--device", DEVICE, *options) as daemon:
            if status := daemon.process.wait():
                print(daemon.log, end="", file=sys.stderr)
            else:
                offline.wait(OFFLINE_TIMEOUT_S)
    return status
