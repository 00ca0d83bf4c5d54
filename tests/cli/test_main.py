"""What all commands share: errors, paths, completion and the notice on kernels."""

import errno
import subprocess

import pytest

from depthid.cli.error_text import error_text
from depthid.cli.kernel_notice import warn_if_not_compiled
from depthid.cli.main import main
from depthid.errors import DepthidError
from depthid.identity.gallery.store import edit_gallery, read_gallery


@pytest.fixture
def loop(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (tmp_path / "loop").symlink_to("back")
    (tmp_path / "back").symlink_to("loop")
    return tmp_path / "loop"


@pytest.mark.parametrize(
    "line",
    [
        "enroll ada {demo}/people/ada --gallery {loop}",
        "identify {demo}/visit --gallery {loop}",
        "identify {loop}",
        "identify {demo}/visit --camera {loop}",
        "gallery list --gallery {loop}",
        "gallery undo --gallery {loop}/home.gallery",
        "gallery restore {loop} --gallery {loop}.gallery",
        "gallery import {loop} --gallery {loop}.gallery",
        "record {demo}/visit {loop}",
        "keygen {loop}",
        "push --key {loop} --broker mqtt://127.0.0.1 --device hall",
        "watch --config {loop}",
    ],
)
def test_a_loop_of_links_is_named_in_one_line(demo, loop, capsys, line):
    assert main([word.format(demo=demo, loop=loop) for word in line.split()]) == 1
    [message] = capsys.readouterr().err.splitlines()
    assert f"{loop}" in message
    assert "loop of symbolic links" in message
    assert loop.is_symlink()


def test_a_loop_of_links_is_named_to_callers_of_the_store_too(loop, models):
    with pytest.raises(DepthidError, match="loop of symbolic links"):
        read_gallery(loop, None)
    with pytest.raises(DepthidError, match="loop of symbolic links"):
        edit_gallery(loop, models, lambda gallery: gallery)


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (DepthidError("the Kinect stopped sending"), "The Kinect stopped sending."),
        (DepthidError("hall is not paired."), "hall is not paired."),
        (DepthidError("source does not exist."), "source does not exist."),
        (DepthidError("If meant: depthid gallery undo"), "If meant: depthid gallery undo"),
        (OSError(errno.EACCES, "Permission denied", "x.png"), "Cannot use x.png: Permission denied."),
    ],
)
def test_an_error_reads_as_a_sentence_and_names_keep_their_case(error, text):
    assert error_text(error, ["identify", "source"]) == text


@pytest.mark.parametrize(("build", "notices"), [(None, 1), (object(), 0)])
def test_uncompiled_kernels_are_mentioned_once(monkeypatch, caplog, build, notices):
    monkeypatch.setattr("depthid.kernels.kernel.ahead_of_time_build", lambda: build)
    warn_if_not_compiled.cache_clear()
    warn_if_not_compiled()
    warn_if_not_compiled()
    assert caplog.text.count('"depthid compile"') == notices


def test_bash_completes_commands_actions_flags_and_files(tmp_path, capsys):
    assert main(["completion", "bash"]) == 0
    (tmp_path / "script").write_text(capsys.readouterr().out)
    (tmp_path / "home.gallery").touch()

    def complete(line):
        call = f"COMP_WORDS=({line}); COMP_CWORD={len(line.split()) - 1}; _shtab_depthid"
        command = ["bash", "-c", f'. ./script; {call}; echo "${{COMPREPLY[@]}}"']
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split()

    assert sorted(complete("depthid pa")) == ["pair", "pause"]
    assert complete("depthid gallery im") == ["import"]
    assert complete("depthid pull --al") == ["--all"]
    assert complete("depthid identify --gallery ho") == ["home.gallery"]
