"""The daemon's process: its main job, its signals and systemd."""

import json
import signal
import socket
import subprocess
import sys
import time
from datetime import datetime
from importlib.resources import files

import pytest

from depthid.identity.gallery.store import edit_gallery
from depthid.service.gallery_watch import read
from tests.broker import TIMEOUT_S, Daemon, until
from tests.service.expect import EVENT, NOBODY, STATE, event, health, state, status, story


def test_each_clip_of_a_recording_is_a_visit_and_the_last_ends_the_run(broker, demo, household):
    with broker.listen() as heard, Daemon(broker, "--source", demo / "people", "--gallery", household) as daemon:
        assert daemon.wait() == 0
        offline = status(heard, "offline")
    events = heard.on(EVENT)
    assert story(events) == [(kind, name) for name in ("ada", "ben", "cy") for kind in ("identified", "left")]
    first = events[0].json
    assert list(first) == ["event_type", "person", "confidence", "track", "distance_m", "time", "id", "person_id"]
    assert f"identified: person {first['person_id']} " in daemon.log
    assert 0.5 < first["confidence"] < 1
    assert 0.4 < first["distance_m"] < 2
    arrived = time.time() - (time.monotonic() - events[0].time)
    assert -0.1 < arrived - datetime.fromisoformat(first["time"]).timestamp() < 2
    assert len({message.json["id"] for message in events}) == len(events)
    assert state(heard).index < status(heard, "online").index < events[0].index < events[-1].index < offline.index
    retained = broker.retained()
    assert json.loads(retained[STATE]) == NOBODY
    assert EVENT not in retained
    assert not {"ada", "ben", "cy"} & set(daemon.log.replace(".", " ").split())


def test_a_damaged_recording_ends_the_run_with_its_cause(broker, demo, tmp_path):
    frame = next((demo / "stranger").glob("*.png"))
    (tmp_path / "cut.png").write_bytes(frame.read_bytes()[:200])
    with Daemon(broker, "--source", tmp_path / "cut.png", "--camera", "kinect-v1") as daemon:
        assert daemon.wait() == 1
    assert "cut.png" in daemon.log.splitlines()[-1]
    assert "Traceback" not in daemon.log


def test_without_a_gallery_everyone_is_unknown_and_the_file_is_followed(hall, broker):
    content = hall.gallery.read_bytes()
    hall.gallery.unlink()
    hall.show("ada")
    heard = hall.listen(broker)
    hall.start(broker)
    health(heard, gallery="none", gallery_revision=None)
    event(heard, "unknown", None)
    state(heard, unknown=1)

    hall.gallery.with_name("new").write_bytes(content)
    hall.gallery.with_name("new").replace(hall.gallery)
    event(heard, "identified", "ada")
    named = state(heard, "ada")
    assert health(heard, gallery="ok", people=3).json["gallery_revision"]

    hall.gallery.write_bytes(content[:-100])
    damaged = health(heard, gallery="damaged")
    assert "home.gallery" in damaged.json["problems"][0]
    state(heard, after=named)
    hall.show("stranger")
    heard.publish("depthid/hall/look/get", b'{"seconds": 2}')  # answered once that many seconds of frames are done
    assert heard.wait("depthid/hall/look").json["frames_with_face"]
    assert [message for message in heard.on(EVENT) if message.index > damaged.index] == []
    assert hall.gallery.read_bytes() == content[:-100]

    hall.gallery.write_bytes(content)
    event(heard, "unknown", None, after=damaged)


def test_sigterm_ends_every_visit_and_none_survives_sigkill(hall, broker):
    heard, daemon, _ = hall.start_with_ada(broker)
    daemon.kill()
    killed = status(heard, "offline")

    hall.show("nobody")
    daemon = hall.start(broker)
    assert state(heard, after=killed).index < status(heard, "online", after=killed).index
    hall.show("ben")
    event(heard, "identified", "ben")
    assert daemon.stop() == 0
    assert event(heard, "left", "ben").index < status(heard, "offline", after=killed).index
    assert json.loads(broker.retained()[STATE]) == NOBODY


def test_a_clock_jump_changes_no_timeout(hall, broker):
    heard, _, _ = hall.start_with_ada(broker, hold_s=2)
    gone = time.monotonic()
    hall.show("nobody")
    for jump in (86400, -86400):
        (hall.folder / "clock-jump").write_text(str(jump))
        time.sleep(0.4)  # long enough for a timeout on the wall clock to misfire
    left = event(heard, "left", "ada")
    assert left.time - gone > 1
    assert datetime.fromisoformat(left.json["time"]).timestamp() < time.time() - 80000
    readers = {file.name for file in (files("depthid") / "service").rglob("*.py") if "time.time" in file.read_text()}
    assert readers == {"timings.py", "device_report.py"}  # the jump would not reach any other


def test_sighup_applies_good_settings_and_survives_bad_ones(hall, broker):
    heard = hall.listen(broker)
    daemon = hall.start(broker)
    health(heard, sensor="streaming")
    hall.settings.write_text("hodl_s = 1")
    daemon.process.send_signal(signal.SIGHUP)
    complaint = heard.wait("depthid/hall/health", lambda message: message.json["problems"])
    assert "'hold_s'" in complaint.json["problems"][0]

    hall.settings.write_text("home_assistant = false")
    daemon.process.send_signal(signal.SIGHUP)
    health(heard, sensor="streaming", problems=[], after=status(heard, "offline"))
    until(lambda: not any(name.startswith("homeassistant/") for name in broker.retained()))


def test_systemd_hears_of_readiness_and_life_without_sensor_or_broker(hall, broker):
    pytest.importorskip("systemd.daemon")
    broker.stop()
    hall.show("absent")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(TIMEOUT_S)
        address = "@" + systemd.getsockname()[1:].decode()
        daemon = hall.start(broker, env={"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "400000"})
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        assert daemon.stop() == 0
        until(lambda: systemd.recv(99) == b"STOPPING=1")


def test_the_daemon_imports_neither_the_tools_nor_cryptography_that_it_has_no_key_for():
    code = "import sys, depthid.cli.commands.run, depthid.service.process; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "depthid.service.daemon" in modules
    assert not {"depthid_tools", "nacl", "asyncio"} & set(modules)


def test_bad_settings_end_the_start_with_one_line(tmp_path):
    (tmp_path / "hall.toml").write_text('brokre = "mqtt://127.0.0.1"')
    command = [sys.executable, "-m", "depthid", "run", "--config", tmp_path / "hall.toml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "'broker'" in result.stderr


def test_a_gallery_with_an_unusable_adaptation_counts_as_damaged(hall, models):
    edit_gallery(hall.gallery, models, lambda gallery: gallery.with_section("adaptation", b"no network"))
    reading = read(hall.gallery, models)
    assert (reading.state, reading.roster.members) == ("damaged", ())
