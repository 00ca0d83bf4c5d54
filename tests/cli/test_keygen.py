import socket
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthid.cli.commands import keygen
from depthid.cli.main import main
from depthid.errors import DepthidError
from depthid.service.rpc.keys import Pairing, read_key

KEY = bytes(range(32))
# As the first release wrote them; they must open for ever.
KEY_FILE = "depthid-key-1:000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\n"
PAIRING = (
    "depthid1:spccaaabaibqibiga4eascqlbqgq4dyqcejbgfavcylrqgi2dmob2hq7urugc"
    "3dmwvwxc5duhixs6mjsg4xdalrqfyytumjyhazq2cuuxy"
)


def test_a_key_is_private_and_never_replaced_unasked(tmp_path, capsys):
    command = ["keygen", str(tmp_path / "hall.key")]
    assert main(command) == 0
    first = Pairing.parse(capsys.readouterr().out.partition(" --")[0]).key
    assert stat.S_IMODE((tmp_path / "hall.key").stat().st_mode) == 0o600
    assert (main(command), main([*command, "--keep"]), read_key(tmp_path / "hall.key")) == (1, 0, first)
    assert main([*command, "--force"]) == 0
    assert read_key(tmp_path / "hall.key") != first


def test_an_installed_board_names_itself_withholds_its_login_and_restarts(tmp_path, capsys, monkeypatch):
    (tmp_path / "hall.toml").write_text('device = "hall"\nbroker = "mqtt://board:secret@localhost"\n')
    restarted = []
    monkeypatch.setattr(keygen, "INSTALLED_SETTINGS", tmp_path)
    monkeypatch.setattr(keygen, "_restart", restarted.append)
    assert main(["keygen", str(tmp_path / "hall/key"), "--force"]) == 0
    address = f"mqtt://{socket.gethostname().partition('.')[0]}.local:1883"
    assert Pairing.parse(capsys.readouterr().out) == Pairing(read_key(tmp_path / "hall/key"), "hall", address)
    assert restarted == ["depthid@hall"]


@pytest.mark.parametrize("text", [KEY_FILE, "\ufeff" + KEY_FILE.replace("\n", "\r\n"), f"\n {KEY_FILE.strip()} "])
def test_a_key_file_opens_however_it_was_saved(tmp_path, text):
    (tmp_path / "key").write_bytes(text.encode())
    assert read_key(tmp_path / "key") == KEY


@pytest.mark.parametrize("text", [PAIRING, f'depthid pair "{PAIRING}"', f"{PAIRING[:40]}\n {PAIRING[40:]}".upper()])
def test_a_pairing_string_opens_however_it_was_pasted(text):
    assert Pairing.parse(text) == Pairing(KEY, "hall", "mqtt://127.0.0.1:1883")


@given(st.integers(0, len(PAIRING) - 2), st.text("abcxyz0189!é", max_size=2))
def test_a_mistyped_pairing_string_is_refused(place, typed):
    if typed != PAIRING[place] and place > 0:
        with pytest.raises(DepthidError):
            Pairing.parse(PAIRING[:place] + typed + PAIRING[place + 1 :])
