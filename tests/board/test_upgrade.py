"""A board that 0.1.0's own installer set up, upgraded by today's."""

import json
import subprocess
import tomllib

import pytest

from tests.board.machines import PIP, PYTHONS, ROOT, booted, cached
from tests.broker import until

pytestmark = pytest.mark.board

FIRST_RELEASE = "fb53c0794818d7991b86426fb32fa31bea83b113"
GALLERY = "/var/lib/depthid/hall/people.gallery"
KEPT = f"sha256sum /etc/depthid/hall.toml /etc/depthid/hall/* {GALLERY}"
OLD_UNIT = "/etc/systemd/system/depthid-kernels.service"


def first_release(folder):
    """Without its Kinect binding, whose build needs packages that the container lacks."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "-c", f"safe.directory={ROOT}", "archive", FIRST_RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    (folder / "systemd/freenect.txt").write_text("")
    installer = folder / "systemd/install.py"
    installer.write_text(installer.read_text().replace('"libfreenect-dev"', '"libfreenect0.5"'))
    return folder


def its_packages(checkout, suite):
    needed = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]["dependencies"]
    download = [*PIP, "download", "--dest", "{}", "--only-binary=:all:", f"--python-version={PYTHONS[suite]}"]
    return cached(f"first-release-{suite}", [*download, *needed, "wheel"])


def next_name(pi):
    """The recording plays again at each restart."""
    return json.loads(pi.run("mosquitto_sub -h 127.0.0.1 -t depthid/hall/event -C 1 -W 90").stdout)["person"]


@pytest.mark.parametrize("suite", ["bookworm"])
def test_settings_key_and_gallery_of_the_first_release_survive(suite, tmp_path):
    old = first_release(tmp_path / "old")
    with booted(suite, tmp_path, old=old, old_packages=its_packages(old, suite)) as pi:
        answers = "--device hall --sensor /srv/old/demo/people/ada --broker 127.0.0.1"
        pi.run(f"PIP_FIND_LINKS='/srv/packages /srv/old_packages' /srv/old/systemd/install.py {answers}")
        pi.run(f"depthid gallery export /srv/old/demo/people --gallery {GALLERY} && test -e {OLD_UNIT}")
        until(lambda: next_name(pi) == "ada", 120)
        release, kept = pi.output("readlink /opt/depthid/current"), pi.output(KEPT)
        pi.copy_checkout()
        assert "depthid1:" not in pi.run("/root/checkout/systemd/install.py").stdout  # no laptop pairs again
        assert pi.output("readlink /opt/depthid/current") != release
        assert next_name(pi) == "ada"
        assert pi.output(KEPT) == kept
        pi.run(f"test ! -e {OLD_UNIT}")
