"""One sealed session with a board."""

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
from depthid.service.mqtt.topics import OFFLINE, topic
from depthid.service.rpc.envelope import NO_CHALLENGE, PROTOCOL, Envelope, Notice, seal, unseal
from depthid.service.rpc.messages import Answer, AnyAnswer, Challenge, Describe, Refused, Request, Wait
from depthid_tools.remote.pairings import Board

GREETING_S = 8.0  # a busy board is slow over its first request; one that is offline is found out sooner
UNHEARD_OF_S = 2.0  # a broker hands over a retained status far sooner
NOTICE_S = 1.0  # that a real answer is given to overtake a notice, which may be forged
ANSWER_S = 20.0  # an SD card can stall a write for seconds
WAIT_S = 600.0  # a Pi that renews the codes of the largest gallery
ASK_AGAIN_S = 0.05
LOOK_S = 0.1  # how soon a failure of the connection is noticed
IN_FLIGHT = 4  # hides the round trip, and keeps little ahead of the board's events

A = TypeVar("A", bound=Answer)


class BoardError(DepthidError):
    def __init__(self, board: Board, cause: str) -> None:
        super().__init__(f"{board.device}: {cause}")


class OfflineError(BoardError):
    pass


class RefusedError(BoardError):
    """The board said no, and the line is still good."""


class RpcClient:
    """For one thread. After any error but `RefusedError`, open another."""

    def __init__(self, board: Board) -> None:
        self.board = board
        session = secrets.token_hex(16)
        self._out, self._back = (topic(board.device, direction, session) for direction in ("request", "response"))
        self._challenge, self._counter = NO_CHALLENGE, 0
        self._letters: queue.SimpleQueue[Envelope] = queue.SimpleQueue()
        self._accepted = 0  # the counter of the last answer, so that none is taken twice
        self._heard: dict[str, bytes] = {}
        self._notice: tuple[float, bytes] | None = None
        self._failure: BaseException | None = None
        try:
            self._connection = Connection(board.broker, self._receive)
        except DepthidError as error:
            raise BoardError(board, str(error)) from error
        try:
            self._greet()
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
        while isinstance(answer := self._answer(self._send(request), ANSWER_S), Wait):
            if time.monotonic() > deadline:
                raise RefusedError(self.board, "It is still busy. Try again later.")
            time.sleep(ASK_AGAIN_S)
        return self._expect(answer, kind)

    def tell(self, request: Request) -> None:
        """Without waiting for the answer."""
        self._send(request)

    def ask_each(self, requests: Iterable[Request], kind: type[A]) -> Iterator[A]:
        """Keeps a few on their way at once."""
        sent: deque[int] = deque()
        for request in requests:
            sent.append(self._send(request))
            if len(sent) >= IN_FLIGHT:
                yield self._expect(self._answer(sent.popleft(), ANSWER_S), kind)
        for counter in sent:
            yield self._expect(self._answer(counter, ANSWER_S), kind)

    def _greet(self) -> None:
        device = self.board.device
        try:
            self._connection.subscribe(self._back, topic(device, "status"), topic(device, "health"))
        except DepthidError as error:
            raise BoardError(self.board, f"{topic(device, '#')}: {error}") from error
        self._challenge = self._expect(self._answer(self._send(Describe()), GREETING_S), Challenge).challenge
        self._counter = self._accepted = 0

    def _send(self, request: Request) -> int:
        self._counter += 1
        letter = Envelope(self._challenge, self._counter, msgspec.msgpack.encode(request))
        self._connection.publish(self._out, seal(self.board.key, self._out, letter)).add_done_callback(self._sent)
        return self._counter

    def _sent(self, receipt: Future[None]) -> None:
        self._failure = self._failure or receipt.exception()

    def _receive(self, message: Message) -> None:
        if message.topic != self._back:
            self._heard[message.topic.rpartition("/")[2]] = message.payload
        elif len(message.payload) == len(Notice.WRONG_KEY.encode()):
            self._notice = self._notice or (time.monotonic(), message.payload)
        else:
            letter = unseal(self.board.key, self._back, message.payload)
            if letter and letter.challenge == self._challenge and letter.counter > self._accepted:
                self._accepted = letter.counter
                self._letters.put(letter)

    def _answer(self, counter: int, timeout_s: float) -> Answer:
        began = time.monotonic()
        while True:
            try:
                letter = self._letters.get(timeout=LOOK_S)
            except queue.Empty:
                self._check(time.monotonic() - began, timeout_s)
                continue
            if letter.counter >= counter:  # earlier ones belong to requests that were given up
                break
        try:
            answer: Answer = msgspec.msgpack.decode(letter.body, type=AnyAnswer)
        except (ValueError, RecursionError) as error:
            raise BoardError(self.board, "Its answer is from a later release. Upgrade depthid here.") from error
        if isinstance(answer, Refused):
            raise RefusedError(self.board, answer.cause)
        if isinstance(answer, Challenge) and self._challenge != NO_CHALLENGE:
            raise BoardError(self.board, "It has restarted meanwhile. Try again.")
        if letter.counter > counter:
            raise BoardError(self.board, "The broker lost one of its answers. Try again.")
        return answer

    def _expect(self, answer: Answer, kind: type[A]) -> A:
        if not isinstance(answer, kind):
            raise BoardError(self.board, "Its answer does not fit the request. Give it and this laptop one release.")
        return answer

    def _check(self, waited_s: float, timeout_s: float) -> None:
        """Raises once it is clear that no answer will come."""
        board, greeting = self.board, self._challenge == NO_CHALLENGE
        if self._failure:
            raise BoardError(board, f"{topic(board.device, 'request', '#')}: {self._failure}")
        if self._connection.lost.is_set():
            raise BoardError(board, f"The connection to {board.broker} was lost. Try again.")
        if self._heard.get("status") == OFFLINE:
            raise OfflineError(board, "It is offline. Check its power and network.")
        if self._notice and time.monotonic() - self._notice[0] > NOTICE_S and (greeting or waited_s > GREETING_S):
            raise BoardError(board, _meaning(self._notice[1]))
        # `online` expires if board and broker lose power together. A broker that retains nothing never has it.
        unheard_of_s = UNHEARD_OF_S if self._connection.limits.retain else timeout_s
        if greeting and not self._heard.get("status") and waited_s > unheard_of_s:
            raise OfflineError(
                board,
                f"It is offline, or unknown to {board.broker}. Check its name, "
                f"and that the broker's ACL lets this login read {topic(board.device, '#')}.",
            )
        if greeting and waited_s > NOTICE_S and b'"preview"' not in self._heard.get("health", b'"preview"'):
            raise BoardError(board, 'It has no key, so it takes no requests. Run "depthid keygen" there and pair.')
        if waited_s > timeout_s:
            topics = f"{topic(board.device, 'request')} and {topic(board.device, 'response')}"
            raise BoardError(board, f"It does not answer. Check that it runs, and that the ACL allows {topics}.")


def _meaning(notice: bytes) -> str:
    if notice[0] != PROTOCOL:
        older = "on the board" if notice[0] < PROTOCOL else "here"
        return f"It speaks protocol {notice[0]} and this release {PROTOCOL}. Upgrade depthid {older}."
    return 'It has another key. Pair again, with the line that "depthid keygen --keep" prints there.'
