import resource
import sqlite3
from contextlib import closing, contextmanager

import msgspec
import pytest

from depthid.identity.people import Member
from depthid.service.history.files import DamagedHistoryError, move_history
from depthid.service.history.log import BATCH_S, DAY_S, PAGE_ROWS, VisitLog, stored_visit
from depthid.service.history.store import HistoryStore
from depthid.service.rpc.messages import CHUNK_BYTES, DescribeHistory, FetchHistory, HistoryPage, StoredVisit
from tests.service.history.visits import NOW, visit

ADA, BEN = Member("ada0123456789abc", "Ada Secret"), Member("be0123456789abcd", "ben")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "hall.history"


def filled(file, visits, days=30):
    HistoryStore(file).add([stored_visit(each) for each in visits])
    return VisitLog(file, days, lambda: NOW)


def listed(log, since=0):
    info = log.describe(DescribeHistory(since))
    pages = [log.fetch(FetchHistory(since, first)) for first in range(info.first, info.stop, info.page_rows)]
    return [each for page in pages for each in page.visits] + info.unsaved


def on_disk(file):
    return b"".join(path.read_bytes() for path in file.parent.iterdir())


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_visits_are_written_in_batches_and_nothing_while_nobody_comes(file):
    log = VisitLog(file, 30, lambda: NOW)
    log.keep_only(frozenset([ADA.id]))
    log.poll(0)
    visits = [visit(ADA), visit(closest=ADA)]
    for second, each in enumerate(visits, 1):
        log.add(each)
        log.poll(second)
    assert not file.exists()
    assert listed(log) == list(map(stored_visit, visits))
    log.poll(1 + BATCH_S)
    assert listed(VisitLog(file, 30, lambda: NOW)) == list(map(stored_visit, visits))
    assert (file.stat().st_mode & 0o777, b"Secret" in on_disk(file)) == (0o600, False)
    written = file.stat().st_mtime_ns, file.read_bytes()
    log.poll(2 * DAY_S, flush=True)
    assert (file.stat().st_mtime_ns, file.read_bytes()) == written


def test_old_visits_are_not_listed_and_then_deleted(file):
    old, recent = visit(end=NOW - 31 * DAY_S), visit(end=NOW - 29 * DAY_S)
    log = filled(file, [old, recent])
    assert [each.id for each in listed(log)] == [recent.id]
    assert listed(log, since=NOW - DAY_S) == []
    log.poll(0)
    assert (old.id.encode() in on_disk(file), recent.id.encode() in on_disk(file)) == (False, True)


def test_zero_days_deletes_the_history_and_keeps_none(file):
    log = filled(file, [visit(ADA)], days=0)
    log.add(visit(ADA))
    log.poll(0, flush=True)
    assert (listed(log), on_disk(file)) == ([], b"")


def test_the_history_follows_a_renamed_device(file):
    filled(file, [visit(ADA)])
    move_history(file, file)
    move_history(file, new := file.with_name("porch.history"))
    assert (file.exists(), len(listed(VisitLog(new, 30, lambda: NOW)))) == (False, 1)


def test_the_oldest_make_room(file):
    store, visits = HistoryStore(file, max_visits=5), [stored_visit(visit()) for _ in range(8)]
    store.add(visits)
    assert store.read(store.span(0)) == visits[3:]


@pytest.mark.parametrize("kept", [[BEN], []])
def test_a_removed_person_leaves_no_byte(file, kept):
    log = filled(file, [each for _ in range(400) for each in (visit(ADA), visit(BEN), visit(closest=ADA))])
    log.poll(0)
    log.keep_only(frozenset(member.id for member in kept))
    log.add(visit(ADA))  # the removal ends the visit that she was on
    assert {each.person_id or each.closest_id for each in listed(log)} == {None, *(member.id for member in kept)}
    log.poll(1)
    assert ADA.id.encode() not in on_disk(file)
    assert len(listed(log)) == 400 * (1 + len(kept))


def test_someone_never_to_be_named_is_not_recorded_as_closest():
    assert stored_visit(visit(closest=Member("cc", "neighbour", never_name=True))).closest_id is None


def test_a_full_disk_is_reported_and_the_visits_wait(file):
    log = filled(file, [visit(BEN)])
    with files_limited_to(1000):
        for second in range(2):
            for _ in range(PAGE_ROWS - 100):
                log.add(visit(BEN))
            log.poll(second, flush=True)
    assert "Check the board's disk" in log.problem
    assert len(listed(log)) == 1 + PAGE_ROWS
    assert log.describe(DescribeHistory(0)).notes == ["400 visits were lost because they could not be saved."]
    log.poll(2 + BATCH_S)
    assert (log.problem, len(HistoryStore(file).span(0))) == (None, 1 + PAGE_ROWS)


def test_erasing_works_where_no_journal_can_be_written(file):
    log = filled(file, [visit(ADA), visit(BEN)] * 500)
    log.keep_only(frozenset([BEN.id]))
    journal = file.with_name(f"{file.name}-journal")
    journal.symlink_to(file.parent / "no such folder" / "journal")
    log.poll(0)
    assert ADA.id.encode() not in file.read_bytes()
    assert len(listed(log)) == 500


@pytest.mark.parametrize(("page", "least"), [(0, 0), (9, 1800), (-1, 1800)])
def test_a_damaged_file_keeps_what_can_be_read_and_says_so(file, page, least):
    log = filled(file, [visit(BEN) for _ in range(2000)])
    data = bytearray(file.read_bytes())
    start = page * 4096 % len(data)
    data[start : start + 4096] = b"\xa5" * 4096
    file.write_bytes(data)
    log.add(new := visit(BEN))
    log.poll(0, flush=True)
    found = listed(log)
    assert (log.problem, found[-1].id) == (None, new.id)
    assert least < len(found) <= 2000
    assert "was damaged" in log.describe(DescribeHistory(0)).notes[0]
    assert [path.name for path in file.parent.iterdir()] == [file.name]


def test_a_damaged_value_is_repaired_when_it_is_read(file):
    log = filled(file, [visit(BEN) for _ in range(200)])
    file.write_bytes(file.read_bytes().replace(b"named", b"n\xffmed", 1))
    with pytest.raises(DamagedHistoryError, match="Ask again"):
        listed(log)
    assert 150 <= len(listed(log)) < 200


def test_a_later_format_is_left_alone(file):
    log = filled(file, [visit(BEN)])
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 2")
    before = file.read_bytes()
    log.add(visit(BEN))
    log.poll(0, flush=True)
    assert ("later release" in log.problem, file.read_bytes()) == (True, before)
    assert "later release" in log.describe(DescribeHistory(0)).notes[0]


def test_a_page_of_the_longest_visits_fits_one_message():
    longest = StoredVisit("i" * 36, NOW, NOW, "stranger", None, "between look-alikes", 1.42, "c" * 64, "right", "right")
    assert len(msgspec.msgpack.encode(HistoryPage([longest] * PAGE_ROWS))) < CHUNK_BYTES
