"""Times each way into depthid on a usual input and on ten times that: `python -m tests.interface_times DATA [PART...]`.

DATA is the folder of the project's real recordings. The parts are python, formats, history and page.
"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import depthid
from depthid.api.arguments import shipped_models
from depthid.identity.gallery.store import read_roster
from depthid.identity.pipeline import Recogniser
from depthid.sensors.frame import linear_metres
from depthid.service.history.store import HistoryStore
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.rpc.keys import read_key, write_new_key
from depthid.service.rpc.messages import StoredVisit
from depthid.service.settings import load_settings
from depthid.vision.face_detector import FaceDetector
from depthid_tools.bench.fixtures import PEOPLE, BenchFixtures
from depthid_tools.bench.footage import Footage, to_and_fro
from depthid_tools.harness.processes import DaemonProcess, Mosquitto
from depthid_tools.remote.pairings import Board
from depthid_tools.ui.api import Api
from depthid_tools.ui.server import Server
from tests.broker import until
from tests.sensors import samples
from tests.sensors.formats import test_ros_bag as ros

FRAMES, VISITS, MEMBERS = 10, 10_000, 100  # the usual sizes


def command(*words, stdin=None):
    """The processor time that a depthid command takes, start-up included, and what it prints."""
    before = os.times()
    done = subprocess.run([sys.executable, "-m", "depthid", *map(str, words)], stdin=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return sum(os.times()[2:4]) - sum(before[2:4]), done.stdout


def in_millimetres(frame):
    return replace(frame, values=np.rint(1000 * frame.depth()).astype(np.uint16), metres=linear_metres(0.001))


def python(fixtures):
    """Each frame goes to every pipeline, in random order, so that the machine and its caches are the same for all."""
    frames, gallery = [in_millimetres(frame) for frame in fixtures.footage.person], fixtures.gallery(PEOPLE)
    lens = {key: getattr(frames[0].camera, key) for key in ("fx", "fy", "cx", "cy")}
    inner = Recogniser(fixtures.models, read_roster(gallery, fixtures.models), skip_best=False)
    kinds = {kind: depthid.Camera(**lens, depth_unit_m=0.001) for kind in ("uint16", "int32", "float32", "float64")}
    pipelines, times = {kind: depthid.Pipeline(gallery) for kind in kinds}, {kind: [] for kind in ("", *kinds)}
    order = random.Random(0)
    for frame in to_and_fro(frames, 1260):
        for kind, own in order.sample(list(times.items()), len(times)):
            depth = frame.values.astype(kind or "uint16")
            fresh, began = replace(frame, values=depth), time.process_time()
            faces = pipelines[kind].process(depth, kinds[kind], time=frame.time) if kind else inner.observe(fresh)
            own.append(time.process_time() - began)
            assert len(faces) == 1
    means = {kind: np.reshape(own, (-1, 60))[1:].mean(1) for kind, own in times.items()}
    for kind in kinds:
        print(f"Python, {kind}: {statistics.median(means[kind] / means[''] - 1):.1%} more than the stages alone")


def formats(fixtures):
    frames = [in_millimetres(frame) for frame in fixtures.footage.person]
    lens, first = frames[0].camera, frames[0].values
    camera = fixtures.scratch / "camera.toml"
    camera.write_text(f"fx = {lens.fx}\nfy = {lens.fy}\ncx = {lens.cx}\ncy = {lens.cy}\ndepth_unit_m = 0.001\n")
    grid = samples.points_of(frames[0])
    points = grid[first > 0]

    def copies(ending, write):
        def folder_of(path, count):
            path.mkdir()
            write(path / f"0{ending}")
            for number in range(1, count):
                os.link(path / f"0{ending}", path / f"{number}{ending}")
            return path

        return folder_of

    def stack(ending, content):
        def file_of(path, count):
            path.with_suffix(ending).write_bytes(content([frame.values for frame in to_and_fro(frames, count)]))
            return path.with_suffix(ending)

        return file_of

    def bag(ending, message, storage="SQLITE3", topic=ros.DEPTH):
        return lambda path, count: ros.write_bag(path.with_suffix(ending), {topic: message}, count, storage)

    writers = {
        "PNG files": copies(".png", lambda path: samples.png(path, first)),
        "A stream": stack(".pgm", lambda images: b"".join(map(samples.pgm, images))),
        "A TIFF stack": stack(".tif", lambda images: samples.tiff(*images, compression="tiff_adobe_deflate")),
        "An .npz stack": stack(".npz", lambda images: samples.npz(np.array(images))),
        ".npy files": copies(".npy", lambda path: np.save(path, first / np.float32(1000))),
        "BIWI files": copies("_depth.bin", lambda path: path.write_bytes(samples.biwi(first))),
        "Organised PCD files": copies(".pcd", lambda path: samples.pcd(path, grid)),
        "Binary PLY files": copies(".ply", lambda path: samples.ply(path, points)),
        "Text PLY files": copies(".ply", lambda path: samples.ply(path, points, "ascii")),
        "A ROS 1 bag": bag(".bag", ros.image(first)),
        "A ROS 2 bag": bag("", ros.image(first), "MCAP"),
        "A ROS 2 bag of PNG images": bag("", ros.compressed(first, "16UC1"), topic=f"{ros.DEPTH}/compressedDepth"),
    }
    for number, (name, write) in enumerate(writers.items()):
        seconds = []
        for count in (FRAMES, 10 * FRAMES):
            source = write(fixtures.scratch / f"{number}-{count}", count)
            words = ["identify", "--json", "--gallery", fixtures.gallery(PEOPLE)]
            words += [] if "PCD" in name or "PLY" in name else ["--camera", camera]
            if name == "A stream":
                with source.open("rb") as stream:
                    took, printed = command(*words, "-", stdin=stream)
            else:
                took, printed = command(*words, source)
            assert printed.count(b'"nose"') == count, name
            seconds.append(took)
        each_ms = 1000 * (seconds[1] - seconds[0]) / (9 * FRAMES)
        print(f"{name}: {seconds[0]:.2f} s, then {seconds[1]:.2f} s; {each_ms:.1f} ms a frame", flush=True)


def history(fixtures):
    key, room = fixtures.scratch / "history-key", samples.png(fixtures.scratch / "room/0.png").parent
    (room / "camera.toml").write_text(samples.CAMERA)
    write_new_key(key)
    for count in (VISITS, 10 * VISITS):
        with Mosquitto(fixtures.scratch) as broker:
            gallery = Path(shutil.copy(fixtures.gallery(PEOPLE), tempfile.mkdtemp(dir=fixtures.scratch)))
            starts = time.time() - np.arange(count, 0, -1) * 20.0
            visits = [StoredVisit(f"{n:016x}", t, t + 5, "unsure", None, "too far", 1.4, None, "left", "away")
                      for n, t in enumerate(starts.tolist())]  # fmt: skip
            settings = load_settings(None, {"device": "hall", "gallery": gallery, "broker": broker.url})
            HistoryStore(settings.history_file).add(visits)
            words = ["--broker", broker.url, "--device", "hall", "--key", key, "--gallery", gallery]
            with DaemonProcess(fixtures.scratch, *words, "--source", room, "--loop") as daemon:
                until(lambda daemon=daemon: "streaming" in daemon.log, 30)
                took, printed = command("history", *words, "--since", "30d", "--csv")
        assert printed.count(b"too far") == count
        print(f"History, {count:,} visits: {took:.2f} s", flush=True)


def page(fixtures):
    write_new_key(key := fixtures.scratch / "page-key")
    with sync_playwright() as playwright, Mosquitto(fixtures.scratch) as broker:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for count in (MEMBERS, 10 * MEMBERS):
            board = Board("hall", BrokerConfig.at(broker.url), read_key(key), str(fixtures.gallery(count)))
            with closing(Api(lambda board=board: [board])) as api, Server(api, 0) as server:
                threading.Thread(target=server.serve_forever, daemon=True).start()
                tab, began = browser.new_page(), time.perf_counter()
                tab.goto(server.url)
                tab.locator("#people li").first.scroll_into_view_if_needed()
                listed = time.perf_counter()
                tab.locator("#search").fill(f"person {count - 1}")
                tab.locator("#people li", has_text=f"person {count - 1}").scroll_into_view_if_needed()
                tab.locator("#people li:only-child img[src]").wait_for()
                found = time.perf_counter() - listed
                print(f"The page, {count:,} people: listed in {listed - began:.2f} s; one found in {found:.2f} s")
                tab.close()
                server.shutdown()


def main():
    models, parts = shipped_models(), {part.__name__: part for part in (python, formats, history, page)}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CONFIG_HOME"] = scratch  # leaves the user's paired boards alone
        footage = Footage.open(sys.argv[1], None, 0, FaceDetector(models.vision))
        fixtures = BenchFixtures(models, footage, Path(scratch), 1)
        for name in sys.argv[2:] or parts:
            parts[name](fixtures)


if __name__ == "__main__":
    main()
