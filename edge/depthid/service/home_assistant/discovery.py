"""The entities that Home Assistant should make for a device.

Names appear only as entities' names, which it shows as they are. Topics, ids and templates hold a person's id.
"""

import re
from collections.abc import Collection, Sequence

import msgspec

from depthid import __version__
from depthid.identity.people import Member
from depthid.service.mqtt.payloads import EventType
from depthid.service.mqtt.topics import LIFETIME_S, topic

PERSON_PLATFORMS = {"in_view": "binary_sensor", "last_seen": "sensor"}
EXPIRING_PLATFORMS = ("binary_sensor", "sensor")

Component = dict[str, object]


class _Config(msgspec.Struct):
    components: dict[str, msgspec.Raw]


def config_topic(prefix: str, device: str) -> str:
    return f"{prefix}/device/depthid_{device}/config"


def config(device: str, members: Sequence[Member], removed_ids: Collection[str] = ()) -> bytes:
    """A component given with its platform alone tells Home Assistant to delete it."""
    components = _device_components(device)
    for member in members:
        components |= _person_components(device, member)
    for key, component in components.items():
        component["unique_id"] = f"depthid_{device}_{key}"
        if not key.startswith("last_seen"):  # which stays true while the board is off
            component["availability_topic"] = topic(device, "status")
            if component["platform"] in EXPIRING_PLATFORMS:  # in case the broker lost the will in a power cut
                component["expire_after"] = LIFETIME_S
    for member_id in removed_ids:
        components |= {f"{kind}_{member_id}": {"platform": platform} for kind, platform in PERSON_PLATFORMS.items()}
    about = {"identifiers": [f"depthid_{device}"], "name": f"depthid {device}", "sw_version": __version__}
    origin = {"name": "depthid", "sw_version": __version__}
    return msgspec.json.encode({"device": about, "origin": origin, "components": components})


def member_ids_in(payload: bytes) -> list[str]:
    """Whom an earlier config names."""
    try:
        keys = msgspec.json.decode(payload, type=_Config).components
    except (msgspec.DecodeError, RecursionError):
        return []
    return [match[1] for key in keys if (match := re.fullmatch(r"in_view_([0-9a-f]{1,64})", key))]


def _person_components(device: str, member: Member) -> dict[str, Component]:
    return {
        f"in_view_{member.id}": {
            "platform": PERSON_PLATFORMS["in_view"],
            "name": f"{member.name} in view",
            "device_class": "occupancy",
            "state_topic": topic(device, "in_view"),
            "value_template": _on_off_template(f"'{member.id}' in value_json"),
        },
        f"last_seen_{member.id}": {
            "platform": PERSON_PLATFORMS["last_seen"],
            "name": f"{member.name} last seen",
            "device_class": "timestamp",
            "state_topic": topic(device, "last_seen", member.id),
        },
    }


def _device_components(device: str) -> dict[str, Component]:
    def diagnostic(field: str, name: str, unit: str | None = None) -> Component:
        measured = {"unit_of_measurement": unit, "state_class": "measurement"} if unit else {}
        template = f"{{{{ value_json.{field} }}}}"
        return {"platform": "sensor", "name": name, "value_template": template, **from_health, **measured}

    from_health = {"state_topic": topic(device, "health"), "entity_category": "diagnostic"}
    return {
        "event": {
            "platform": "event",
            "name": "Visit",
            "state_topic": topic(device, "event"),
            "event_types": list(EventType),
        },
        "unknown": {
            "platform": "binary_sensor",
            "name": "Someone unknown",
            "device_class": "occupancy",
            "state_topic": topic(device, "state"),
            "value_template": _on_off_template("value_json.unknown > 0"),
        },
        "occupancy": {
            "platform": "sensor",
            "name": "People in view",
            "icon": "mdi:account-group",
            "state_class": "measurement",
            "state_topic": topic(device, "state"),
            "value_template": "{{ value_json.occupancy }}",
        },
        "pause": {
            "platform": "switch",
            "name": "Pause",
            "icon": "mdi:eye-off",
            "state_topic": topic(device, "pause"),
            "command_topic": topic(device, "pause", "set"),
        },
        "problem": {
            "platform": "binary_sensor",
            "name": "Problem",
            "device_class": "problem",
            "value_template": _on_off_template("value_json.problems"),
            "json_attributes_topic": topic(device, "health"),
            "json_attributes_template": "{{ {'problems': value_json.problems} | tojson }}",
            **from_health,
        },
        "sensor": diagnostic("sensor", "Sensor"),
        "gallery": diagnostic("gallery", "Gallery"),
        "gallery_revision": diagnostic("gallery_revision", "Gallery revision"),
        "fps": diagnostic("fps", "Frame rate", "fps"),
        "latency": diagnostic("latency_ms", "Latency", "ms"),
        "memory": diagnostic("memory_mb", "Memory", "MB"),
    }


def _on_off_template(condition: str) -> str:
    return f"{{{{ 'ON' if {condition} else 'OFF' }}}}"
