"""Receives a push again and again in a forked process, which is killed at a seeded line of its work each time.

Prints the revision that a board would find after each: killed_pushes.py OLD NEW FOLDER
"""

import os
import random
import shutil
import signal
import sys
import threading
from pathlib import Path

from depthid.identity.gallery.format import read_manifest
from depthid.service.rpc import messages
from depthid.service.rpc.handlers import transfer
from depthid.service.rpc.handlers.transfer import Transfers
from depthid_tools.remote.push import GalleryUpload

transfer.ANSWER_S = 60  # so that every run takes the same lines, however slow the machine
POINTS = 100
CHUNK = 20_000
old, new, folder = map(Path, sys.argv[1:])
held, upload = folder / "people.gallery", GalleryUpload.of(new)


def receive(fatal_line=None):
    """Returns how many lines of the transfer and of the file's replacement were run."""
    lines = 0

    def trace(frame, event, _):
        nonlocal lines
        if not frame.f_code.co_filename.endswith(("transfer.py", "atomic_file.py")):
            return None
        lines += event == "line"
        if lines == fatal_line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    transfers = Transfers(held, "hall", "", lambda: upload.offer.revision)
    threading.settrace(trace)
    sys.settrace(trace)
    transfers.offer("laptop", upload.offer, 0)
    for start in range(0, len(upload.data), CHUNK):
        transfers.chunk("laptop", messages.Chunk(upload.data[start : start + CHUNK]), 0)
    transfers.commit("laptop", messages.Commit(False), 0)
    sys.settrace(None)
    threading.settrace(None)
    return lines


shutil.copy(old, held)
for point in random.Random(5).sample(range(1, receive()), POINTS):
    shutil.copy(old, held)
    if not (child := os.fork()):
        receive(point)
        os._exit(0)
    killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
    Transfers(held, "hall", "", lambda: None)
    print(read_manifest(held).revision, killed, *os.listdir(folder))  # noqa: PTH208
