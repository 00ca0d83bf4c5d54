"""The history file: one SQLite table of visits, with ids but no names and no faces."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import astuple

from depthid.service.history.files import DamagedHistoryError, HistoryError, delete_history, journal_of
from depthid.service.rpc.messages import StoredVisit

FORMAT = 1  # SQLite's user_version
MAX_VISITS = 200_000  # about 20 MB
_CACHE_KB = 128  # rows are only appended or read in order, so more would buy nothing
_SALVAGE_ROWS = 50  # about one page of the file

_COLUMNS = "id, start, end, outcome, person_id, reason, nearest_m, closest_id, came_from, went_to"
_INSERT = f"INSERT INTO visit ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_SCHEMA = f"""
BEGIN;
CREATE TABLE visit (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL, outcome TEXT NOT NULL,
    person_id TEXT, reason TEXT, nearest_m REAL, closest_id TEXT, came_from TEXT, went_to TEXT
);
CREATE TABLE repair (time REAL NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# SQLITE_ERROR is what this module's own statements get from a file whose tables are not as written.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class HistoryStore:
    """Reads and writes one history file. It is open only during a call, so it holds no memory in between."""

    def __init__(self, path: Path, max_visits: int = MAX_VISITS) -> None:
        self._path, self._max_visits = path, max_visits

    def add(self, visits: Sequence[StoredVisit]) -> None:
        """All or none. The oldest make room."""
        with self._transaction() as database:
            database.executemany(_INSERT, map(astuple, visits))
            oldest = "(SELECT max(position) FROM visit) - ?"
            database.execute(f"DELETE FROM visit WHERE position <= {oldest}", [self._max_visits])

    def expire(self, before: float) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM visit WHERE end < ?", [before])
            database.execute("DELETE FROM repair WHERE time < ?", [before])

    def erase_all_but(self, member_ids: Collection[str]) -> None:
        """Deletes everyone else's visits and their id as the closest member, and overwrites the bytes."""
        try:
            erased = self._erase(member_ids, "DELETE")
        except HistoryError:  # a full disk has no room for a journal, and must not keep anyone
            erased = self._erase(member_ids, "MEMORY")
        if erased:
            # Rows that moved between pages can leave copies that secure_delete misses. This too needs free space.
            with suppress(HistoryError), self._transaction() as database:
                database.execute("VACUUM")

    def span(self, since: float) -> range:
        """The positions among which lie all visits that ended at or after `since`."""
        with self._transaction() as database:
            query = "SELECT min(position), max(position) FROM visit WHERE end >= ?"
            first, last = database.execute(query, [since]).fetchone()
        return range(0) if first is None else range(first, last + 1)

    def read(self, positions: range, since: float = 0.0) -> list[StoredVisit]:
        with self._transaction() as database:
            query = f"SELECT {_COLUMNS} FROM visit WHERE position >= ? AND position < ? AND end >= ?"
            rows = database.execute(query, [positions.start, positions.stop, since]).fetchall()
            return msgspec.convert(rows, list[StoredVisit])

    def last_repair(self) -> float | None:
        with self._transaction() as database:
            time: float | None = database.execute("SELECT max(time) FROM repair").fetchone()[0]
        return time

    def repair(self, now: float) -> None:
        """Keeps the visits that can still be read. The damaged file is not kept: nobody could be erased from it."""
        path = self._path.with_name(f".{self._path.name}.new")
        delete_history(path)
        successor = HistoryStore(path, self._max_visits)
        try:
            with successor._transaction() as database:
                for visits in self._readable():
                    database.executemany(_INSERT, map(astuple, visits))
                database.execute("INSERT INTO repair VALUES (?)", [now])
            journal_of(self._path).unlink(missing_ok=True)
            path.replace(self._path)
        finally:
            delete_history(path)

    def _readable(self) -> Iterator[list[StoredVisit]]:
        ends = []
        for end in ("min", "max"):
            with suppress(DamagedHistoryError), self._transaction() as database:
                ends += [database.execute(f"SELECT {end}(position) FROM visit").fetchone()[0] or 0]
        if not ends:
            return
        first, last = min(ends), min(max(ends), min(ends) + self._max_visits)
        if len(ends) == 1:  # which is enough, since the positions span no more than the most visits
            first, last = max(first - self._max_visits, 0), last + self._max_visits
        for start in range(first, last + 1, _SALVAGE_ROWS):
            with suppress(DamagedHistoryError):
                yield self.read(range(start, start + _SALVAGE_ROWS))

    def _erase(self, member_ids: Collection[str], journal_mode: str) -> bool:
        kept, others = [msgspec.json.encode(list(member_ids)).decode()], "NOT IN (SELECT value FROM json_each(?))"
        with self._transaction() as database:
            database.execute(f"PRAGMA journal_mode = {journal_mode}")
            before = database.total_changes
            database.execute(f"DELETE FROM visit WHERE person_id NOTNULL AND person_id {others}", kept)
            update = f"UPDATE visit SET closest_id = NULL WHERE closest_id {others} AND closest_id NOTNULL"
            database.execute(update, kept)
            return database.total_changes > before

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._path.exists():
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self._path.touch(0o600)
            with closing(sqlite3.connect(self._path)) as database, database:
                database.executescript(f"PRAGMA secure_delete = ON; PRAGMA cache_size = -{_CACHE_KB};")
                if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                    raise HistoryError(f"A later release wrote {self._path}. Upgrade depthid, or delete the file.")
                if version < FORMAT:
                    database.executescript(_SCHEMA)
                yield database
        except (sqlite3.Error, OSError, ValueError) as error:
            # Errors without SQLite's code are about values: text that is not UTF-8, or a column of the wrong type.
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in _DAMAGE and not isinstance(error, OSError):
                raise DamagedHistoryError(f"The history in {self._path} is damaged. Ask again.") from error
            raise HistoryError(f"Cannot use the history in {self._path}: {error}. Check the board's disk.") from error
