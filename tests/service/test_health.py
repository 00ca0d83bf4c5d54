import json

from depthid.service.health import HealthPublisher
from depthid.service.mqtt.payloads import Health
from depthid.service.timings import DEFAULT_TIMINGS


def test_counts_go_out_with_health_and_never_cause_a_message():
    class Client(list):
        def publish_retained(self, _topic, payload):
            self.append(json.loads(payload))

    client, state = Client(), Health("streaming", "ok", None, 0, (), "1")
    report = HealthPublisher(client, "hall", DEFAULT_TIMINGS)
    for second in range(31):
        report.poll(state, {"faces_seen": second, "faces_named": second, "valid_pixels": second / 100}, second)
    assert [message["faces_seen"] for message in client] == [0, 30]
