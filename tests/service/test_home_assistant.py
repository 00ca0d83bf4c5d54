import json
import re
from datetime import UTC, datetime
from importlib.resources import files
from types import SimpleNamespace

import pytest
import yaml
from jinja2.sandbox import SandboxedEnvironment

from depthid.cli.main import main
from depthid.identity.people import Member
from depthid.service.home_assistant import discovery
from depthid.service.home_assistant.publisher import MAX_PEOPLE, MAX_REMEMBERED, fitting
from depthid.service.mqtt.connection import MAX_MESSAGE_BYTES, DeniedError
from depthid.service.mqtt.payloads import timestamp
from tests.broker import Mosquitto, until
from tests.service.expect import EVENT, MISSED, event, health, state

CONFIG = "homeassistant/device/depthid_hall/config"
ODD_NAME = "Zoë O'Neil 李明 a/b+# {{x}}"
FOLDER = files("depthid") / "firmware_config"


def render(template, **variables):
    return SandboxedEnvironment().from_string(template).render(**variables)


def entities(retained):
    """What Home Assistant would show: each entity's name and value."""
    shown = {}
    for component in json.loads(retained[CONFIG])["components"].values():
        payload = retained.get(component["state_topic"], b"").decode()
        template = component.get("value_template")
        shown[component["name"]] = render(template, value_json=json.loads(payload)) if template else payload
    return shown


def id_of(name, config):
    components = config.json["components"]
    return next(key for key in components if components[key].get("name") == f"{name} in view").removeprefix("in_view_")


def removal(heard, member_id):
    """The config that deletes the person's entities, followed by one without them."""
    bare = {f"in_view_{member_id}": {"platform": "binary_sensor"}, f"last_seen_{member_id}": {"platform": "sensor"}}
    first = heard.wait(CONFIG, lambda message: all(message.json["components"].get(key) == bare[key] for key in bare))
    return heard.wait(CONFIG, lambda message: member_id.encode() not in message.payload, after=first)


def test_entities_follow_a_visit_under_the_shipped_acl_and_names_stay_text(hall, tmp_path):
    assert main(["gallery", "rename", "ada", ODD_NAME, "--gallery", str(hall.gallery)]) == 0
    users = dict.fromkeys(["depthid-hall", "homeassistant"], "x")
    acl = (FOLDER / "mosquitto.acl").read_text() + "topic readwrite end-of-retained\n"
    login = {"username": "homeassistant", "password": "x"}
    with Mosquitto(tmp_path, users=users, acl=acl) as broker:
        heard = hall.listen(broker, **login)
        hall.show("ada")
        began = datetime.now(UTC)
        hall.start(broker, "--username", "depthid-hall", env={"DEPTHID_PASSWORD": "x"})
        event(heard, "identified", ODD_NAME)
        heard.wait("depthid/hall/last_seen/+")
        health(heard, sensor="streaming")
        retained = broker.retained(**login)
        shown = entities(retained)
        expected = {f"{ODD_NAME} in view": "ON", "ben in view": "OFF", "ben last seen": "", "Someone unknown": "OFF"}
        assert shown.items() >= (expected | {"Pause": "OFF", "Problem": "OFF", "Sensor": "streaming"}).items()
        assert began < datetime.fromisoformat(shown[f"{ODD_NAME} last seen"]) < datetime.now(UTC)
        components = json.loads(retained[CONFIG])["components"].values()
        assert not any("Neil" in str(value) for part in components for key, value in part.items() if key != "name")
        assert len({part["unique_id"] for part in components}) == len(components)

        heard.publish("homeassistant/status", b"online")
        state(heard, ODD_NAME, after=heard.wait(CONFIG, after=heard.wait("homeassistant/status")))
        assert len(heard.on("depthid/hall/event")) == 1
        with pytest.raises(DeniedError):
            heard.publish("depthid/hall/event", b"forged")


def test_a_removal_leaves_nothing_of_the_person_though_the_broker_or_the_daemon_was_away(hall, tmp_path):
    users, login = {"listener": "x", "hall": "x"}, {"username": "listener", "password": "x"}
    with Mosquitto(tmp_path, users=users) as broker:
        heard = hall.listen(broker, **login)
        hall.show("ada")
        options = {"env": {"DEPTHID_PASSWORD": "x"}, "last_broker_retry_s": 1}
        daemon = hall.start(broker, "--username", "hall", **options)
        config = heard.wait(CONFIG)
        ada, ben = id_of("ada", config), id_of("ben", config)
        heard.wait(f"depthid/hall/last_seen/{ada}")

        broker.set_users({"listener": "x"})
        until(lambda: "Lost the connection" in daemon.log)
        hall.show("ben")
        until(lambda: f"left: person {ada}" in daemon.log and f"person {ben}" in daemon.log)
        assert main(["gallery", "remove", "ada", "--gallery", str(hall.gallery)]) == 0
        until(lambda: "2 enrolled" in daemon.log)
        broker.set_users(users)
        removal(heard, ada)
        heard.wait(MISSED)
        until(lambda: ada not in (left := str(broker.retained(**login))) and "ada" not in re.findall(r"\w+", left))
        assert "ada" not in [message.json["person"] for message in heard.on(MISSED)]

        heard.wait(f"depthid/hall/last_seen/{ben}")
        daemon.kill()
        assert main(["gallery", "remove", "ben", "--gallery", str(hall.gallery)]) == 0
        hall.start(broker, "--username", "hall", **options)
        removal(heard, ben)
        until(lambda: ben not in str(broker.retained(**login)))
        assert "cy in view" in entities(broker.retained(**login))


@pytest.mark.parametrize(("letter", "least"), [("a", MAX_PEOPLE), ("\U0001f600", 70)])
def test_the_largest_config_stays_under_128_kb(letter, least):
    members = fitting("d" * 64, [Member(f"{number:016x}", letter * 64) for number in range(MAX_PEOPLE + 1)])
    assert least <= len(members) <= MAX_PEOPLE
    removed = [f"{number:016x}" for number in range(1000, 1000 + MAX_REMEMBERED)]
    assert len(discovery.config("d" * 64, members, removed)) < MAX_MESSAGE_BYTES - 500


@pytest.mark.parametrize(
    ("event_type", "person", "age_s", "people", "fires"),
    [
        ("identified", ODD_NAME, 1, [], True),
        ("identified", "ada", 1, ["ada", "ben"], True),
        ("identified", "ad", 1, ["ada"], False),
        ("left", "ada", 1, [], False),
        ("identified", "ada", 6, [], False),
    ],
)
def test_the_blueprint_fires_on_fresh_events_of_the_chosen_kind(event_type, person, age_s, people, fires):
    class Loader(yaml.SafeLoader):
        pass

    inputs = {"device": "hall", "event_type": "identified", "people": people, "actions": []}
    Loader.add_constructor("!input", lambda _, node: inputs[node.value])
    blueprint = yaml.load((FOLDER / "blueprint.yaml").read_text(), Loader)
    assert blueprint["blueprint"]["input"].keys() == inputs.keys()
    (trigger,) = blueprint["triggers"]
    assert (trigger["trigger"], render(trigger["topic"], **blueprint["trigger_variables"])) == ("mqtt", EVENT)
    payload = {"event_type": event_type, "person": person, "time": timestamp(1e9 - age_s)}
    variables = blueprint["variables"] | {
        "trigger": SimpleNamespace(payload_json=payload),
        "now": lambda: timestamp(1e9),
        "as_timestamp": lambda text: datetime.fromisoformat(text).timestamp(),
    }
    assert all(render(test["value_template"], **variables) == "True" for test in blueprint["conditions"]) == fires
