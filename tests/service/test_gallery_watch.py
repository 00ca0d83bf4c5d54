import errno
from pathlib import Path
from types import SimpleNamespace

from depthid.service.gallery_watch import GalleryWatcher
from tests.identity.gallery.galleries import gallery_of, saved


def test_a_read_error_is_retried_less_and_less_often_until_it_passes(tmp_path, monkeypatch):
    watcher = GalleryWatcher(saved(tmp_path / "g", gallery_of("ada")), SimpleNamespace(fingerprint="made-up"))
    attempts = []

    def failing(*_):
        attempts.append(1)
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", failing)
        assert {watcher.refresh(back_off=True).state for _ in range(15)} == {"damaged"}
    assert len(attempts) == 4
    assert watcher.refresh(back_off=True).state == "ok"
