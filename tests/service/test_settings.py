import re
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.errors import DepthidError
from depthid.service.mqtt.config import BrokerConfig
from depthid.service.settings import KEYS, load_settings

BROKER = 'broker = "mqtt://127.0.0.1"\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name in ("CREDENTIALS_DIRECTORY", "STATE_DIRECTORY", "DEPTHID_PASSWORD"):
        monkeypatch.delenv(name, raising=False)

    def load(text, **flags):
        (tmp_path / "hall.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(tmp_path / "hall.toml", flags)

    return load


def test_the_shipped_file_shows_every_key_and_the_true_defaults(load):
    template = (files("depthid") / "firmware_config/settings.toml").read_text()
    lines = dict(re.findall(r"^#(\w+) = (.*)$", template, re.MULTILINE))
    assert lines.keys() == KEYS.keys()
    defaults = "".join(f"{key} = {lines[key]}\n" for key in ("source", "rotation", "hold_s", "home_assistant"))
    assert load(template + BROKER + defaults) == load(BROKER)


def test_flags_win_and_paths_start_from_the_file(load, tmp_path):
    settings = load(
        BROKER + 'device = "a"\nrotation = 90\ngallery = "x.gallery"\nsource = "clip"', device="b", rotation=0
    )
    assert (settings.device, settings.rotation) == ("b", 0)
    assert (settings.gallery, settings.source) == (tmp_path / "x.gallery", str(tmp_path / "clip"))
    assert load(BROKER + 'source = "kinect:tilt=5"').source == "kinect:tilt=5"


def test_a_file_from_windows_and_quoted_numbers_read_the_same(load):
    typed = '\ufeffbroker = " MQTT://127.0.0.1/ "\r\nrotation = "90"\r\nhold_s = "5"\r\nca_file = ""\r\n'
    assert load(typed) == load(BROKER + "rotation = 90\nhold_s = 5")


def test_systemd_supplies_secrets_and_state(load, tmp_path, monkeypatch):
    (tmp_path / "password").write_bytes(b" p#ss \r\n")
    (tmp_path / "key").write_text("k")
    (tmp_path / "cert-key").touch()
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    monkeypatch.setenv("STATE_DIRECTORY", "/state")
    settings = load(BROKER, device="hall")
    assert (settings.broker.password, settings.broker.cert_key_file, settings.key) == (" p#ss ", None, tmp_path / "key")
    assert (settings.gallery, settings.pause_marker) == (Path("/state/people.gallery"), Path("/state/hall.paused"))
    assert "p#ss" not in repr(settings)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('borker = "x"', "'borker'. Did you mean 'broker'"),
        (BROKER + "hold = 5", "Did you mean 'hold_s'"),
        (BROKER + 'password = "x"', "Did you mean 'password_file'"),
        (BROKER + "rotation = 45", "rotation should be 0, 90, 180 or 270"),
        (BROKER + "hold_s = nan", "hold_s should be a number"),
        (BROKER + "hold_s = 2,5", "line 2"),
        (BROKER + 'gallery = "C:\\new\\temp"', "backslashes"),
        (BROKER + 'device = "a/b"', "cannot name a device"),
        ("[mqtt]\n" + BROKER, r"Remove \[mqtt\]"),
        ("", "No broker is set"),
        (BROKER + 'ca_file = "ca.crt"', "unencrypted"),
        (BROKER + 'password_file = "gone"', "Cannot read the password file"),
        (BROKER.encode("utf-16"), "not UTF-8"),
        pytest.param("#" * 100_000, "over .* KB", id="huge"),
        pytest.param("a = " + "[" * 5000, "hall.toml", id="nested"),
    ],
)
def test_a_mistake_is_named_in_one_line(load, text, cause):
    with pytest.raises(DepthidError, match=cause) as error:
        load(text)
    assert "\n" not in str(error.value)


def test_an_address_gives_host_port_and_login():
    assert BrokerConfig.at("mqtts://a%40b:p%2Fq@[::1]") == BrokerConfig("::1", 8883, True, "a@b", "p/q")
    assert str(BrokerConfig.at("pi.local:1884")) == "mqtt://pi.local:1884"


@pytest.mark.parametrize("url", ["http://host", "mqtt://", "mqtt://h:99999", "mqtt://u:secret/x@h", "mqtt://a..b"])
def test_a_bad_address_is_refused_without_repeating_it(url):
    with pytest.raises(DepthidError, match="should read mqtt://") as error:
        BrokerConfig.at(url)
    assert "secret" not in str(error.value)


@given(st.text("mqts:/@[]#%.1a ", max_size=20))
def test_any_address_is_refused_or_reads_back_the_same(text):
    try:
        broker = BrokerConfig.at(text)
    except DepthidError:
        return
    assert str(BrokerConfig.at(str(broker))) == str(broker)
