import os
import subprocess
import sys
import zipfile


def test_a_wheel_built_from_the_source_archive_recognises_outside_the_checkout(demo, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, demo.parent], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {"depthid/systemd/depthid@.service", "depthid/firmware_config/settings.toml"} <= set(wheel.namelist())
        assert [name for name in wheel.namelist() if name.endswith(".so")] == []
        wheel.extractall(tmp_path / "site")

    def python(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output([sys.executable, *words], env=environment, cwd=tmp_path, text=True)

    assert python("-c", "import depthid; print(depthid.__file__)").startswith(str(tmp_path))
    python("-m", "depthid", "enroll", "ada", demo / "people/ada/000000.png", "--gallery", "home.gallery")
    assert python("-m", "depthid", "identify", demo / "people/ada", "--gallery", "home.gallery").split()[-1] == "ada"
