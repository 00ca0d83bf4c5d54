"""The push benchmark's subject: `depthid run`, which also prints the time at which it finishes each frame."""

import time
from collections.abc import Sequence

from depthid.cli.main import main
from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.service.rpc import server


class TimedRpcServer(server.RpcServer):
    """An RPC server that also prints when each frame is done."""

    def observe(self, frame: Frame, sightings: Sequence[Sighting]) -> None:
        super().observe(frame, sightings)
        print(time.monotonic(), flush=True)


if __name__ == "__main__":
    server.RpcServer = TimedRpcServer  # type: ignore[misc]
    raise SystemExit(main())
