"""Floods, stale commands, and two boards with one name."""

import socket
from contextlib import ExitStack, closing

from depthid.service.mqtt.client import ReconnectingClient
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.mqtt.subscription import BURST, RATE_PER_S, REPORTED_S, SUSPENSION_S, Subscription
from tests.broker import TIMEOUT_S, until
from tests.service.expect import EVENT
from tests.service.mqtt.board import running


def test_two_daemons_with_one_name_say_so(broker, tmp_path):
    with running(broker.url, tmp_path) as first, running(broker.url, tmp_path) as second:
        until(lambda: all("also named hall" in board.problems() for board in (first, second)), 20)


def test_a_retained_command_does_not_pause(broker, tmp_path):
    with broker.listen() as heard, running(broker.url, tmp_path) as board:
        heard.publish("depthid/hall/pause/set", b"ON", retain=True)
        board.client.publish("after", b"").result(TIMEOUT_S)  # confirmed behind the command
        board.poll()
        assert not board.pause.on
        heard.publish("depthid/hall/pause/set", b"ON")
        board.until(lambda: board.pause.on)


def test_a_flood_suspends_its_topic_and_events_keep_flowing(broker, tmp_path, monkeypatch):
    monkeypatch.setattr("depthid.service.mqtt.subscription.SUSPENSION_S", 1.0)
    name = "depthid/hall/pause/set"
    junk = bytes([0x30, 2 + len(name) + 4, 0, len(name)]) + name.encode() + b"junk"
    with ExitStack() as stack:
        heard = stack.enter_context(broker.listen(EVENT))
        board = stack.enter_context(running(broker.url, tmp_path))
        sender = stack.enter_context(socket.create_connection(("127.0.0.1", broker.port)))
        sender.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
        connection = board.client.connection
        for count in range(1, 11):
            sender.sendall(junk * 10_000)
            board.identify()
            board.until(lambda count=count: len(heard.on(EVENT)) == count)
        assert f"{name} is flooded" in board.problems()
        assert not connection.lost.is_set()
        board.until(lambda: heard.publish(name, b"ON") or board.pause.on)


def test_requests_that_are_answered_are_no_flood(broker):
    client, answers = ReconnectingClient(BrokerConfig.at(broker.url), "hall"), []
    client.subscribe("depthid/hall/request/#", lambda _: answers.append(client.publish("depthid/hall/response/a", b"")))
    client.start()
    with closing(client), broker.listen("nothing") as laptop:
        until(lambda: client.poll(0))
        for _ in range(3 * BURST):
            laptop.publish("depthid/hall/request/a", b"")
        until(lambda: len(answers) == 3 * BURST, 10)


def test_a_subscription_takes_a_burst_and_a_steady_rate_and_no_more():
    subscription = Subscription("a", print)
    assert all(subscription.admit(count / RATE_PER_S) for count in range(10 * BURST))
    assert sum(subscription.admit(200) for _ in range(2 * BURST)) == BURST
    assert not subscription.resume(200 + SUSPENSION_S - 0.1)
    assert subscription.resume(200 + SUSPENSION_S)
    assert subscription.admit(200 + SUSPENSION_S)
    assert subscription.problem(200 + REPORTED_S)
    assert not subscription.problem(201 + REPORTED_S)
