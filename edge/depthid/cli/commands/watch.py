"""`depthid watch`"""

import argparse
import json
import re
import sys
import time
from collections import defaultdict
from datetime import datetime
from itertools import chain
from pathlib import Path
from queue import Empty, SimpleQueue

import msgspec

from depthid.cli.options import add_broker_options, broker_from
from depthid.cli.remote import load_remote
from depthid.errors import DepthidError
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.connection import Connection, Message
from depthid.service.mqtt.device_report import DeviceReport
from depthid.service.mqtt.payloads import Event, EventType, Health, State, VisitReport
from depthid.service.mqtt.reconnect import reconnecting
from depthid.service.mqtt.topics import ANY_DEVICE, OFFLINE, check_device, topic
from depthid.service.settings import installed_files, load_settings

HAPPENINGS = ("event", "missed", "visit")  # shown each time, and the other kinds only when they change
KINDS = ("status", "health", "state", *HAPPENINGS)
SILENCE_S = 3.0  # retained messages come at once, so by now there are none
RETRY_S = 2.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "On a board, or a laptop paired with one, it needs no flags."
    parser.add_argument("--device", metavar="NAME", help="one board alone (default: all)")
    parser.add_argument("--config", type=Path, metavar="FILE", help="take the broker from this settings file")
    parser.add_argument("--json", action="store_true", help="print the events alone, one JSON object a line")
    add_broker_options(parser)


def run(args: argparse.Namespace) -> None:
    broker, device = _broker(args), check_device(args.device) if args.device else ANY_DEVICE
    inbox: SimpleQueue[Message] = SimpleQueue()

    def connect() -> Connection:
        connection = Connection(broker, inbox.put)
        connection.subscribe(*(topic(device, kind) for kind in KINDS))
        return connection

    connections = chain([connect()], reconnecting(connect, last_retry_s=RETRY_S))  # the first failure is an error
    print(f"Watching {topic(device)} at {broker}. Ctrl-C ends it.", file=sys.stderr, flush=True)
    shown: dict[str, str] = {}
    heard_or_warned = False
    for connection in connections:
        reports, subscribed_at = defaultdict[str, DeviceReport](DeviceReport), time.monotonic()
        while not (connection.lost.is_set() and inbox.empty()):
            try:
                message = inbox.get(timeout=SILENCE_S)
            except Empty:
                if not heard_or_warned:
                    print("No board has reported here. Check its broker and name, and the ACL.", file=sys.stderr)
            else:
                reports[message.topic.split("/")[1]].update(message, time.monotonic())
                if message.payload:  # else a retained topic was cleared
                    _show(message, shown, as_json=args.json)
            for name, report in reports.items():
                if report.online and report.silent(time.monotonic(), subscribed_at):
                    report.online = False
                    _show(Message(topic(name, "status"), OFFLINE, retained=False), shown, as_json=args.json)
            heard_or_warned = True
        print(f"The connection to {broker} was lost. Trying again.", file=sys.stderr, flush=True)


def _broker(args: argparse.Namespace) -> BrokerConfig:
    if not args.config and (broker := broker_from(args)):
        return broker
    files = sorted(installed_files(), key=lambda file: file.stem != args.device)
    if file := args.config or next(iter(files), None):
        return load_settings(file, vars(args)).broker
    if broker := load_remote().paired_broker(args.device):
        return broker
    raise DepthidError("No broker to watch. Give --broker mqtt://HOST, or pair with a board.")


def _show(message: Message, shown: dict[str, str], *, as_json: bool) -> None:
    _, device, kind = message.topic.split("/")
    try:
        if as_json:
            if kind == "event":
                event = msgspec.structs.asdict(msgspec.json.decode(message.payload, type=Event))
                print(json.dumps({"device": device, **event}), flush=True)
            return
        text = _describe(kind, message.payload)
    except (ValueError, RecursionError):
        print(_printable(f"{message.topic} holds something that is not depthid's."), file=sys.stderr, flush=True)
        return
    if kind in HAPPENINGS or shown.get(message.topic) != text:
        shown[message.topic] = text
        print(_printable(f"{datetime.now():%H:%M:%S}  {device}  {text}"), flush=True)


def _describe(kind: str, payload: bytes) -> str:
    if kind == "status":
        return payload.decode()
    if kind == "state":
        state = msgspec.json.decode(payload, type=State)
        strangers = [f"{state.unknown} unknown"] if state.unknown else []
        return f"in view: {', '.join([*state.people, *strangers]) or 'nobody'}"
    if kind == "health":
        health = msgspec.json.decode(payload, type=Health)
        return " ".join((f"sensor {health.sensor}, {health.people} enrolled.", *health.problems))
    if kind == "visit":
        visit = msgspec.json.decode(payload, type=VisitReport)
        reason = f" ({visit.reason})" if visit.reason else ""
        return f"visit ended: {visit.person or visit.outcome}{reason}, nearest {visit.nearest_m:.1f} m"
    event = msgspec.json.decode(payload, type=Event)
    text = {
        EventType.IDENTIFIED: f"{event.person} identified at {event.distance_m:.1f} m ({event.confidence:.1%})",
        EventType.UNKNOWN: f"someone unknown at {event.distance_m:.1f} m",
        EventType.LEFT: f"{event.person or 'someone unknown'} left",
    }[event.event_type]
    return f"missed at {event.time}: {text}" if kind == "missed" else text


def _printable(text: str) -> str:
    """Anyone on the broker can write these topics, so terminal control codes are replaced."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", text)
