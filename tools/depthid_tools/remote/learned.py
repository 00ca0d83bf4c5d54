"""Asks boards how strongly they match each person, and has them forget what they learned."""

import queue
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from depthid.errors import DepthidError
from depthid.identity.learning.overview import BoardMatches
from depthid.identity.learning.strength import RecentMatches
from depthid.service.rpc.messages import ForgetLearned, Forgotten, ListMatches, MatchList
from depthid_tools.remote.pairings import Board, paired

if TYPE_CHECKING:  # it is slow to import, and needless where no board is paired
    from depthid_tools.remote.rpc_client import RpcClient

PATIENCE_S = 3.0  # a listing is of use without the boards, so it does not wait long for them


def fetch_matches(client: "RpcClient") -> list[RecentMatches]:
    return client.ask(ListMatches(), MatchList).people


def forget_learned(client: "RpcClient", person_ids: Collection[str] | None = None) -> int:
    """Of everyone, if None. Returns the number of views that the board dropped."""
    return client.ask(ForgetLearned(None if person_ids is None else frozenset(person_ids)), Forgotten).views


def paired_matches(gallery: Path, patience_s: float = PATIENCE_S) -> tuple[BoardMatches, list[str]]:
    """From every paired board that uses this gallery, and a sentence for each that gave none."""
    try:
        boards = [board for board in paired() if Path(board.gallery).resolve() == gallery.resolve()]
    except DepthidError as error:
        return {}, [f"No recent matches: {error}"]
    answers: queue.SimpleQueue[tuple[str, list[RecentMatches] | str]] = queue.SimpleQueue()

    def ask(board: Board) -> None:
        from depthid_tools.remote.rpc_client import RpcClient

        try:
            with RpcClient(board) as client:
                answers.put((board.device, fetch_matches(client)))
        except (DepthidError, OSError) as error:
            answers.put((board.device, str(error)))

    results: dict[str, list[RecentMatches] | str] = {}
    for board in boards:
        results[board.device] = f"{board.device}: It did not answer within {patience_s:g} s."
        threading.Thread(target=ask, args=[board], daemon=True).start()  # an executor's would delay the exit
    deadline = time.monotonic() + patience_s
    with suppress(queue.Empty):
        for _ in boards:
            results.update([answers.get(timeout=max(0, deadline - time.monotonic()))])
    matches = {device: result for device, result in results.items() if not isinstance(result, str)}
    return matches, [f"No recent matches from {result}" for result in results.values() if isinstance(result, str)]
