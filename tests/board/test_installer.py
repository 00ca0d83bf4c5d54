"""The installer and the unit under real systemd. The tests are steps in the life of one machine, in order."""

import json
import os
import pty
import re
from contextlib import contextmanager

import pytest

from tests.board.machines import PYTHONS, ROOT, booted
from tests.broker import until
from tests.sensors.samples import fakenect

pytestmark = pytest.mark.board

INSTALL = "/root/checkout/systemd/install.py"
LOGIN = "-h 127.0.0.1 -u hall -P 'pä ss$'"
GALLERY = "/var/lib/depthid/hall/people.gallery"
KEPT = f"sha256sum /etc/depthid/hall.toml /etc/depthid/hall/* {GALLERY}"
PID = "systemctl show --value --property=MainPID depthid@hall"
RELEASE = "readlink /opt/depthid/current"
KERNELS = "/opt/depthid/current/lib/*/site-packages/depthid/kernels"
CAP_IPC_LOCK = 1 << 14
WRITER = """
import glob, itertools, time, numpy, PIL.Image
from pgm import send
for file in itertools.cycle(sorted(glob.glob("/srv/demo/people/ada/*.png"))):
    send(numpy.array(PIL.Image.open(file)))
    time.sleep(1 / 30)
"""


@pytest.fixture(scope="module", params=PYTHONS)
def pi(request, tmp_path_factory):
    with booted(request.param, tmp_path_factory.mktemp("pi"), demo=ROOT / "demo") as container:
        container.copy_checkout()
        container.run(
            "mosquitto_passwd -c -b /etc/mosquitto/users hall 'pä ss$' && chmod 644 /etc/mosquitto/users"
            " && printf 'listener 1883 127.0.0.1\npassword_file /etc/mosquitto/users\n' > /etc/mosquitto/conf.d/t.conf"
            " && systemctl restart mosquitto"
        )
        yield container


def retained(pi, name):
    return pi.output(f"mosquitto_sub {LOGIN} -t depthid/hall/{name} -C 1 -W 2")


def wait_for_restart(pi, pid):
    until(lambda: pi.output(PID) not in (pid, "0") and pi.output("systemctl is-active depthid@hall") == "active", 120)
    until(lambda: retained(pi, "status") == "online", 60)


def edit(pi, file, old, new):
    path = pi.root / file.lstrip("/")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@contextmanager
def unit_changed(pi, line):
    folder = "/run/systemd/system/depthid@hall.service.d"
    restart = "systemctl daemon-reload && systemctl restart depthid@hall"
    pi.run(f'mkdir {folder}; printf "[Service]\\n{line}" > {folder}/t.conf; {restart}')
    try:
        yield
    finally:
        pi.run(f"rm -r {folder}; {restart}")
        wait_for_restart(pi, "0")


def test_installing_asks_starts_checks_and_prints_the_pairing_string(pi):
    keyboard, terminal = pty.openpty()
    (pi.root / "root/typed").write_bytes("pä ss$\r\n".encode())
    os.write(keyboard, b"hall\n\n127.0.0.1\nhall\n")
    output = pi.run(f"umask 077; env -u PIP_COMPILE {INSTALL} --password-file /root/typed", stdin=terminal).stdout
    assert "Installing libsystemd-dev" in output
    assert "12 V adapter" in output  # doctor's advice for the missing Kinect
    assert output.splitlines()[-1].startswith("depthid pair depthid1:")
    assert pi.output("systemctl is-enabled depthid@hall") == "enabled"
    assert retained(pi, "status") == "online"
    until(lambda: json.loads(retained(pi, "health"))["sensor"] == "absent", 30)
    assert "no Kinect is connected" in retained(pi, "health")  # so libusb started inside the sandbox
    assert pi.output("stat -c %U:%a /etc/depthid/hall/*").split() == ["root:600"] * 3


def test_a_release_keeps_no_compiler_and_takes_at_most_220_mb(pi):
    assert not {"numba", "llvmlite", "pypcd4"} & set(pi.output("/opt/depthid/current/bin/pip list").split())
    size_mb = int(pi.output("du -sm /opt/depthid/current/").split()[0])
    print(f"A release takes {size_mb} MB.")
    assert size_mb <= 220


def test_the_daemon_is_confined_and_has_no_compiler_loaded(pi):
    process = f"/proc/{pi.output(PID)}"
    status = dict(line.split(":\t") for line in pi.output(f"cat {process}/status").splitlines() if ":\t" in line)
    assert pi.output(f"stat -c %U {process}") == "depthid"
    assert (int(status["CapEff"], 16), status["NoNewPrivs"], status["Seccomp"]) == (CAP_IPC_LOCK, "1", "2")
    maps = pi.output(f"cat {process}/maps")
    assert "llvmlite" not in maps
    assert " rwxp " not in maps
    pi.run("systemd-analyze verify --man=no --recursive-errors=no depthid@hall.service")


def test_no_page_of_the_daemon_can_be_swapped_or_dumped(pi):
    process = f"/proc/{pi.output(PID)}"
    mappings = re.findall(r"^Anonymous:\s+(\d+) kB.*?^VmFlags:(.*?)$", pi.output(f"cat {process}/smaps"), re.M | re.S)
    assert sum(int(kb) for kb, flags in mappings if "lo" in flags.split()) > 20_000
    # glibc keeps its random state on a page that the kernel drops rather than swaps.
    assert sum(int(kb) for kb, flags in mappings if not {"lo", "dp"} & set(flags.split())) == 0
    assert int(pi.output(f"cat {process}/coredump_filter"), 16) == 0
    assert json.loads(retained(pi, "health"))["memory_mb"] < 100


def test_a_daemon_over_its_memory_limit_is_restarted(pi):
    with unit_changed(pi, "Environment=DEPTHID_MEMORY_MAX_MB=10"):
        until(lambda: "over the limit of 10" in pi.output("journalctl --unit depthid@hall"), 30)
        until(lambda: pi.output("systemctl show --value --property=NRestarts depthid@hall") != "0", 30)


def test_a_gallery_made_by_root_is_picked_up_and_people_are_named(pi):
    pi.run(f"depthid gallery export /srv/demo/people --gallery {GALLERY}")
    until(lambda: json.loads(retained(pi, "health"))["people"] == 3, 30)
    pid = pi.output(PID)
    edit(pi, "/etc/depthid/hall.toml", 'source = "kinect"', 'source = "/srv/demo/people/ada"')
    listen = f"mosquitto_sub {LOGIN} -t depthid/hall/event -C 1 -W 60"
    event = json.loads(pi.run(f"{listen} & systemctl reload depthid@hall; wait").stdout)
    assert (event["event_type"], event["person"]) == ("identified", "ada")
    edit(pi, "/etc/depthid/hall.toml", 'source = "/srv/demo/people/ada"', 'source = "kinect"')
    wait_for_restart(pi, pid)  # the recording ended
    journal = pi.output("journalctl --unit depthid@hall --output cat").replace("people/ada", "")
    assert "identified" in journal
    assert "ada" not in journal.split()


def test_the_kinects_driver_streams_inside_the_sandbox(pi):
    replay = "LD_LIBRARY_PATH=/usr/lib/$(gcc -dumpmachine)/fakenect"
    names = fakenect(pi.root / "srv/fakenect", [0.0])
    (pi.root / "srv/fakenect/INDEX.txt").write_text(f"{names[0]}\n" * 10**6)
    with unit_changed(pi, f"Environment=FAKENECT_PATH=/srv/fakenect {replay}"):
        until(lambda: json.loads(retained(pi, "health"))["sensor"] == "streaming", 30)


def test_the_manuals_writer_reaches_the_pipe_inside_the_sandbox(pi):
    blocks = re.findall(r"(?ms)^```\w+\n(.*?)^```", (ROOT / "docs/cameras.md").read_text())
    module, unit = (next(block for block in blocks if block.startswith(start)) for start in ("# pgm.py", "[Unit]"))
    (pi.root / "opt/camera").mkdir()
    (pi.root / "opt/camera/pgm.py").write_text(module)
    (pi.root / "opt/camera/writer.py").write_text(WRITER)
    unit = unit.replace("/opt/camera/bin", "/opt/depthid/current/bin")
    (pi.root / "etc/systemd/system/hall-camera.service").write_text(unit)
    pipe = "/run/depthid/hall/frames"
    stream = f'source = "{pipe}"\ncamera = "/srv/demo/people/ada/camera.toml"'
    edit(pi, "/etc/depthid/hall.toml", 'source = "kinect"', stream)
    listen = f"mosquitto_sub {LOGIN} -t depthid/hall/event -C 1 -W 60"
    try:
        for start in ("systemctl -q enable hall-camera; systemctl restart depthid@hall", f"kill -9 $({PID})"):
            assert json.loads(pi.run(f"{listen} & {start}; wait").stdout)["person"] == "ada"
        pi.run("systemctl stop hall-camera")
        until(lambda: "no program is writing" in retained(pi, "health"), 30)
        outsider, member = (
            "setpriv --reuid=nobody --clear-groups --regid=nogroup",
            "setpriv --reuid=nobody --clear-groups --regid=depthid",
        )
        pi.run(f"{member} test -w {pipe}")
        for denied in (f"{outsider} test -w {pipe}", f"{member} test -r {pipe}", f"{member} test -r {GALLERY}"):
            assert pi.run(denied, check=False).returncode == 1
    finally:
        edit(pi, "/etc/depthid/hall.toml", stream, 'source = "kinect"')
        pi.run("systemctl disable --now hall-camera; systemctl restart depthid@hall")
        wait_for_restart(pi, "0")


def test_an_authority_made_as_mosquittos_manual_says_is_accepted(pi):
    """It has no key usage extension, which Python 3.13 demands unless told otherwise."""
    request = "openssl req -new -newkey rsa:2048 -nodes"
    pi.run(
        f"mkdir -m 755 /srv/tls && cd /srv/tls && {request} -x509 -extensions v3_ca -subj /CN=home -keyout ca.key"
        f" -out ca.crt && {request} -subj /CN=localhost -keyout server.key -out server.csr"
        " && openssl x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt && chmod 644 *"
        " && printf 'listener 8883 127.0.0.1\ncertfile /srv/tls/server.crt\nkeyfile /srv/tls/server.key\n'"
        " > /etc/mosquitto/conf.d/u.conf && echo '127.0.0.1 localhost' > /etc/hosts"
        " && systemctl stop depthid@hall && systemctl restart mosquitto"
    )
    plain, secure = 'broker = "127.0.0.1"', 'broker = "mqtts://localhost"\nca_file = "/srv/tls/ca.crt"'
    edit(pi, "/etc/depthid/hall.toml", plain, secure)
    try:
        pi.run("systemctl start depthid@hall")
        wait_for_restart(pi, "0")
    finally:
        edit(pi, "/etc/depthid/hall.toml", secure, plain)
        pi.run("systemctl restart depthid@hall")


def test_the_watchdog_restarts_a_stalled_daemon(pi):
    pid = pi.output(PID)
    pi.run("systemctl kill --signal=STOP --kill-whom=main depthid@hall")
    wait_for_restart(pi, pid)
    assert "Watchdog timeout" in pi.output("journalctl --unit depthid@hall")


def test_a_release_that_fails_its_self_test_never_runs(pi):
    before = [pi.output(command) for command in (PID, RELEASE, KEPT, "ls /opt/depthid/releases")]
    model = next((pi.root / "root/checkout/models").glob("*.onnx"))
    whole = model.read_bytes()
    model.write_bytes(whole[:100])
    failed = pi.run(INSTALL, check=False)
    model.write_bytes(whole)
    assert failed.returncode == 1
    assert "untouched" in failed.stdout
    assert [pi.output(command) for command in (PID, RELEASE, KEPT, "ls /opt/depthid/releases")] == before


def test_a_release_that_will_not_start_is_rolled_back(pi):
    before = [pi.output(command) for command in (RELEASE, KEPT)]
    edit(pi, "/root/checkout/systemd/depthid@.service", "depthid run", "depthid walk")
    failed = pi.run(INSTALL, check=False)
    edit(pi, "/root/checkout/systemd/depthid@.service", "depthid walk", "depthid run")
    assert failed.returncode == 1
    assert "previous release is back" in failed.stdout
    assert [pi.output(command) for command in (RELEASE, KEPT)] == before
    wait_for_restart(pi, "0")


def test_an_upgrade_keeps_everything_and_can_add_a_realsense(pi):
    pid, release, kept = pi.output(PID), pi.output(RELEASE), pi.output(KEPT)
    edit(pi, "/root/checkout/edge/depthid/__init__.py", '__version__ = "', '__version__ = "9')
    output = pi.run(
        f"{INSTALL} --device porch --sensor realsense --broker 127.0.0.1 --username hall --password-file /root/typed"
    ).stdout
    pairing = "depthid keygen /etc/depthid/porch/key --keep 2>/dev/null"
    assert [line for line in output.splitlines() if "depthid1:" in line] == [pi.output(pairing)]  # never hall's again
    wait_for_restart(pi, pid)
    assert pi.output(KEPT) == kept
    assert pi.output(RELEASE) != release
    health = json.loads(retained(pi, "health"))
    assert (health["version"][0], health["people"]) == ("9", 3)
    porch = f"mosquitto_sub {LOGIN} -t depthid/porch/health -C 1 -W 2"
    until(lambda: "no RealSense is connected" in pi.output(porch), 60)  # so librealsense started inside the sandbox


def test_a_card_that_moves_to_another_processor_runs_the_portable_kernels(pi):
    portable = pi.output("depthid compile --portable").rpartition("/")[2]
    assert portable not in pi.output(f"cat /proc/{pi.output(PID)}/maps")
    pi.run("grep -v flags /proc/cpuinfo > /srv/cpuinfo && chmod 644 /srv/cpuinfo")
    with unit_changed(pi, "BindReadOnlyPaths=/srv/cpuinfo:/proc/cpuinfo"):
        wait_for_restart(pi, "0")
        assert portable in pi.output(f"cat /proc/{pi.output(PID)}/maps")


def test_missing_kernels_give_their_own_message(pi):
    pi.run(f"systemctl stop 'depthid@*' && mkdir /root/kernels && mv {KERNELS}/built_*.so /root/kernels")
    try:
        assert pi.run("systemctl start depthid@hall", check=False).returncode
        until(lambda: "Run the installer again" in pi.output("journalctl --unit depthid@hall"), 10)
        assert "Run the installer again" in pi.output("depthid compile")
    finally:
        pi.run(f"mv /root/kernels/* {KERNELS} && systemctl restart depthid@hall")


def test_with_no_wheel_librealsense_is_built_from_source(pi):
    """From a stand-in with the same targets, since the real build is far too slow."""
    source = pi.root / "srv/librealsense"
    source.mkdir()
    (source / "module.c").write_text("int version;\n")
    (source / "CMakeLists.txt").write_text(
        "project(standin C)\nadd_library(realsense2 module.c)\n"
        "if(BUILD_PYTHON_BINDINGS)\nadd_library(pyrealsense2 MODULE module.c)\n"
        'set_target_properties(pyrealsense2 PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY Release)\nendif()\n'
    )
    commit = "git init -q && git add . && git -c user.name=t -c user.email=t commit -qm t && git tag v2.59.2"
    program = (
        "import install, install_librealsense, pathlib; install_librealsense.LIBREALSENSE = 'file:///srv/librealsense';"
        " install.add_realsense(pathlib.Path('/opt/depthid/current'))"
    )
    pi.run(f"cd /srv/librealsense && {commit} && /opt/depthid/current/bin/pip uninstall -y pyrealsense2")
    pi.run(f'cd /root/checkout/systemd && PIP_FIND_LINKS=/srv/debs python3 -B -c "{program}"')
    pi.run("ls /opt/depthid/current/lib/*/site-packages/pyrealsense2.so /opt/depthid/drivers/*/pyrealsense2.so")


def test_uninstalling_keeps_the_users_files_unless_purged(pi):
    everything = "find /etc /opt /usr/local /var/lib -iname '*depthid*' -prune"
    kept = pi.output(KEPT)
    pi.run("cp -al /opt/depthid /root/installed && depthid-uninstall")
    assert retained(pi, "status") == "offline"
    assert pi.output(KEPT) == kept
    assert sorted(pi.output(everything).split()) == ["/etc/depthid", "/var/lib/depthid"]
    pi.run("mv /root/installed /opt/depthid && /root/checkout/systemd/uninstall.py --purge")
    assert retained(pi, "status") == "Timed out"
    assert pi.output(everything) == ""
    assert pi.run("id depthid", check=False).returncode
