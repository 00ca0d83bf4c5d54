"""The board's answers about what it has learned. No learned view ever leaves it."""

from depthid.service.learning import Learning
from depthid.service.rpc.messages import ForgetLearned, Forgotten, ListMatches, MatchList
from depthid.service.rpc.server import RpcServer

MAX_LISTED = 500  # people; so many fit one message, even with the longest ids


def serve_learning(server: RpcServer, learning: Learning) -> None:
    server.handle(ListMatches, lambda _: MatchList(learning.recent_matches()[:MAX_LISTED]))
    server.handle(ForgetLearned, lambda request: Forgotten(learning.forget(request.person_ids)))
