import os
import shutil
import subprocess
import sys
import zipfile

from depthid.kernels.kernel import FOLDER


def test_a_wheel_built_from_the_source_archive_plays_the_demo_outside_the_checkout(demo, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, demo.parent], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {"systemd/depthid@.service", "systemd/requirements/service.txt", "firmware_config/settings.toml"}
        assert {f"depthid/{name}" for name in (*shipped, "py.typed")} <= set(wheel.namelist())
        assert [name for name in wheel.namelist() if name.endswith(".so")] == []
        wheel.extractall(tmp_path / "site")
    for built in FOLDER.glob("built_*"):  # compiling them again would take most of a minute
        shutil.copy(built, tmp_path / "site/depthid/kernels")

    def python(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output([sys.executable, *words], env=environment, cwd=tmp_path, text=True)

    assert python("-c", "import depthid; print(depthid.__file__)").startswith(str(tmp_path))
    played = python("-m", "depthid", "demo")
    assert str(tmp_path / "site") in played
    assert '"event_type":"identified","person":"ada"' in played
