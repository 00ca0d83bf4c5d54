"""Input that claims, or is, far more than a frame needs. Each is read in a process with capped memory and time."""

import json
import os
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from tests.sensors.formats.test_ros_bag import DEPTH, INFO, image, info, write_bag
from tests.sensors.samples import CAMERA, MILLIMETRES, png, tiff

PROGRAM = """
import json, os, resource, sys, time
import pypcd4, rosbags.highlevel, yaml
from depthid.errors import DepthidError
from depthid.sensors.sources import open_clips

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (60 << 20),) * 2)
for source in sys.argv[1:]:
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 5, resource.RLIM_INFINITY))
    camera = f"{source}/camera.yaml" if os.path.exists(f"{source}/camera.yaml") else None
    try:
        outcome = f"{sum(1 for clip in open_clips(source, camera) for _ in clip.frames())} frames"
    except DepthidError as error:
        outcome = str(error)
    print(json.dumps(outcome))
"""
PCD = b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS %d\nDATA %b\n"
PLY = b"ply\nformat %b 1.0\nelement vertex %d\nproperty float x\nproperty float y\nproperty float z\nend_header\n"
LONG = 180_000_000
# name: its first bytes, its size if it goes on, and the outcome
FILES = {
    "long.pgm": (b"P2 100 100 65535\n" + b"1 " * 10**6, LONG, "more than the 10,000 values"),
    "blank.pgm": (b"P2 100 100 65535\n" + b" " * 10**7, LONG, "far too long"),
    "padded.pgm": (b"P5 640 480 65535\n", LONG, "1 frames"),
    "long.pcd": (PCD % (9, b"ascii") + b"1 1 1\n" * 10**6, LONG, "more than the 27 values"),
    "long.ply": (PLY % (b"ascii", 9) + b"1 1 1\n" * 10**6, LONG, "more than the 27 values"),
    "packed.pcd": (PCD % (9, b"binary_compressed") + struct.pack("<II", 4, 4 * 10**9) + b"1234", 0, "it claims"),
    "packed-fits.pcd": (PCD % (8 * 10**6, b"binary_compressed") + struct.pack("<II", 4, 96 * 10**6), 0, "it claims"),
    "packed-long.pcd": (PCD % (9, b"binary_compressed") + struct.pack("<II", 2 * 10**8, 108), 0, "holds 0 of"),
    "wide.pcd": (PCD.replace(b"4 4 4", b"4 4 4000000000") % (1, b"binary"), 0, "holds 0 of"),
    "many.ply": (PLY % (b"binary_little_endian", 4 * 10**9), 0, "the limit is"),
    "header.npy": (b"\x93NUMPY\2\0\xff\xff\xff\xff", LONG, "header is too long"),
    "huge.png": (b"", 1 << 32, "over 256 MB"),
    "huge.tif": (
        tiff(MILLIMETRES).replace(b"\0\1\4\0\1\0\0\0\x08\0\0\0", b"\0\1\4\0\1\0\0\0\0\0\0\1"),
        0,
        "the limit is",
    ),
}
OTHERS = {
    "bomb.npz": "the limit is",
    "stack.npy": "500 frames",
    "stack.npz": "150 frames",
    "long.bag": "150 frames",
    "linked": "12 frames",
    "deep": "more than 64 deep",
    "pipe": "1 frames",
    "loop": "leads nowhere",
    "nested": "nested too deeply",
    "aliases": "no usable intrinsics",
}


def npy_header(file, *shape):
    np.lib.format.write_array_header_1_0(file, {"descr": "<u2", "fortran_order": False, "shape": shape})


def write_long_clips(folder):
    with (folder / "stack.npy").open("wb") as file:
        npy_header(file, 500, 480, 640)
        file.truncate(file.tell() + 500 * 480 * 640 * 2)
    for name, shape, size in (("bomb.npz", (50_000, 50_000), 99), ("stack.npz", (150, 480, 640), 150 * 480 * 640 * 2)):
        with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:  # noqa: SIM117
            with archive.open("depth.npy", "w") as file:
                npy_header(file, *shape)
                file.write(bytes(size))
    write_bag(folder / "long.bag", {DEPTH: image(np.zeros((480, 640), "u2")), INFO: info(size=(640, 480))}, 150)


def write_folders(folder):
    for one in range(12):
        png(folder / f"linked/{one}/0.png")
        for other in range(12):
            (folder / f"linked/{one}/to{other}").symlink_to(f"../{other}")
    (folder / "linked/out").symlink_to("..")
    subprocess.run(["mkdir", "-p", folder / ("deep" + "/d" * 1500)], check=True)
    os.mkfifo(png(folder / "pipe/0.png").with_name("1.png"))
    png(folder / "loop/0.png").with_name("1.png").symlink_to("1.png")
    png(folder / "nested/0.png").with_name("camera.yaml").write_text("K: " + "[" * 60_000)
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
    png(folder / "aliases/0.png").with_name("camera.yaml").write_text(f"a0: &a0 1\n{doubling}K: *a40\n")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "camera.toml").write_text(CAMERA)
    for name, (start, size, _) in FILES.items():
        (folder / name).write_bytes(start)
        os.truncate(folder / name, size or len(start))  # sparse, so it costs no disk
    write_long_clips(folder)
    write_folders(folder)
    names = [*FILES, *OTHERS]
    result = subprocess.run([sys.executable, "-c", PROGRAM, *names], cwd=folder, capture_output=True, text=True)
    subprocess.run(["rm", "-r", folder], check=True)  # shutil's recursion cannot go so deep
    assert result.returncode == 0, result.stdout + result.stderr
    return dict(zip(names, map(json.loads, result.stdout.splitlines()), strict=True))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
@pytest.mark.parametrize(("name", "expected"), ({name: case[2] for name, case in FILES.items()} | OTHERS).items())
def test_it_is_refused_or_streamed_within_60_mb_and_5_seconds(outcomes, name, expected):
    assert expected in outcomes[name]
