"""`doctor`, `watch` and `demo`."""

import json
import re
import subprocess
import sys
from importlib.resources import files

import pytest

from depthid.cli.main import main
from tests.broker import Mosquitto, until
from tests.service.expect import EVENT, health

DEPTHID = [sys.executable, "-m", "depthid"]


@pytest.fixture
def doctor(hall, demo, capsys):
    def examine(broker, *arguments):
        options = ["--broker", broker.url, "--gallery", hall.gallery, "--source", demo / "stranger", *arguments]
        status = main(["doctor", "--device", "hall", *map(str, options)])
        return status, re.sub(" +", " ", capsys.readouterr().out)

    return examine


def test_doctor_passes_a_sound_set_up_and_tells_each_fault(hall, doctor, tmp_path, monkeypatch):
    acl = (files("depthid") / "firmware_config/mosquitto.acl").read_text()
    monkeypatch.setenv("DEPTHID_PASSWORD", "x")
    with Mosquitto(tmp_path, users={"depthid-hall": "x", "depthid-laptop": "x"}, acl=acl) as broker:
        status, report = doctor(broker, "--username", "depthid-hall")
        assert status == 0
        assert all(f"ok {subject} " in report for subject in ("settings", "sensor", "gallery 3", "broker", "ACL"))
        assert "MEND ACL" in doctor(broker, "--username", "depthid-laptop")[1]
        assert "refused the login" in doctor(broker, "--username", "nobody")[1]
    hall.gallery.write_bytes(b"not a gallery")
    status, report = doctor(broker, "--source", tmp_path / "gone", "--key", hall.settings)
    assert status == 1
    assert re.findall(r"^MEND (\w+)", report, re.MULTILINE) == ["sensor", "gallery", "key", "broker"]


def test_doctor_repeats_what_the_daemon_cannot_do(hall, doctor, tmp_path):
    with Mosquitto(tmp_path, acl="topic readwrite depthid/#\n") as broker:
        hall.show("absent")
        heard = hall.listen(broker)
        hall.start(broker)
        health(heard, sensor="absent")
        heard.wait("depthid/hall/health", lambda message: len(message.json["problems"]) == 2)
        status, report = doctor(broker)
    assert status == 1
    assert "MEND daemon No sensor is plugged in." in report
    assert "MEND daemon homeassistant/device/depthid_hall/config" in report
    assert "note ACL" in report


@pytest.mark.parametrize("query", ["", "?protocol=3.1.1"])
def test_doctor_hears_the_daemon_through_a_broker_that_retains_nothing(hall, doctor, tmp_path, query):
    with Mosquitto(tmp_path, config="retain_available false\nmax_qos 0") as broker:
        heard = hall.listen(broker)
        broker.url += query
        hall.start(broker, constants="mqtt.client:HEARTBEAT_S:1")
        health(heard, sensor="streaming")
        report = doctor(broker)[1]
    assert "is online; its sensor is streaming" in report
    assert "note limits" in report


def test_watch_shows_events_and_passes_over_foreign_payloads(hall, broker, tmp_path):
    heard = hall.listen(broker)
    told = {"event_type": "identified", "person": "Zoë\x1b[2J", "confidence": 0.998, "track": 1, "distance_m": 0.8}
    told |= {"time": "2027-01-01T00:00:00.000+00:00", "id": "1", "person_id": None}
    watchers = {}
    try:
        for name, flags in (("text", []), ("json", ["--json"])):
            with (tmp_path / name).open("w") as output, (tmp_path / f"{name}.log").open("w") as log:
                command = [*DEPTHID, "watch", "--broker", broker.url, *flags]
                watchers[name] = subprocess.Popen(command, stdout=output, stderr=log)
        until(lambda: all("Watching" in (tmp_path / f"{name}.log").read_text() for name in watchers))
        heard.publish(EVENT, b"\xff{")
        heard.publish("depthid/hall/state", b'{"people": ["ada"], "unknown": 2}')
        heard.publish(EVENT, json.dumps(told).encode())
        until(lambda: all("identified" in (tmp_path / name).read_text() for name in watchers))
    finally:
        for watcher in watchers.values():
            watcher.kill()
            watcher.wait()
    lines = [line.split("  ", 1)[1] for line in (tmp_path / "text").read_text().splitlines()]
    assert lines == ["hall  in view: ada, 2 unknown", "hall  Zoë?[2J identified at 0.8 m (99.8%)"]
    assert json.loads((tmp_path / "json").read_text()) == {"device": "hall", **told}


def test_the_demo_prints_what_a_subscriber_receives(demo):
    result = subprocess.run([*DEPTHID, "demo", demo], capture_output=True, text=True, check=True)
    messages = [line.split(maxsplit=1) for line in result.stdout.splitlines() if line.startswith("depthid/demo/")]
    events = [json.loads(payload) for name, payload in messages if name.endswith("/event")]
    assert [event["person"] for event in events if event["event_type"] != "left"] == ["ada", "ben", None, "cy"]
    assert messages[-1] == ["depthid/demo/status", "offline"]
    assert "Traceback" not in result.stderr
