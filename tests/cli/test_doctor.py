"""`depthid doctor`, against mosquitto and a real daemon."""

import json
import re
import shutil
from dataclasses import replace
from importlib.resources import files

import msgspec
import numpy as np
import pytest
from PIL import Image

from depthid.cli.doctor.bug_report import redact
from depthid.cli.doctor.placement import judge_placement
from depthid.cli.main import main
from depthid.identity.gallery.store import read_gallery, write_gallery
from depthid.identity.people import Member
from depthid.service.monitor.sample import Position, SensorSample
from tests.broker import Mosquitto
from tests.service.expect import HEALTH, event, health

GOOD = Position(0.8, 5, -5, 0, 0.5, 0.4)


@pytest.fixture
def doctor(capsys):
    def examine(*arguments):
        capsys.readouterr()
        status = main(["doctor", *map(str, arguments)])
        return status, re.sub(" +", " ", capsys.readouterr().out)

    return examine


@pytest.fixture
def upside_down(shared, tmp_path):
    folder = tmp_path / "upside-down"
    folder.mkdir()
    shutil.copy(shared / "data/turn/camera.toml", folder)
    for number in (*range(9), *range(92, 100)):
        values = np.array(Image.open(shared / f"data/turn/{number:03}.png"), np.uint16)
        Image.fromarray(values[::-1, ::-1].copy()).save(folder / f"{number:03}.png")
    return folder


@pytest.fixture
def flags(hall, demo):
    board = "--device", "hall", "--gallery", hall.gallery, "--source", demo / "stranger"
    return lambda broker: ("--broker", broker.url, *board)


def test_doctor_passes_a_sound_set_up_and_tells_each_fault(hall, doctor, flags, tmp_path, monkeypatch):
    acl = (files("depthid") / "firmware_config/mosquitto.acl").read_text()
    monkeypatch.setenv("DEPTHID_PASSWORD", "x")
    with Mosquitto(tmp_path, users={"depthid-hall": "x", "depthid-laptop": "x"}, acl=acl) as broker:
        status, report = doctor(*flags(broker), "--username", "depthid-hall")
        assert status == 0
        assert all(f"ok {subject} " in report for subject in ("settings", "sensor", "gallery 3", "broker", "ACL"))
        assert "MEND ACL" in doctor(*flags(broker), "--username", "depthid-laptop")[1]
        assert "refused the login" in doctor(*flags(broker), "--username", "nobody")[1]
    hall.gallery.write_bytes(b"not a gallery")
    status, report = doctor(*flags(broker), "--source", tmp_path / "gone", "--key", hall.settings)
    assert status == 1
    assert re.findall(r"^MEND (\w+)", report, re.MULTILINE) == ["sensor", "gallery", "key", "broker"]


def test_doctor_repeats_what_the_daemon_cannot_do(hall, doctor, flags, tmp_path):
    with Mosquitto(tmp_path, acl="topic readwrite depthid/#\n") as broker:
        hall.show("absent")
        heard = hall.listen(broker)
        hall.start(broker)
        health(heard, sensor="absent")
        heard.wait("depthid/hall/health", lambda message: len(message.json["problems"]) == 2)
        status, report = doctor(*flags(broker))
    assert status == 1
    assert "MEND daemon No sensor is plugged in." in report
    assert "MEND daemon homeassistant/device/depthid_hall/config" in report
    assert "note ACL" in report


@pytest.mark.parametrize("query", ["", "?protocol=3.1.1"])
def test_doctor_hears_the_daemon_through_a_broker_that_retains_nothing(hall, doctor, flags, tmp_path, query):
    with Mosquitto(tmp_path, config="retain_available false\nmax_qos 0") as broker:
        heard = hall.listen(broker)
        broker.url += query
        hall.start(broker, heartbeat_s=1)
        health(heard, sensor="streaming")
        report = doctor(*flags(broker))[1]
    assert "is online; its sensor is streaming" in report
    assert "note limits" in report


def test_a_look_needs_no_broker_and_names_the_rotation(doctor, upside_down):
    status, report = doctor("--look", "--source", upside_down)
    assert status == 1
    assert re.search("MEND face .*--rotation 180", report)
    status, report = doctor("--look", "--source", upside_down, "--rotation", 180)
    assert status == 0
    assert re.search(r"ok face Found in 17 of 17 frames, 0\.8\d m away", report)


def test_the_daemon_says_why_it_is_blind_and_answers_a_look_with_numbers(hall, broker, doctor, upside_down, flags):
    hall.show(upside_down)
    heard = hall.listen(broker)
    hall.start(broker, blind_s=2)
    blind = heard.wait(HEALTH, lambda message: "rotation = 180" in str(message.json["problems"]))
    assert 0.5 < blind.json["valid_pixels"] < 0.9
    hall.show("ada")
    event(heard, "identified", "ada")
    assert health(heard, problems=[], after=blind).json["faces_seen"] >= 1

    for junk in (b"[", b'{"seconds": 1e9}', b"\xff" * 1000):
        heard.publish("depthid/hall/look/get", junk)
    report = doctor(*flags(broker), "--look", 1)[1]
    assert "ok look Sampled through the daemon" in report
    assert "ok face Found in" in report
    heard.wait("depthid/hall/look")  # this subscriber may hear it later than doctor did
    (answer,) = heard.on("depthid/hall/look")
    assert len(answer.payload) < 300
    assert b"ada" not in answer.payload

    hall.show("covered")
    covered = heard.wait(HEALTH, lambda message: "wipe the lens" in str(message.json["problems"]))
    assert (covered.json["valid_pixels"], covered.json["faces_named"]) == (0, 1)
    heard.publish("depthid/hall/pause/set", b"ON")
    assert health(heard, sensor="paused").json["problems"] == []
    assert "MEND look The pause switch is on" in doctor(*flags(broker), "--look", 1)[1]


@pytest.mark.parametrize(
    ("position", "changes", "expected"),
    [
        ({}, {}, "ok placement"),
        ({"distance_m": 1.3}, {}, "note placement Beyond 1.1 m"),
        ({"yaw": -40}, {}, "40 degrees from the side"),
        ({"pitch": -35}, {}, "from above. Mount the sensor lower"),
        ({"pitch": 35}, {}, "from below. Mount the sensor higher"),
        ({"y": 0.1}, {}, "Tilt the sensor up"),
        ({"x": 0.9}, {}, "Turn the sensor towards"),
        ({}, {"flaws": {"too far": 200}}, "MEND face .* within 1 m"),
        ({}, {"flaws": {"implausible size": 120}}, "MEND face .* camera file"),
        ({}, {"frozen": True}, "MEND image .* same frame"),
        ({}, {"position": None}, "MEND face None was found"),
        ({}, {"position": None, "valid_pixels": 0}, "MEND image .* wipe the lens"),
    ],
)
def test_a_placement_is_judged(position, changes, expected):
    sample = SensorSample(300, 30, 0.8, False, 280, {}, msgspec.structs.replace(GOOD, **position), None)
    findings = judge_placement(msgspec.structs.replace(sample, **changes))
    assert re.search(expected, "\n".join(f"{each.verdict} {each.subject} {each.text}" for each in findings))


def test_the_bug_report_holds_no_secret_and_no_name(doctor, demo, household, tmp_path):
    home = tmp_path / "Quentin Marsh"
    shutil.copytree(demo / "people/ada", home / "people/Wilbur")
    gallery, settings = home / "marsh.gallery", home / "marsh.toml"
    ada = read_gallery(household, None).named("ada")
    twice = [replace(ada, member=Member(key, name)) for key, name in (("aa", "Zoë O'Hara"), ("bb", "Wilbur"))]
    write_gallery(gallery, read_gallery(household, None).without(ada).with_people(twice))
    gallery.chmod(0o644)
    (home / "marsh.key").write_text("hunter2-key")
    with Mosquitto(tmp_path, users={"marsh-login": "hunter2"}) as broker:
        lines = f'broker = "mqtt://marsh-login:hunter2@127.0.0.1:{broker.port}"\ndevice = "wilburs-room"\n'
        settings.write_text(lines + 'gallery = "marsh.gallery"\nkey = "marsh.key"\nsource = "people/Wilbur"\n')
        status, text = doctor("--config", settings, "--json", "--look", 1)
    texts = [text, doctor("--config", settings, "--json")[1]]
    settings.write_text(lines + "hunter2 = 1\n")
    texts.append(doctor("--config", settings, "--json")[1])
    assert status == 1
    findings = json.loads(text)["boards"][0]["findings"]
    assert {"settings", "sensor", "gallery", "key", "broker", "face"} <= {finding["subject"] for finding in findings}
    assert "chmod 600 <path>" in text
    assert any(finding["text"].startswith('"<person>" and "<person>" seem to be one face') for finding in findings)
    for text in texts:
        assert json.loads(text)["version"] == 1
        assert not re.findall(r"quentin|marsh|zoë|hara|wilbur|hunter2|127\.0|pytest", text, re.IGNORECASE)


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("ADA and Zoe\u0308 have one face; an adaptation", "<person> and <person> have one face; an adaptation"),
        ("Cannot reach mqtts://nas.example:8883: no.", "Cannot reach mqtts://<broker>:8883: no."),
        ("Cannot read /home/eve/x.gallery.", "Cannot read <path>."),
        ("Found: A00364A09123045A, 841512070234.", "Found: <serial>, <serial>."),
        ("you may not open /dev/bus/usb/001/004.", "you may not open /dev/bus/usb/001/004."),
    ],
)
def test_private_words_are_replaced_by_their_kind(text, clean):
    assert redact(text, {"ada": "person", "Zoë": "person"}) == clean
