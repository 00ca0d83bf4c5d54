"""Pairing on the page, and boards or brokers that fail."""

import json
import resource
import signal

from playwright.sync_api import expect

from depthid import __version__
from depthid.service.pause import ON
from depthid.service.rpc.keys import Pairing, read_key, write_new_key
from depthid_tools.remote.pairings import config_folder, edit_paired, paired
from tests.broker import Mosquitto
from tests.identity.gallery.galleries import saved
from tests.service.mqtt.test_broker_faults import certificates  # noqa: F401
from tests.tools.ui.steps import check_accessibility, press, shows


def test_the_first_run_pairs_through_a_login_and_tls(house, certificates, serve, page):  # noqa: F811
    config = f"certfile {certificates / 'broker.crt'}\nkeyfile {certificates / 'broker.key'}"
    house.broker = house.cleanup.enter_context(Mosquitto(house.folder, config=config, users={"laptop": "p@ss/#1"}))
    house.broker.url = house.broker.url.replace("mqtt:", "mqtts:")
    (password := house.folder / "password").write_text("p@ss/#1")
    house.bare_board(username="laptop", password_file=password, ca_file=certificates / "broker.crt")
    string = Pairing(read_key(house.key), "hall", house.broker.url).text()
    page.goto(serve().url)
    shows(page, "#welcome", "Pair this computer")
    page.get_by_text("More: another address").click()
    check_accessibility(page, "light")

    def pair(error=None, **fields):
        for name, value in fields.items():
            page.locator(f"#pair [name={name}]").fill(value)
        press(page, "Pair")
        if error:
            shows(page, "#pair .error", error)

    pair("cut short", string=string[:-3])
    pair("is not trusted", string=f"depthid pair {string}", username="laptop", password="wrong")
    page.get_by_label("Certificate of the broker's authority").set_input_files(certificates / "broker.crt")
    pair("refused the login")
    assert (paired(), list(config_folder().glob("*.pem"))) == ([], [])
    pair(password="p@ss/#1")
    shows(page, "#first-steps", "Aim the sensor")
    shows(page, "#sync", "Nothing to push")
    assert str(paired()[0].broker) == house.broker.url

    write_new_key(house.key)
    shows(page, "#sync", "No word from hall")
    press(page, "Add a board")
    pair(string=Pairing(read_key(house.key), "hall", house.broker.url).text())  # the login is remembered
    shows(page, "#sync", "Nothing to push")
    edit_paired(dict.clear)
    shows(page, "#welcome", "Pair this computer")


def test_a_board_with_no_key_or_another_key_says_so(house, serve, page):
    health = {"sensor": "streaming", "gallery": "none", "gallery_revision": None, "people": 0, "problems": []}
    house.heard.publish("depthid/hall/status", b"online", retain=True)
    house.heard.publish("depthid/hall/health", json.dumps(health | {"version": __version__}).encode(), retain=True)
    house.bare_board("porch")
    edit_paired(lambda boards: boards.update(hall=house.board(), porch=house.board("porch")))
    write_new_key(house.key)
    page.goto(serve().url)
    shows(page, "#no-picture", "It has no key")
    shows(page, ".board", "It has another key")
    expect(page.locator(".dot.healthy")).to_have_count(0)
    press(page, "Forget hall", "Shift+Tab", "Enter")
    expect(page.locator("#live-title")).to_have_text("Live view of porch")


def test_a_frozen_board_or_broker_a_full_disk_and_no_sensor_show_while_they_last(house, hall, family, serve, page):
    page.goto(serve(hall.reset("ada", saved(house.gallery, family))).url)
    for process in (hall.daemon.process, hall.broker.process):
        shows(page, ".label.named", "ada")
        process.send_signal(signal.SIGSTOP)
        try:
            shows(page, ".board", "not answering")  # the broker's own verdict, much later, would read "offline"
            expect(page.locator(".dot.healthy, .label, #scene:visible")).to_have_count(0)
            expect(page.locator("#sync")).to_have_text("No word from hall")
            shows(page, "#gaps", "hall does not answer")
        finally:
            process.send_signal(signal.SIGCONT)

    hall.heard.publish("depthid/hall/pause/set", ON)
    shows(page, "#no-picture", "paused. Press Resume")
    press(page, "Resume")
    hall.show("absent")
    saved(house.gallery, family.renamed(family.named("ada"), "eve"))
    unlimited = resource.prlimit(hall.daemon.process.pid, resource.RLIMIT_FSIZE)
    shows(page, ".board", "sensor absent")
    shows(page, "#no-picture", "sensor is absent")
    resource.prlimit(hall.daemon.process.pid, resource.RLIMIT_FSIZE, (hall.gallery.stat().st_size // 2, unlimited[1]))
    try:
        press(page, "Push")
        shows(page, "#notices .failed", "Check the board's disk")
        shows(page, "#changes", "Not yet on hall: renamed ada to eve")
    finally:
        resource.prlimit(hall.daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
    hall.reset("ada", house.gallery)  # not from the page, whose error must end all the same
    expect(page.locator("#notices .failed")).to_have_count(0)
    shows(page, ".label.named", "eve")
