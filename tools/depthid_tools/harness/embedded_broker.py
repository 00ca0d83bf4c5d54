"""A throwaway broker on loopback, for machines that have none installed."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from depthid.service.mqtt.config import BrokerConfig
from depthid_tools.harness.processes import LOOPBACK, free_port


@contextmanager
def embedded_broker() -> Iterator[BrokerConfig]:
    """It runs in a thread, and speaks MQTT 3.1.1 only. `str(broker)` is its address."""
    address = BrokerConfig(LOOPBACK, free_port(), mqtt5=False)
    started: Future[None] = Future()
    finished: Future[None] = Future()
    with ThreadPoolExecutor(1) as thread:
        serving = thread.submit(asyncio.run, _serve(address, started, finished))
        try:
            wait([started, serving], return_when=FIRST_COMPLETED)
            if serving.done():
                serving.result()
            yield address
        finally:
            finished.set_result(None)


async def _serve(address: BrokerConfig, started: Future[None], finished: Future[None]) -> None:
    from amqtt.broker import Broker as Server

    server = Server(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"{address.host}:{address.port}"}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )
    await server.start()
    started.set_result(None)
    await asyncio.wrap_future(finished)
    await server.shutdown()
