"""That each figure is measured on what it says. No test here depends on how fast the machine is."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from depthid.cli.main import main
from depthid.errors import DepthidError
from depthid.vision.face_detector import FaceDetector
from depthid_tools.bench import commands, daemon, frame_times, png_import, scaling
from depthid_tools.bench.fixtures import BenchFixtures
from depthid_tools.bench.footage import Footage, to_and_fro, widened, with_noise
from depthid_tools.bench.search import search_times
from depthid_tools.harness.pcl import FILES, Pcl


@pytest.fixture(scope="module")
def fixtures(models, tmp_path_factory):
    footage = Footage.open(None, None, 0, FaceDetector(models.vision))
    return BenchFixtures(models, footage, tmp_path_factory.mktemp("bench"), 1)


@pytest.fixture
def few_people(monkeypatch):
    for module in (commands, daemon, scaling):
        monkeypatch.setattr(module, "MANY_PEOPLE", 30)


def test_it_runs_with_no_data_and_without_the_tools_extra():
    absent = ("jinja2", "joblib", "matplotlib", "rich", "scipy", "sklearn", "faiss", "amqtt")
    words = ["bench", "--repeats", "1", "--only", "frames", "stages", "search"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); from depthid.cli.main import main; main({words})"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    for scene in ("1 seen, 0 named", "1 seen, 1 named", "3 seen, 0 named", "0 seen, 0 named", "SHOT", "int8"):
        assert scene in printed
    assert "simulated frames, 640x480" in printed
    assert "FAISS" not in printed


def test_faiss_finds_the_same_neighbours(fixtures):
    same, compared = search_times(fixtures).rows[-1][1].split(" of ")
    assert same == compared != "0"


def test_the_ratio_is_to_the_five_shared_stages_of_pcl(fixtures, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    stages = '{"cluster_ms": 1, "icp_ms": 2, "normals_ms": 3, "keypoints_ms": 4, "shot_ms": 5, "pfh_ms": 1000}'
    busy = "for i in $(seq 30000); do :; done"
    for name, text in dict.fromkeys(FILES, "").items() | {("peer", f"#!/bin/bash\n{busy}\necho '{stages}'")}:
        (tmp_path / name).write_text(text)
    (tmp_path / "build-pcl-peer").write_text('install "$(dirname "$0")/peer" "$1/pcl_peer"')
    *ours, peer = frame_times.frame_times(fixtures, Pcl.build(tmp_path)).rows
    assert 0 < peer[2] <= 15
    assert [row[5] for row in ours] == pytest.approx([peer[2] / row[2] for row in ours])


def test_a_folder_without_the_peer_is_refused(tmp_path):
    with pytest.raises(DepthidError, match=r"lacks pcl_peer\.cpp"):
        Pcl.build(tmp_path)


def test_a_source_without_a_face_is_refused(fixtures, capsys):
    assert main(["bench", fixtures.footage.room.name]) == 1
    assert "show no clear face" in capsys.readouterr().err


def test_the_made_scenes_are_what_they_stand_for(fixtures, models):
    wide = widened(fixtures.footage.person[0])
    assert wide.values.shape == (720, 1280)
    noses = [face.pose.nose for face in FaceDetector(models.vision).search(wide)]
    assert min(np.linalg.norm(nose - fixtures.face.pose.nose) for nose in noses) < 0.005
    first, second = with_noise(fixtures.footage.room, 2)
    assert np.mean((first.values != second.values)[first.values > 0]) > 0.5
    assert [frame.name[-5] for frame in to_and_fro(fixtures.footage.person[:3], 7)] == list("0121012")


def test_memory_does_not_grow_with_a_clips_length_and_a_person_fits_their_budget(fixtures, few_people, monkeypatch):
    monkeypatch.setattr(scaling, "STRETCH", 6)
    monkeypatch.setattr(commands, "MANY_PEOPLE", 200)
    *_, short_mb, long_mb = scaling.scaling(fixtures).rows[0]
    assert long_mb < short_mb + 0.3
    figures = {label: value for label, value, _ in commands.command_times(fixtures).rows}
    assert 16 < figures["A person in memory"] <= 20
    assert 16 < figures["A person on disk"] <= 100


def test_the_real_daemon_is_measured(fixtures, few_people):
    rows = daemon.daemon_figures(fixtures).rows
    assert [unit for _, _, unit in rows] == ["s", "s", "MB", "MB", "s", "MB"]
    assert all(value > (30 if unit == "MB" else 0) for _, value, unit in rows)
    assert rows[3][1] > rows[2][1]  # the push and the pictures reached it


def test_the_other_installation_is_the_one_that_runs(fixtures, tmp_path, monkeypatch):
    monkeypatch.setattr(png_import, "IMPORTED_FRAMES", 3)
    other = tmp_path / "python"
    other.write_text(f'#!/bin/sh\necho "$3" >> {tmp_path}/ran\nexec {sys.executable} "$@"')
    other.chmod(0o755)
    both = replace(fixtures, beside=str(other))
    for _, own, others, ratio in [*png_import.import_rates(both).rows, *daemon.idle_loads(both).rows]:
        assert ratio == pytest.approx(own / others)
    assert (tmp_path / "ran").read_text().split() == ["gallery", "gallery", "gallery", "enroll", "run"]


def test_a_rare_slow_frame_shows_in_the_percentile(fixtures, monkeypatch):
    steps = np.tile([0.001] * 19 + [0.021], 6)
    monkeypatch.setattr(frame_times.time, "process_time", iter([0, *np.cumsum(steps)]).__next__)
    timed = frame_times.clip_time(fixtures, fixtures.footage.person, [])
    assert (timed.mean_ms, timed.p99_ms) == pytest.approx((2, 21))
