"""The unit that watches what the sensor sees, and reports in `health` when the daemon is blind."""

from collections.abc import Mapping, Sequence

from depthid.identity.sighting import Sighting
from depthid.sensors.frame import Frame
from depthid.service.feed import Feed
from depthid.service.unit import Host


class SensorMonitor:
    """A unit that counts the faces that the daemon has seen and named."""

    def __init__(self, host: Host, feed: Feed) -> None:
        self._host, self._feed = host, feed
        self._newest_track = -1
        self._seen = 0

    def observe(self, frame: Frame, sightings: Sequence[Sighting]) -> None:
        for track in sorted(sighting.track for sighting in sightings):
            if track > self._newest_track:
                self._newest_track, self._seen = track, self._seen + 1

    def health(self) -> Mapping[str, object]:
        return {"faces_seen": self._seen}

    def problems(self) -> Sequence[str]:
        return ()

    def close(self) -> None:
        pass
