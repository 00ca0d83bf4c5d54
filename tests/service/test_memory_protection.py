import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from depthid.service.memory import swap_problem
from depthid.service.systemd import SystemdNotifier

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux alone has these limits")

HEADING = "Filename\tType\tSize\tUsed\tPriority\n"
PROGRAM = """
import mmap, pathlib
from depthid.service.memory import protect_memory, resident_mb
untouched = mmap.mmap(-1, 100 << 20, mmap.MAP_PRIVATE)
before = resident_mb()
protect_memory()
later = mmap.mmap(-1, 100 << 20, mmap.MAP_PRIVATE)
frame = b"x" * (20 << 20)
sizes = dict(line.split()[:2] for line in pathlib.Path("/proc/self/smaps_rollup").read_text().splitlines())
print(resident_mb() - before, int(sizes["Locked:"]) / 1000, open("/proc/self/coredump_filter").read())
"""


def may_lock():
    return int(Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0], 16) >> 14 & 1


def test_touched_pages_are_locked_no_others_are_loaded_and_no_core_is_dumped():
    grown, locked, dumped = map(float, subprocess.check_output([sys.executable, "-c", PROGRAM]).split())
    assert (20 < grown < 25, dumped) == (True, 0)
    if may_lock():
        assert locked > 20


@pytest.mark.parametrize(
    ("locked_kb", "swaps", "swap_max", "reported"),
    [
        (0, "/var/swap file 524284 0 -2\n", None, True),
        (0, "/dev/zram0 partition 2097148 0 100\n", None, True),
        (0, "/var/swap file 524284 0 -2\n", "max\n", True),
        (0, "/var/swap file 524284 0 -2\n", "0\n", False),
        (0, "", None, False),
        (400000, "/var/swap file 524284 0 -2\n", None, False),
    ],
)
def test_swap_is_a_problem_only_if_it_can_take_these_pages(tmp_path, locked_kb, swaps, swap_max, reported):
    files = {
        "proc/self/status": f"Name:\tdepthid\nVmLck:\t{locked_kb:8} kB\n",
        "proc/self/cgroup": "0::/system.slice/depthid@hall.service\n",
        "proc/swaps": HEADING + swaps,
        "sys/fs/cgroup/system.slice/depthid@hall.service/memory.swap.max": swap_max,
    }
    for name, text in files.items():
        if text:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
    assert ("Faces can reach the disk" in (swap_problem(tmp_path) or "")) == reported


@pytest.mark.parametrize(("limit", "message"), [("1", b"WATCHDOG=trigger"), ("100000", b"WATCHDOG=1")])
def test_a_daemon_over_its_memory_limit_asks_for_a_restart(monkeypatch, limit, message):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0depthid-test-{os.getpid()}")
        systemd.settimeout(5)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@depthid-test-{os.getpid()}")
        monkeypatch.setenv("WATCHDOG_USEC", "30000000")
        monkeypatch.setenv("DEPTHID_MEMORY_MAX_MB", limit)
        SystemdNotifier().feed_watchdog(0.0)
        assert systemd.recv(100) == message
