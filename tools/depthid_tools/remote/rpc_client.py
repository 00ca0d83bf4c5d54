"""The laptop's end of the encrypted request and response protocol."""

import queue
import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import Self, TypeVar

import msgspec

from depthid.errors import DepthidError
from depthid.service.mqtt.connection import Connection, Message
from depthid.service.mqtt.device_report import DeviceReport
from depthid.service.mqtt.topics import topic
from depthid.service.rpc.envelope import NO_CHALLENGE, PROTOCOL, Envelope, Notice, seal, unseal
from depthid.service.rpc.messages import Answer, AnyAnswer, Challenge, Describe, Refused, Request, Wait
from depthid_tools.remote.pairings import Board

HANDSHAKE_S = 8.0  # a busy board is slow over its first request; one that is offline is found out sooner
NO_STATUS_S = 2.0  # a broker hands over a retained status far sooner
NOTICE_S = 1.0  # an unencrypted notice may be forged, so a real answer gets this long to arrive
ANSWER_S = 20.0  # an SD card can stall a write for seconds
WAIT_S = 600.0  # a Pi that renews the codes of the largest gallery
BUSY_RETRY_S = 0.05
POLL_S = 0.1  # how soon a failure of the connection is noticed
IN_FLIGHT = 4  # hides the round trip, and keeps little ahead of the board's events

A = TypeVar("A", bound=Answer)


class BoardError(DepthidError):
    """A request to a board failed."""

    def __init__(self, board: Board, cause: str) -> None:
        super().__init__(f"{board.device}: {cause}")


class OfflineError(BoardError):
    """The board is not connected to the broker."""


class RefusedError(BoardError):
    """The board refused a request; the session can still be used."""


class RpcClient:
    """One encrypted session with a board, for one thread. After any error but `RefusedError`, open another."""

    def __init__(self, board: Board) -> None:
        self.board = board
        session = secrets.token_hex(16)
        self._requests, self._responses = (topic(board.device, kind, session) for kind in ("request", "response"))
        self._challenge, self._counter = NO_CHALLENGE, 0
        self._envelopes: queue.SimpleQueue[Envelope] = queue.SimpleQueue()
        self._accepted = 0  # the counter of the last answer, so that none is taken twice
        self._report = DeviceReport()
        self._notice: tuple[float, bytes] | None = None
        self._failure: BaseException | None = None
        try:
            self._connection = Connection(board.broker, self._receive)
        except DepthidError as error:
            raise BoardError(board, str(error)) from error
        try:
            self._handshake()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def ask(self, request: Request, kind: type[A], wait_s: float = WAIT_S) -> A:
        """Asks again for as long as the board says to wait."""
        deadline = time.monotonic() + wait_s
        while isinstance(answer := self._answer(self.send(request), ANSWER_S), Wait):
            if time.monotonic() > deadline:
                raise RefusedError(self.board, "It is still busy. Try again later.")
            time.sleep(BUSY_RETRY_S)
        return self._expect(answer, kind)

    def ask_each(self, requests: Iterable[Request], kind: type[A]) -> Iterator[A]:
        """Sends up to `IN_FLIGHT` requests ahead of their answers."""
        sent: deque[int] = deque()
        for request in requests:
            sent.append(self.send(request))
            if len(sent) >= IN_FLIGHT:
                yield self._expect(self._answer(sent.popleft(), ANSWER_S), kind)
        for counter in sent:
            yield self._expect(self._answer(counter, ANSWER_S), kind)

    def _handshake(self) -> None:
        device = self.board.device
        try:
            self._connection.subscribe(self._responses, topic(device, "status"), topic(device, "health"))
        except DepthidError as error:
            raise BoardError(self.board, f"{topic(device, '#')}: {error}") from error
        self._challenge = self._expect(self._answer(self.send(Describe()), HANDSHAKE_S), Challenge).challenge
        self._counter = self._accepted = 0

    def send(self, request: Request) -> int:
        """Does not wait for the answer, and returns the counter that the answer will carry."""
        self._counter += 1
        envelope = Envelope(self._challenge, self._counter, msgspec.msgpack.encode(request))
        sealed = seal(self.board.key, self._requests, envelope)
        self._connection.publish(self._requests, sealed).add_done_callback(self._sent)
        return self._counter

    def _sent(self, receipt: Future[None]) -> None:
        self._failure = self._failure or receipt.exception()

    def _receive(self, message: Message) -> None:
        if message.topic != self._responses:
            self._report.update(message)
        elif len(message.payload) == len(Notice.WRONG_KEY.encode()):
            self._notice = self._notice or (time.monotonic(), message.payload)
        else:
            envelope = unseal(self.board.key, self._responses, message.payload)
            if envelope and envelope.challenge == self._challenge and envelope.counter > self._accepted:
                self._accepted = envelope.counter
                self._envelopes.put(envelope)

    def _answer(self, counter: int, timeout_s: float) -> Answer:
        began = time.monotonic()
        while True:
            try:
                envelope = self._envelopes.get(timeout=POLL_S)
            except queue.Empty:
                self._check_session(time.monotonic() - began, timeout_s)
                continue
            if envelope.counter >= counter:  # earlier ones belong to requests that were given up
                break
        try:
            answer: Answer = msgspec.msgpack.decode(envelope.body, type=AnyAnswer)
        except (ValueError, RecursionError) as error:
            raise BoardError(self.board, "Its answer is from a later release. Upgrade depthid here.") from error
        if isinstance(answer, Refused):
            raise RefusedError(self.board, answer.cause)
        if isinstance(answer, Challenge) and self._challenge != NO_CHALLENGE:
            raise BoardError(self.board, "It has restarted meanwhile. Try again.")
        if envelope.counter > counter:
            raise BoardError(self.board, "The broker lost one of its answers. Try again.")
        return answer

    def _expect(self, answer: Answer, kind: type[A]) -> A:
        if not isinstance(answer, kind):
            raise BoardError(self.board, "Its answer does not fit the request. Install the same release on both.")
        return answer

    def _check_session(self, waited_s: float, timeout_s: float) -> None:
        """Raises once it is clear that no answer will come."""
        board, handshake = self.board, self._challenge == NO_CHALLENGE
        if self._failure:
            raise BoardError(board, f"{topic(board.device, 'request', '#')}: {self._failure}")
        if self._connection.lost.is_set():
            raise BoardError(board, f"The connection to {board.broker} was lost. Try again.")
        if self._report.online is False:
            raise OfflineError(board, "It is offline. Check its power and network.")
        if self._notice and time.monotonic() - self._notice[0] > NOTICE_S and (handshake or waited_s > HANDSHAKE_S):
            raise BoardError(board, _explain_notice(self._notice[1]))
        # `online` expires if board and broker lose power together. A broker that retains nothing never has it.
        no_status_s = NO_STATUS_S if self._connection.limits.retain else timeout_s
        if handshake and self._report.online is None and waited_s > no_status_s:
            raise OfflineError(
                board,
                f"It is offline, or unknown to {board.broker}. Check its name, "
                f"and that the broker's ACL lets this login read {topic(board.device, '#')}.",
            )
        if handshake and waited_s > NOTICE_S and self._report.has_key is False:
            raise BoardError(board, 'It has no key, so it takes no requests. Run "depthid keygen" there and pair.')
        if waited_s > timeout_s and not handshake:  # it has answered before, so the ACL is not the cause
            raise BoardError(board, "It does not answer any more. Check that it runs, and try again.")
        if waited_s > timeout_s:
            topics = f"{topic(board.device, 'request')} and {topic(board.device, 'response')}"
            raise BoardError(board, f"It does not answer. Check that it runs, and that the ACL allows {topics}.")


def _explain_notice(notice: bytes) -> str:
    if notice[0] != PROTOCOL:
        older = "on the board" if notice[0] < PROTOCOL else "here"
        return f"It speaks protocol {notice[0]} and this release {PROTOCOL}. Upgrade depthid {older}."
    return 'It has another key. Pair again, with the line that "depthid keygen --keep" prints there.'
