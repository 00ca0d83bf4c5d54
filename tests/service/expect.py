"""What tests wait to hear from the device "hall"."""

EVENT, MISSED, STATE, STATUS, HEALTH = (
    f"depthid/hall/{kind}" for kind in ("event", "missed", "state", "status", "health")
)
NOBODY = {"people": [], "unknown": 0, "occupancy": 0}


def event(heard, event_type, person, **options):
    return heard.wait(EVENT, lambda message: story([message]) == [(event_type, person)], **options)


def state(heard, *people, unknown=0, occupancy=None, **options):
    wanted = {"people": list(people), "unknown": unknown} | ({} if occupancy is None else {"occupancy": occupancy})
    return heard.wait(STATE, lambda message: message.json | wanted == message.json, **options)


def status(heard, word, **options):
    return heard.wait(STATUS, lambda message: message.payload == word.encode(), **options)


def health(heard, after=None, **fields):
    return heard.wait(HEALTH, lambda message: all(message.json[key] == fields[key] for key in fields), after=after)


def story(messages):
    return [(message.json["event_type"], message.json["person"]) for message in messages]
