import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.service.mqtt.connection import Message
from depthid.service.rpc import auth
from depthid.service.rpc.envelope import MAX_MESSAGE_BYTES, NO_CHALLENGE, Envelope, Notice, seal, unseal
from depthid.service.rpc.messages import AnyAnswer, Done

KEY, SESSION = bytes(range(32)), "a" * 32


def request(challenge, counter, body=b"body", *, key=KEY, session=SESSION, device="hall", direction="request"):
    topic = f"depthid/{device}/{direction}/{session}"
    return Message(f"depthid/hall/request/{session}", seal(key, topic, Envelope(challenge, counter, body)), False)


class Board:
    def __init__(self):
        self.key, self.sent = KEY, []
        self.admit = auth.RequestAuthenticator(
            "hall", lambda: self.key, lambda *sent: self.sent.append(sent), lambda: 0.0
        ).admit
        self.challenge = self.greet(SESSION)

    def greet(self, session):
        assert self.admit(request(NO_CHALLENGE, 1, session=session)) is None
        return msgspec.msgpack.decode(unseal(KEY, *self.sent.pop()).body, type=AnyAnswer).challenge


def test_an_answer_is_bound_to_its_request_and_cannot_pass_for_one():
    board = Board()
    board.admit(request(board.challenge, 1)).reply(Done())
    topic, answer = board.sent[0]
    assert unseal(KEY, topic, answer) == Envelope(board.challenge, 1, msgspec.msgpack.encode(Done()))
    assert unseal(KEY, topic.replace("response", "request"), answer) is None


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 4)), max_size=30))
def test_each_session_is_admitted_once_and_in_order(attempts):
    board, last = Board(), {"a": 0, "b": 0}
    for session, counter in attempts:
        admitted = board.admit(request(board.challenge, counter, session=session * 32))
        assert bool(admitted) == (counter == last[session] + 1)
        last[session] += bool(admitted)


@pytest.mark.parametrize("flaw", [{"key": bytes(32)}, {"device": "porch"}, {"direction": "response"}])
def test_a_request_sealed_for_anything_else_is_refused(flaw):
    board = Board()
    assert board.admit(request(board.challenge, 1, **flaw)) is None
    assert [payload for _, payload in board.sent] == [Notice.WRONG_KEY.encode()]


def test_a_moved_retained_oversized_altered_or_cut_request_is_refused_and_costs_nothing():
    board = Board()
    good = request(board.challenge, 1)
    bad = [
        Message(good.topic.replace(SESSION, "b" * 32), good.payload, False),
        Message(good.topic, good.payload, True),
        request(board.challenge, 1, bytes(MAX_MESSAGE_BYTES)),
    ]
    for place, byte in enumerate(good.payload):
        altered = good.payload[:place] + bytes([byte ^ 1]) + good.payload[place + 1 :]
        bad += [Message(good.topic, altered, False), Message(good.topic, good.payload[:place], False)]
    assert not any(map(board.admit, bad))
    assert len(board.sent) == auth.NOTICES_PER_S
    assert board.admit(good).body == b"body"


@given(st.binary(max_size=200), st.sampled_from([SESSION, "", "x/y", SESSION + "\n"]))
def test_noise_is_refused(payload, session):
    assert Board().admit(Message(f"depthid/hall/request/{session}", payload, False)) is None


def test_a_request_from_before_a_restart_or_a_new_key_is_refused():
    board = Board()
    old = request(board.challenge, 1)
    assert Board().admit(old) is None
    board.key = bytes(32)
    assert board.admit(old) is None


def test_a_repeated_greeting_is_not_answered():
    board = Board()
    board.admit(request(NO_CHALLENGE, 1))
    assert board.sent == []


def test_forgetting_old_sessions_does_not_let_them_be_replayed(monkeypatch):
    monkeypatch.setattr(auth, "MAX_SESSIONS", 1)
    board = Board()
    assert board.admit(old := request(board.challenge, 1))
    assert board.greet("b" * 32) != board.challenge
    assert board.admit(old) is None
