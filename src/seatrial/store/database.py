"""The SQLite file: its schema, and writes that are committed in batches."""

import shutil
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from seatrial.errors import MeasurementError
from seatrial.util.files import shown
from seatrial.util.writing import EDITED, make_own_folder, write

FORMAT = 2
BUSY_SECONDS = 30

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, suite TEXT, batch TEXT, listed INTEGER, run BLOB
);
CREATE TABLE IF NOT EXISTS cases (
    run INTEGER, position INTEGER, record BLOB, PRIMARY KEY (run, position)
);
CREATE TABLE IF NOT EXISTS trials (
    run INTEGER, position INTEGER, slot INTEGER, trial BLOB, PRIMARY KEY (run, position, slot)
);
CREATE TABLE IF NOT EXISTS cache (key TEXT PRIMARY KEY, received REAL, reply BLOB);
CREATE TABLE IF NOT EXISTS verdicts (run INTEGER PRIMARY KEY, verdict BLOB);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    """A connection to the store's file, whose failures become MeasurementErrors with a cure."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._pending: dict[str, list[Sequence[Any]]] = defaultdict(list)
        with self._explained():
            make_own_folder(path.parent)
            try:
                self._open()
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_IOERR_SHM"):
                    raise
                self._open(has_shared_memory=False)

    def _open(self, *, has_shared_memory: bool = True) -> None:
        """Connect. A write-ahead log needs shared memory, which a mounted folder may not give."""
        self._connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, check_same_thread=False)
        try:
            if not has_shared_memory:
                self._use_rollback_journal()
            self._prepare(has_shared_memory=has_shared_memory)
        except BaseException:
            self._connection.close()
            raise

    def _use_rollback_journal(self) -> None:
        # Only a connection that has the file to itself can read the log without shared memory.
        self._connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        with suppress(sqlite3.OperationalError):  # on a full disk it stays so, and can be pruned
            self._connection.execute("PRAGMA journal_mode = DELETE")
            self._connection.execute("PRAGMA locking_mode = NORMAL")

    def _prepare(self, *, has_shared_memory: bool) -> None:
        """Create the tables that are missing, and refuse a file of a newer format."""
        (version,) = self._connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise MeasurementError(f"{shown(self.path)} is from a newer seatrial. Upgrade it.")
        if version < FORMAT:  # each format so far only adds tables
            if has_shared_memory:
                self._use_write_ahead_log()
            self._connection.executescript(_SCHEMA)
        self._connection.execute("PRAGMA synchronous = NORMAL")
        self._connection.execute("PRAGMA cache_size = -16000")  # KB: holds a large cache's index

    def _use_write_ahead_log(self) -> None:
        # SQLite does not wait for this lock, and two first runs may start together.
        for attempts_left in reversed(range(50)):
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                    raise
                time.sleep(0.05)

    def rows(self, query: str, *values: Any) -> Iterator[Any]:
        with self._explained():
            cursor = self._connection.execute(query, values)
            yield from iter(cursor.fetchone, None)  # so that dropping this leaves the cursor be

    def row(self, query: str, *values: Any) -> Any:
        """Return a query's first row, or None."""
        try:
            return self._connection.execute(query, values).fetchone()
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def write(self, statement: str, *values: Any) -> None:
        """Queue a statement. It takes effect at the next commit."""
        self._pending[statement].append(values)

    def commit(self) -> None:
        """Run the queued writes in one transaction, grouped by statement."""
        pending = self._pending
        self._pending = defaultdict(list)
        with self._explained(), self._connection:
            for statement, rows in pending.items():
                self._connection.executemany(statement, rows)

    def commit_and_shrink(self) -> None:
        """Commit the queued deletions, and give their space back to the file system."""
        pending = self._pending
        try:
            self.commit()
            self._connection.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
        except (MeasurementError, sqlite3.OperationalError):
            with self._explained():
                self._shrink_in_memory(pending)

    def _shrink_in_memory(self, deletions: dict[str, list[Sequence[Any]]]) -> None:
        """Do the same on a full disk, where SQLite has no room for a journal."""
        self._connection.close()
        with (
            closing(sqlite3.connect(self.path, timeout=BUSY_SECONDS)) as own,
            closing(sqlite3.connect(":memory:")) as copy,
        ):
            own.execute("PRAGMA locking_mode = EXCLUSIVE")  # so that no run is using it
            own.executescript("BEGIN EXCLUSIVE; ROLLBACK;")
            own.backup(copy)
            with copy:
                for statement, rows in deletions.items():
                    copy.executemany(statement, rows)
            copy.executescript("PRAGMA temp_store = MEMORY; VACUUM;")
            content = copy.serialize()
        if len(content) < self.size():
            self._replace_with(content)

    def _replace_with(self, content: bytes) -> None:
        """Put a smaller file in this one's place: safely if there is room for both."""
        try:
            write(self.path, [content], EDITED)
        except MeasurementError:
            if shutil.disk_usage(self.path.parent).free > len(content):
                raise  # it was not for want of space, so the old file had better stay
            self._drop_log()
            self.path.write_bytes(content)
        self._drop_log()

    def _drop_log(self) -> None:
        for ending in ("-wal", "-shm"):
            self.path.with_name(self.path.name + ending).unlink(missing_ok=True)

    def size(self) -> int:
        """Return the bytes on disk, with those of SQLite's side files."""
        return sum(file.stat().st_size for file in self.path.parent.glob(f"{self.path.name}*"))

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> MeasurementError:
        reason = getattr(error, "strerror", error)
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return self.damaged(str(reason))
        return MeasurementError(
            f"cannot use the store {shown(self.path)}: {reason}. Check the free space and the "
            "permissions, or point SEATRIAL_HOME elsewhere. `seatrial prune` frees space."
        )

    def damaged(self, reason: str) -> MeasurementError:
        """Return the error for a store that cannot be read."""
        return MeasurementError(
            f"cannot use the store {shown(self.path)}: {reason}. It is damaged: move it away to "
            "start a new one. Baselines are not kept in it."
        )
