"""What can be checked of the installer and the units without a container."""

import argparse
import ast
import shutil
import subprocess
import sys
import tomllib

import pytest

from depthid.errors import DepthidError
from tests.board.machines import ROOT, script

UNIT = ROOT / "systemd/depthid@.service"


@pytest.fixture
def installer(tmp_path):
    module = script("install")
    module.SETTINGS = tmp_path
    return module


def flags(**given):
    return argparse.Namespace(
        **dict.fromkeys(["device", "sensor", "camera", "broker", "username", "password_file"]) | given
    )


def test_a_32_bit_system_is_refused_with_the_reason(installer, monkeypatch, capsys):
    monkeypatch.setattr(sys, "maxsize", 2**31 - 1)
    monkeypatch.setattr(sys, "argv", ["install.py"])
    assert installer.main() == 1
    assert "32-bit, and numba and onnxruntime exist only for 64" in capsys.readouterr().err


def test_an_old_python_gets_as_far_as_being_refused(installer, monkeypatch):
    for file in ROOT.glob("systemd/install*.py"):
        ast.parse(file.read_text(), feature_version=(3, 9))
    monkeypatch.setattr(sys, "version_info", (3, 9, 2))
    with pytest.raises(installer.InstallError, match=r"needs 3\.11"):
        installer.check_machine()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"device": "../hall", "broker": "b"}, "cannot name a device"),
        ({"device": "hall"}, "a broker is needed"),
        ({"device": "hall", "broker": "mqtt://a:secret@b"}, "no place for a login"),
    ],
)
def test_wrong_answers_are_refused_before_anything_is_built(installer, given, cause):
    with pytest.raises(installer.InstallError, match=cause):
        installer.choose(flags(**given))


def test_answers_stay_text_in_the_settings_and_a_second_run_keeps_them(installer, tmp_path):
    answers = flags(device="hall", broker="mqtt://b", username='Zoë "O\\1"\nkey = 1')
    device, keys, _ = installer.choose(answers)
    installer.package_folder = lambda release: ROOT
    written = tomllib.loads(installer.write_settings(tmp_path, device, keys, None).read_text())
    assert written == {"source": "kinect", "broker": "mqtt://b", "username": answers.username}
    assert installer.choose(answers) == ("hall", {}, None)
    assert installer.choose(flags()) == ("", {}, None)
    with pytest.raises(installer.InstallError, match="Change its broker there"):
        installer.choose(flags(broker="mqtt://other"))


@pytest.mark.parametrize(
    ("realsense", "machine", "glibc", "other"),
    [
        (True, "aarch64", "2.41", True),
        (True, "aarch64", "2.36", False),
        (True, "x86_64", "2.41", False),
        (False, "aarch64", "2.41", False),
    ],
)
def test_another_python_is_used_only_where_it_spares_the_realsense_build(
    installer, tmp_path, monkeypatch, realsense, machine, glibc, other
):
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr("platform.libc_ver", lambda: ("glibc", glibc))
    installer.SYSTEM_PATH = str(tmp_path)
    assert installer.interpreter(realsense) == sys.executable
    (tmp_path / "python3.12").touch(0o755)
    assert installer.interpreter(realsense) == (str(tmp_path / "python3.12") if other else sys.executable)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_units_exposure_is_at_most_two():
    rating = subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=20", UNIT], check=False)
    assert rating.returncode == 0


def test_the_self_test_passes_and_notices_a_stranger_with_a_members_name(tmp_path):
    self_test = script("self_test")
    self_test.check_recognition()
    for name in ("member", "stranger"):
        (tmp_path / name).symlink_to(self_test.FACES / "member")
    self_test.FACES = tmp_path
    with pytest.raises(DepthidError, match="not told apart"):
        self_test.check_recognition()
