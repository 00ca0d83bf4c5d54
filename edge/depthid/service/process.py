"""The daemon as a process: signals, reloading, and how it ends."""

import logging
import os
import signal
import time
from collections.abc import Callable, Sequence
from typing import NoReturn

from depthid.errors import DepthidError
from depthid.identity.models import Models
from depthid.sensors.clip import Clip
from depthid.sensors.sources import open_clips
from depthid.service.daemon import Daemon
from depthid.service.history.extension import HistoryExtension
from depthid.service.history.files import move_history
from depthid.service.home_assistant.discovery import config_topic
from depthid.service.learning import Learning
from depthid.service.monitor.extension import SensorMonitor
from depthid.service.mqtt.connection import tls_context
from depthid.service.mqtt.payloads import SensorState
from depthid.service.retirement import clear, retire
from depthid.service.settings import Settings
from depthid.service.systemd import SystemdNotifier
from depthid.service.timings import DEFAULT_TIMINGS, Timings

DRIVER_HUNG = 75  # EX_TEMPFAIL: systemd should start the daemon again

log = logging.getLogger(__name__)


class Process:
    """Runs a `Daemon` until it is told to stop, and replaces it when the settings change."""

    def __init__(
        self,
        read_settings: Callable[[], Settings],
        models: Models,
        *,
        loop: bool,
        timings: Timings = DEFAULT_TIMINGS,
        open_source: Callable[[str, str | None, bool], Sequence[Clip]] = open_clips,
    ) -> None:
        self._read_settings, self._open_source = read_settings, open_source
        self._models, self._loop, self._timings = models, loop, timings
        self._notifier = SystemdNotifier()
        self._stopping = self._reloading = False
        for name in ("SIGTERM", "SIGINT", "SIGHUP"):
            if name in signal.Signals.__members__:  # Windows, where the demo may run, has no SIGHUP
                signal.signal(signal.Signals[name], self._note_signal)
        settings = read_settings()
        self._daemon = self._build_daemon(settings)
        self._settings, self._inputs = settings, _inputs(settings)

    def run(self) -> None:
        self._daemon.start()
        self._notifier.notify("READY=1")
        while not self._stopping and self._daemon.step():
            self._notifier.feed_watchdog(time.monotonic())
            if self._reloading:
                self._reloading = False
                self._reload()
        self._notifier.notify("STOPPING=1")
        capture = self._daemon.capture
        hung = capture.state() is SensorState.HUNG
        if not self._daemon.close(quickly=self._stopping or hung) or hung:
            _abandon_driver(0 if self._stopping else DRIVER_HUNG)
        if capture.failure:
            raise capture.failure

    def _build_daemon(self, settings: Settings) -> Daemon:
        """Checks all that the settings name, and starts nothing."""
        if settings.broker.tls:
            tls_context(settings.broker)
        clips = self._open_source(settings.source, settings.camera, settings.mirrored)
        daemon = Daemon(settings, self._models, clips, loop=self._loop, timings=self._timings)
        daemon.extensions.append(SensorMonitor(daemon, daemon.capture, self._timings))
        learning = Learning(daemon, settings.learned_file, learn=settings.learn, timings=self._timings)
        daemon.extensions.append(learning)
        daemon.gallery_watcher.before_use.append(learning.use)
        history = HistoryExtension(settings, self._models, lambda: daemon.gallery_watcher.latest, self._timings)
        daemon.extensions.append(history)
        if settings.key:
            from depthid.service.rpc.handlers.learning import serve_learning
            from depthid.service.rpc.server import RpcServer

            daemon.extensions.append(server := RpcServer(daemon, settings.key))
            serve_learning(server, learning)
            history.serve(server)
        return daemon

    def _reload(self) -> None:
        try:
            settings = self._read_settings()
            inputs = _inputs(settings)
            successor = self._build_daemon(settings) if inputs != self._inputs else None
        except (DepthidError, OSError) as error:
            self._daemon.settings_problem = f"{error} The earlier settings still apply."
            log.error("%s", self._daemon.settings_problem)
            successor = None
        else:
            self._daemon.settings_problem = None
        if successor is None:
            self._daemon.gallery_watcher.invalidate()
            return
        log.info("The settings changed.")
        if not self._daemon.close():
            _abandon_driver(DRIVER_HUNG)
        successor.outbox.take_over(self._daemon.outbox)
        _clear_former_topics(self._settings, settings)
        move_history(self._settings.history_file, settings.history_file)
        self._daemon, self._settings, self._inputs = successor, settings, inputs
        successor.start()

    def _note_signal(self, number: int, _frame: object) -> None:
        if number in (signal.SIGTERM, signal.SIGINT):
            self._stopping = True
        else:
            self._reloading = True


def _inputs(settings: Settings) -> object:
    """What a running daemon was built from. A new key must shut out the old one."""
    return settings, settings.key and settings.key.read_bytes()


def _clear_former_topics(old: Settings, new: Settings) -> None:
    """They hold people's names, and nothing would ever update them."""
    try:
        if new.device != old.device:
            retire(old.broker, old.device, old.discovery_prefix)
        elif new.discovery_prefix != old.discovery_prefix:
            clear(old.broker, [config_topic(old.discovery_prefix, old.device)])
    except DepthidError as error:
        log.warning('Could not clear the former topics; "depthid retire" can. %s', error)


def _abandon_driver(status: int) -> NoReturn:
    """A thread stuck in a driver cannot be stopped, and the driver's own clean-up at exit would wait for it."""
    log.error("The sensor's driver does not respond, so the daemon exits without closing it.")
    logging.shutdown()
    os._exit(status)
