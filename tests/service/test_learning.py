import stat
import time
from itertools import count
from types import SimpleNamespace

import pytest

from depthid.errors import DepthidError
from depthid.identity.gallery.model import Gallery
from depthid.identity.gallery.store import read_roster
from depthid.identity.learning.store import read_records
from depthid.identity.people import Roster
from depthid.identity.sighting import Sighting
from depthid.service.learning import Learning
from depthid.service.timings import Timings
from tests.identity.gallery.galleries import saved
from tests.identity.learning.visits import ADA, BEN, START, enrolled


class Board:
    """The extension by itself, with a clock that moves an hour at each visit."""

    def __init__(self, folder, models, faces):
        people = [enrolled(models, faces, member) for member in (ADA, BEN)]
        gallery = saved(folder / "people.gallery", Gallery(models.fingerprint).with_people(people))
        self._host = SimpleNamespace(models=models, gallery_path=gallery, occupancy=lambda: 1)
        self.file, self.people, self._faces, self._hours = folder / "hall.learned", people, faces, count()

    def start(self, *, learn=True):
        timings = Timings(wall_clock=lambda: START + 3600 * next(self._hours))
        self.learning = Learning(self._host, self.file, learn=learn, timings=timings)
        self.roster = read_roster(self._host.gallery_path, self._host.models)
        self.learning.use(self.roster)

    def visit(self, member=ADA):
        before = self._visits()
        for face in self._faces[member.name][1::4]:
            self.learning.observe(None, [Sighting(1, face, member, member, False, 1 - 1e-6, None)])
        self.learning.visit_ended(SimpleNamespace(tracks=(1,)))
        deadline = time.monotonic() + 20
        while self._visits() == before:
            assert time.monotonic() < deadline
            time.sleep(0.005)

    def stop(self):
        self.learning.close()
        self.learning._worker.join(20)

    def stored(self):
        return {key: len(record.views) for key, record in read_records(self.file).items()}

    def _visits(self):
        return sum(recent.visits for recent in self.learning.recent_matches())


@pytest.fixture
def board(tmp_path, models, faces):
    board = Board(tmp_path, models, faces)
    board.start()
    for member in (ADA, ADA, BEN, BEN):
        board.visit(member)
    yield board
    board.stop()


def test_additions_wait_for_their_turn_or_the_stop_and_survive_a_restart(board):
    assert (set(board.roster.learned.by_place), board.stored()) == ({0, 1}, {"aa": 0})
    board.stop()
    assert (board.stored(), stat.S_IMODE(board.file.stat().st_mode)) == ({"aa": 2, "bb": 2}, 0o600)
    written = board.file.stat().st_ino, board.file.stat().st_mtime_ns
    board.start()
    assert set(board.roster.learned.by_place) == {0, 1}
    board.stop()
    assert (board.file.stat().st_ino, board.file.stat().st_mtime_ns) == written


def test_whatever_is_forgotten_leaves_the_disk_at_once(board):
    board.stop()
    board.start()
    board.learning.use(roster := Roster.of(board.people[1:]))
    assert board.stored() == {"bb": 2}
    assert (board.learning.forget(["aa"]), board.learning.forget(None)) == (0, 2)
    assert (board.file.exists(), roster.learned.by_place) == (False, {})


def test_switching_it_off_deletes_the_views(board):
    board.stop()
    board.start(learn=False)
    assert (board.stored(), board.roster.learned.by_place) == ({"aa": 0, "bb": 0}, {})


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:30], lambda b: b[:-1], lambda b: b[:99] + bytes(9) + b[108:]]
)
def test_a_damaged_file_is_dropped_and_learning_goes_on(board, damage):
    board.stop()
    board.file.write_bytes(damage(board.file.read_bytes()))
    board.start()
    assert (board.file.exists(), board.learning.problems()) == (False, [])
    board.visit()
    board.visit()
    assert set(board.roster.learned.by_place) == {0}


def test_a_later_format_is_named_as_such(board):
    data = board.file.read_bytes()
    board.file.write_bytes(data[:16] + b"\2" + data[17:])
    with pytest.raises(DepthidError, match="has format 2"):
        read_records(board.file)


def test_a_file_that_cannot_be_written_is_a_problem_and_no_more(board):
    board.stop()
    board.file.unlink()
    board.file.mkdir()
    board.start()
    board.visit()
    board.visit()
    assert set(board.roster.learned.by_place) == {0}
    assert "Cannot write" in board.learning.problems()[0]
    with pytest.raises(OSError, match=r"hall\.learned"):
        board.learning.forget(None)
