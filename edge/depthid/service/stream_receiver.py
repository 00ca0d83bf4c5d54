"""Reads a stream for the daemon, on a thread that lasts as long as the process.

The pipe stays open and drained through a pause or a change of settings. Closing it would kill the writer,
and leaving it unread would give old frames afterwards.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import FileIO
from pathlib import Path

from depthid.errors import DepthidError
from depthid.kernels.arrays import U16x2
from depthid.sensors.pgm_stream import PgmReader
from depthid.sensors.stream import STANDARD_INPUT, label_of, no_frames, open_pipe

WRITER_POLL_S = 0.05  # a pipe gives no sign when a writer opens it
HELD_S = 0.5  # a read that has waited this long shows that a writer has the pipe open
REOPEN_S = 0.5


class StreamReceiver:
    """Keeps a stream's newest image while someone listens, and says what is wrong when none comes."""

    def __init__(self, source: str) -> None:
        self.ended = False  # only standard input does, since no other writer can follow
        self.fault: DepthidError | None = None  # the first since the last good frame, as the rest follow from it
        self._source, self._label = source, label_of(source)
        self._listening = False
        self._writerless_at = time.monotonic()  # when the pipe was last seen to have no writer
        self._unreported: DepthidError | None = None
        self._image: U16x2 | None = None
        self._changed = threading.Condition(threading.Lock())
        self._thread = threading.Thread(target=self._run, name="stream", daemon=True)

    @staticmethod
    @cache
    def of(source: str) -> "StreamReceiver":
        """The same one for every daemon that this process builds."""
        return StreamReceiver(source)

    @contextmanager
    def listening(self) -> Iterator[None]:
        self._listening = True
        if self._thread.ident is None:
            self._thread.start()
        try:
            yield
        finally:
            with self._changed:
                self._listening, self._image, self._unreported = False, None, None

    def take(self, timeout_s: float) -> U16x2 | None:
        """Raises each new fault once, before any image that came after it, and EOFError at the end."""
        with self._changed:
            self._changed.wait_for(lambda: self._image is not None or self._unreported or self.ended, timeout_s)
            fault, self._unreported = self._unreported, None
            if fault:
                raise fault
            image, self._image = self._image, None
            if image is None and self.ended:
                raise EOFError
            return image

    def silence(self) -> DepthidError:
        """Why no frame comes."""
        if fault := self.fault:
            return DepthidError(*fault.args)  # raised again and again, one error would gather an endless traceback
        if time.monotonic() - self._writerless_at > HELD_S:
            return DepthidError(
                f"the writer to {self._label} has stalled, and sends no frames. Check it and its camera."
            )
        return DepthidError(f"no program is writing frames to {self._label}. Start the one that reads your camera.")

    def _run(self) -> None:
        while not self.ended:
            try:
                with open_pipe(self._source, wait=False) as pipe:
                    self._receive(pipe)
            except DepthidError as error:
                self._note_fault(str(error))
            except OSError as error:
                self._note_fault(f"{self._label} cannot be read ({error.strerror}). It should be a named pipe.")
            if self._source == STANDARD_INPUT:
                with self._changed:
                    self.ended = True
                    self._changed.notify()
            else:
                time.sleep(REOPEN_S)

    def _receive(self, pipe: FileIO) -> None:
        reader = PgmReader(pipe.readinto)
        if self._source == STANDARD_INPUT:
            if not self._read_writer(reader) and not self.fault:
                raise no_frames(self._source)
            return
        # A writer may remove the pipe and make it again.
        while os.path.samestat(os.fstat(pipe.fileno()), Path(self._source).stat()):
            self.fault = None
            self._read_writer(reader)
            time.sleep(WRITER_POLL_S)

    def _read_writer(self, reader: PgmReader) -> int:
        """Until the writer leaves, which is at once if there is none. Returns the number of good frames."""
        count, in_step = 0, True
        while True:
            try:
                image = reader.read()
            except DepthidError as error:
                in_step = False
                self._note_fault(f"{self._label}: {error}")
                continue
            if image is None:
                self._writerless_at = time.monotonic()
                return count
            # Only the header after it shows that an image had the right length, so the first after a fault is dropped.
            if in_step:
                count += 1
                self._put(image)
            in_step = True

    def _put(self, image: U16x2) -> None:
        with self._changed:
            self.fault, self._image = None, image if self._listening else None
            self._changed.notify()

    def _note_fault(self, fault: str) -> None:
        with self._changed:
            if self.fault is None:
                self.fault = DepthidError(fault)
                self._unreported = self.fault if self._listening else None
            self._image = None
            self._changed.notify()
