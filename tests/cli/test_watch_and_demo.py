"""The commands that print what a subscriber receives."""

import json
import subprocess
import sys

from tests.broker import until
from tests.service.expect import EVENT

DEPTHID = [sys.executable, "-m", "depthid"]


def test_watch_shows_events_and_passes_over_foreign_payloads(hall, broker, tmp_path):
    heard = hall.listen(broker)
    told = {"event_type": "identified", "person": "Zoë\x1b[2J", "confidence": 0.998, "track": 1, "distance_m": 0.8}
    told |= {"time": "2027-01-01T00:00:00.000+00:00", "id": "1", "person_id": None}
    visit = dict.fromkeys(["person", "person_id", "came_from", "went_to"]) | dict.fromkeys(["id", "start", "end"], "")
    visit |= {"outcome": "unsure", "reason": "too far", "nearest_m": 1.42}
    watchers = {}
    try:
        for name, flags in (("text", []), ("json", ["--json"])):
            with (tmp_path / name).open("w") as output, (tmp_path / f"{name}.log").open("w") as log:
                command = [*DEPTHID, "watch", "--broker", broker.url, *flags]
                watchers[name] = subprocess.Popen(command, stdout=output, stderr=log)
        until(lambda: all("Watching" in (tmp_path / f"{name}.log").read_text() for name in watchers))
        heard.publish(EVENT, b"\xff{")
        heard.publish("depthid/hall/state", b'{"people": ["ada"], "unknown": 2}')
        heard.publish("depthid/hall/visit", json.dumps(visit).encode())
        heard.publish(EVENT, json.dumps(told).encode())
        until(lambda: all("identified" in (tmp_path / name).read_text() for name in watchers))
    finally:
        for watcher in watchers.values():
            watcher.kill()
            watcher.wait()
    lines = [line.split("  ", 1)[1] for line in (tmp_path / "text").read_text().splitlines()]
    assert lines == [
        "hall  in view: ada, 2 unknown",
        "hall  visit ended: unsure (too far), nearest 1.4 m",
        "hall  Zoë?[2J identified at 0.8 m (99.8%)",
    ]
    assert json.loads((tmp_path / "json").read_text()) == {"device": "hall", **told}


def test_the_demo_prints_what_a_subscriber_receives(demo):
    result = subprocess.run([*DEPTHID, "demo", demo], capture_output=True, text=True, check=True)
    messages = [line.split(maxsplit=1) for line in result.stdout.splitlines() if line.startswith("depthid/demo/")]
    events = [json.loads(payload) for name, payload in messages if name.endswith("/event")]
    assert [event["person"] for event in events if event["event_type"] != "left"] == ["ada", "ben", None, "cy"]
    assert messages[-1] == ["depthid/demo/status", "offline"]
    assert "Traceback" not in result.stderr
