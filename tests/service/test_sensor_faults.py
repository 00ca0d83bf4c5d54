import json

import pytest

from depthid.service.monitor.blindness import FROZEN
from depthid.service.process import DRIVER_HUNG
from tests.broker import until
from tests.service.expect import EVENT, HEALTH, NOBODY, STATE, event, health, state, status, story


def test_a_sensor_that_is_absent_or_stops_is_reported_and_recovered(hall, broker):
    hall.settings.write_text("hold_s = 600")
    hall.show("absent")
    heard = hall.listen(broker)
    hall.start(broker)
    assert health(heard, sensor="absent").json["problems"] == ["No sensor is plugged in."]
    hall.show("ada")
    present = state(heard, "ada")
    hall.show("absent")
    state(heard, after=present)
    stopped = health(heard, sensor="absent", after=present)
    left = event(heard, "left", "ada")
    hall.show("ada")
    event(heard, "identified", "ada", after=left)
    health(heard, sensor="streaming", problems=[], after=stopped)


def test_a_drivers_notice_and_a_frozen_stream_reach_health_and_clear(hall, broker):
    hall.show("stiff")
    heard = hall.listen(broker)
    hall.start(broker, blind_s=1)
    health(heard, problems=["The tilt did nothing."])
    hall.show("frozen")
    frozen = health(heard, problems=[FROZEN])
    hall.show("nobody")
    health(heard, problems=[], after=frozen)


@pytest.mark.parametrize("fault", ["hang", "hang while closing"])
def test_a_hung_driver_ends_the_process_with_nobody_present(hall, broker, fault):
    heard, daemon, _ = hall.start_with_ada(broker, hung_s=2)
    hall.show(fault)
    assert daemon.wait() == DRIVER_HUNG
    assert event(heard, "left", "ada").index < status(heard, "offline").index
    retained = broker.retained()
    assert (json.loads(retained[STATE]), json.loads(retained[HEALTH])["sensor"]) == (NOBODY, "hung")


def test_sigterm_waits_neither_for_a_stuck_driver_nor_for_a_frozen_broker(hall, broker):
    heard, daemon, _ = hall.start_with_ada(broker, hung_s=600)
    hall.show("hang")
    until(lambda: "sensor stuck" in daemon.log)
    broker.freeze()
    daemon.process.terminate()
    assert daemon.wait(timeout=4) == 0  # its own waits add up to 1.4 s
    broker.thaw()
    status(heard, "offline")


def test_garbage_frames_name_nobody_and_stop_nothing(hall, broker):
    hall.show("garbage")
    heard = hall.listen(broker)
    daemon = hall.start(broker)
    heard.wait(HEALTH, lambda message: message.json["fps"] > 0)
    hall.show("ada")
    event(heard, "identified", "ada")
    assert story(heard.on(EVENT))[0] == ("identified", "ada")
    assert "Traceback" not in daemon.log


def test_the_pause_switch_closes_the_sensor_and_survives_a_restart(hall, broker):
    heard, daemon, present = hall.start_with_ada(broker)
    heard.publish("depthid/hall/pause/set", b"ON")
    health(heard, sensor="paused")
    state(heard, after=present)
    assert "sensor closed" in daemon.log
    daemon.kill()
    killed = status(heard, "offline")

    heard.publish("depthid/hall/pause/set", b"OFF", retain=True)  # left over, so not a command
    daemon = hall.start(broker)
    online = status(heard, "online", after=killed)
    heard.publish("homeassistant/status", b"online")  # answered only after the daemon has seen the old command
    status(heard, "online", after=online)
    assert heard.on("depthid/hall/pause")[-1].payload == b"ON"
    assert heard.on(HEALTH)[-1].json["sensor"] == "paused"
    assert "sensor asked" not in daemon.log
    heard.publish("depthid/hall/pause/set", b"OFF")
    event(heard, "identified", "ada", after=online)
    assert not list(hall.folder.glob("*.paused"))
