"""The templates of the Home Assistant recipes, on the daemon's own payloads."""

from datetime import datetime
from importlib.resources import files
from types import SimpleNamespace

import msgspec
import pytest
import yaml
from jinja2.sandbox import SandboxedEnvironment

from depthid.service.mqtt.payloads import Event, EventType, timestamp
from depthid.service.mqtt.visit_publisher import report_of
from tests.service.history.visits import NOW, visit
from tests.service.sightings import ADA, BEN

RECIPES = yaml.safe_load((files("depthid") / "firmware_config/recipes.yaml").read_text())


def event(device, kind, person, time):
    payload = Event(EventType(kind), person, 0.9, 1, 0.8, timestamp(time), "1")
    return SimpleNamespace(topic=f"depthid/{device}/event", payload_json=msgspec.to_builtins(payload))


def ended(device, member, time):
    payload = report_of(visit(member, end=time))
    return SimpleNamespace(topic=f"depthid/{device}/visit", payload_json=msgspec.to_builtins(payload))


def render(template, trigger, last_time=None):
    return SandboxedEnvironment().from_string(template).render(
        trigger=trigger,
        now=lambda: timestamp(NOW),
        state_attr=lambda *_: last_time,
        as_timestamp=lambda text, default=None: datetime.fromisoformat(text).timestamp() if text else default,
    )  # fmt: skip


def passes(recipe, *context):
    return all(render(condition["value_template"], *context) == "True" for condition in recipe["conditions"])


def test_last_seen_where_follows_the_latest_sight_and_not_the_latest_message():
    (recipe,), where, time = RECIPES["template"], None, None
    (sensor,) = recipe["sensor"]
    for trigger, expected in [
        (event("porch", "identified", "ada", NOW), "porch"),
        (event("hall", "identified", "ada", NOW + 5), "hall"),
        (event("porch", "left", "ada", NOW + 12), "hall"),
        (ended("porch", ADA, NOW + 2), "hall"),
        (ended("porch", BEN, NOW + 20), "hall"),
        (ended("porch", None, NOW + 21), "hall"),
        (ended("porch", ADA, NOW + 30), "porch"),
    ]:
        if passes(recipe, trigger, time):
            where, time = render(sensor["state"], trigger), render(sensor["attributes"]["time"], trigger)
        assert where == expected


@pytest.mark.parametrize(("kind", "age_s", "fires"), [("unknown", 1, True), ("unknown", 6, False), ("left", 1, False)])
def test_only_a_fresh_stranger_causes_a_notice(kind, age_s, fires):
    assert passes(RECIPES["automation"][0], event("porch", kind, None, NOW - age_s)) == fires
