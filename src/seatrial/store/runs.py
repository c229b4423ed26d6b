"""Keeps runs, and finds them again."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from seatrial.errors import InputError, MeasurementError
from seatrial.masking import without_secrets
from seatrial.model.run import CaseKey, Record, Run
from seatrial.model.talk import talk_of
from seatrial.model.trial import Reply, Trial
from seatrial.model.verdict import Verdict
from seatrial.store import migrate
from seatrial.store.database import Database
from seatrial.util.files import shown
from seatrial.util.wording import listing
from seatrial.util.writing import home_of

_encode = msgspec.json.Encoder().encode
_DECODERS: dict[type, Any] = {
    kind: msgspec.json.Decoder(kind).decode for kind in (Run, Record, Trial, Reply, dict)
}

Stored = TypeVar("Stored")


def _read(kind: type[Stored], content: Any, database: Database) -> Stored:
    """Decode what a row holds."""
    try:
        found: Stored = _DECODERS[kind](content)
    except (ValueError, TypeError, RecursionError):
        raise database.damaged(f"a {kind.__name__.lower()} in it cannot be read") from None
    return found


def _portable(run: Run) -> bytes:
    return _encode(without_secrets(msgspec.structs.replace(run, _file="")))


class Store:
    """The store that a suite file uses. Other suites may share it."""

    def __init__(self, suite_file: Path, *, create: bool = True) -> None:
        home = home_of(suite_file.parent)
        if not create and not self.exists(suite_file):
            raise MeasurementError(
                f"there are no runs in {shown(home)}. Start with `seatrial run`, or name the "
                "suite with --suite."
            )
        self._database = Database(home / "store.db")
        self._home = home.resolve()
        self._suite = self._relative(suite_file)
        self.folder = Path(self._suite).parent.as_posix()

    @staticmethod
    def exists(suite_file: Path) -> bool:
        return (home_of(suite_file.parent) / "store.db").exists()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def _relative(self, file: Path) -> str:
        """Return a path from the store's folder, so that a project can move along with it."""
        file = file.parent.resolve() / file.name
        return os.path.relpath(file, self._home) if file.drive == self._home.drive else str(file)

    def add(self, run: Run, batch: str, *, listed: bool = True) -> "StoredRun":
        """Store a new run, in the `batch` of its command. An unlisted one is never the latest."""
        statement = "INSERT INTO runs (id, suite, batch, listed, run) VALUES (?, ?, ?, ?, ?)"
        self._database.write(statement, run.id, self._suite, batch, listed, _portable(run))
        self._database.commit()
        (number,) = self._database.row("SELECT number FROM runs WHERE id = ?", run.id)
        return StoredRun(self._database, number, run, batch)

    def find(self, prefix: str) -> "StoredRun":
        """Return the one run whose id starts so."""
        found = list(self._select("substr(id, 1, ?) = ?", len(prefix), prefix))
        if len(found) == 1:
            return found[0]
        if found:
            ids = listing([each.run.id for each in found])
            raise InputError(f"`{prefix}` could be any of these runs: {ids}. Type more of it.")
        raise InputError(f"there is no run `{prefix}`. `seatrial history` lists them.")

    def get(self, id: str) -> "StoredRun | None":
        return next(self._select("id = ?", id), None)

    def runs(self, *, of_any_suite: bool = False) -> Iterator["StoredRun"]:
        """Yield the suite's runs, the latest first."""
        return self._select("listed AND (? OR suite = ?)", of_any_suite, self._suite)

    def _select(self, condition: str, *values: object) -> Iterator["StoredRun"]:
        query = f"SELECT number, suite, batch FROM runs WHERE {condition} ORDER BY number DESC"
        for number, suite, batch in list(self._database.rows(query, *values)):
            (content,) = self._database.row("SELECT run FROM runs WHERE number = ?", number)
            run = migrate.run(_read(Run, content, self._database))
            run._file = os.path.normpath(self._home / suite)
            yield StoredRun(self._database, number, run, batch)

    def recall(self, key: str) -> tuple[float, bytes] | None:
        """Return what the cache has under a key: when it was stored, and its JSON."""
        row = self._database.row("SELECT received, reply FROM cache WHERE key = ?", key)
        return (row[0], row[1]) if row else None

    def has_a_cache(self) -> bool:
        """Whether any reply is stored, as none is in a fresh CI job."""
        return bool(self._database.row("SELECT 1 FROM cache LIMIT 1"))

    def cached(self, key: str) -> Reply | None:
        """Return a stored reply. One that is damaged is only asked for again."""
        if row := self.recall(key):
            with suppress(MeasurementError):
                reply = _read(Reply, row[1], self._database)
                return msgspec.structs.replace(reply, cached_at=row[0])
        return None

    def remember(self, key: str, value: object) -> None:
        self._database.write(
            "REPLACE INTO cache VALUES (?, ?, ?)", key, time.time(), _encode(value)
        )

    def prune(self, batches: Collection[str], cached_before: float) -> tuple[int, int]:
        """Delete these batches of runs, and older replies. Return the replies and bytes freed."""
        database = self._database
        size = database.size()
        for batch in batches:
            for table in ("trials", "cases", "verdicts"):
                numbers = "SELECT number FROM runs WHERE batch = ?"
                database.write(f"DELETE FROM {table} WHERE run IN ({numbers})", batch)
            database.write("DELETE FROM runs WHERE batch = ?", batch)
        (replies,) = database.row("SELECT count(*) FROM cache WHERE received < ?", cached_before)
        database.write("DELETE FROM cache WHERE received < ?", cached_before)
        database.commit_and_shrink()
        return replies, max(size - database.size(), 0)

    def commit(self) -> None:
        self._database.commit()


class StoredRun:
    """A run in the store, with its cases and trials.

    A case's `position` is its place in the run, and a trial's `slot` its place in the case.
    """

    def __init__(self, database: Database, number: int, run: Run, batch: str) -> None:
        self._database = database
        self._number = number
        self.run = run
        self.batch = batch

    def under(self, run: Run) -> "StoredRun":
        """Return the same cases and trials as those of a run with other settings."""
        return StoredRun(self._database, self._number, run, self.batch)

    def save(self) -> None:
        statement = "UPDATE runs SET run = ? WHERE number = ?"
        self._database.write(statement, _portable(self.run), self._number)
        self._database.commit()

    def put_verdict(self, verdict: Verdict) -> None:
        baseline = verdict.baseline and msgspec.structs.replace(verdict.baseline, _file="")
        kept = _encode(
            without_secrets(msgspec.structs.replace(verdict, run=None, baseline=baseline))
        )
        self._database.write("REPLACE INTO verdicts VALUES (?, ?)", self._number, kept)
        self._database.commit()

    def verdict(self) -> Verdict | None:
        """Return the verdict, if it was a gate that made this run."""
        row = self._database.row("SELECT verdict FROM verdicts WHERE run = ?", self._number)
        if row is None:
            return None
        try:
            found = migrate.verdict(_read(dict, row[0], self._database))
        except (ValueError, KeyError, TypeError):
            raise self._database.damaged("a verdict in it cannot be read") from None
        return msgspec.structs.replace(found, run=self.run)

    def put_trial(self, position: int, slot: int, trial: Trial) -> None:
        statement = "REPLACE INTO trials VALUES (?, ?, ?, ?)"
        self._database.write(statement, self._number, position, slot, _encode(trial))

    def put_record(self, position: int, record: Record) -> None:
        statement = "REPLACE INTO cases VALUES (?, ?, ?)"
        self._database.write(statement, self._number, position, _encode(record))

    def trials(self, position: int | None = None) -> Iterator[Trial]:
        """Yield the trials of one case, or of all."""
        first, last = (0, 2**62) if position is None else (position, position)
        query = (
            "SELECT trial FROM trials WHERE run = ? AND position BETWEEN ? AND ? "
            "ORDER BY position, slot"
        )
        rows = self._database.rows(query, self._number, first, last)
        return (_read(Trial, content, self._database) for (content,) in rows)

    def trials_by_case(self, keys: Collection[CaseKey]) -> dict[CaseKey, list[Trial]]:
        placed = self.positioned() if keys else ()
        return {record.key: list(self.trials(at)) for at, record in placed if record.key in keys}

    def positioned(self) -> Iterator[tuple[int, Record]]:
        query = "SELECT position, record FROM cases WHERE run = ? ORDER BY position"
        rows = self._database.rows(query, self._number)
        records = ((at, _read(Record, content, self._database)) for at, content in rows)
        return ((at, migrate.record(record, self.run)) for at, record in records)

    def record(self, position: int) -> Record | None:
        query = "SELECT record FROM cases WHERE run = ? AND position = ?"
        row = self._database.row(query, self._number, position)
        return _read(Record, row[0], self._database) if row else None

    def records(self) -> Iterator[Record]:
        return (record for _, record in self.positioned())

    def with_outputs(self, keys: Collection[CaseKey] | None = None) -> Iterator[Record]:
        """Yield these cases, or all, with their outputs, in order of scenario and id."""
        query = (
            "SELECT position, record FROM cases WHERE run = ? ORDER BY "
            "json_extract(CAST(record AS TEXT), '$.scenario'), "
            "json_extract(CAST(record AS TEXT), '$.case')"
        )
        for position, content in self._database.rows(query, self._number):
            record = _read(Record, content, self._database)
            if keys is not None and record.key not in keys:
                continue
            record.outputs = [{} for _ in record.readings or ()]
            record.given, record.stand_ins = {}, []
            for trial in self.trials(position):
                if trial.reply and not trial.error:
                    record.given[trial.variant] = trial.given
                    record.stand_ins += trial.stand_ins
                    record.outputs[trial.repeat][trial.variant] = trial.reply.output
                    if talk := talk_of(trial):
                        record.talks = record.talks or [{} for _ in record.outputs]
                        record.talks[trial.repeat][trial.variant] = talk
            yield record
