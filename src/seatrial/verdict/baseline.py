"""The baseline file: a header, then one sorted line a case, so that a diff of it can be read."""

from collections.abc import Collection, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from seatrial.errors import InputError, MeasurementError, Where
from seatrial.metrics.keys import TRANSIENT
from seatrial.model.run import CaseKey, Readings, Record, Run, Snapshot
from seatrial.text.leaks import mask
from seatrial.util.files import beside, replacing, shown

FORMAT = 2  # which added turns, tool calls and sources

_CURE = "Restore it from git, or run `seatrial accept` again."
_LOCAL = ("file", "agenda", "findings", "unmeasured", "error_messages", "recovered", "own_wording")
_encode = msgspec.json.Encoder().encode
_record = msgspec.json.Decoder(Record).decode


def baseline_path(suite_file: Path) -> Path:
    return beside(suite_file, ".baseline.jsonl")


def write_baseline(path: Path, source: Snapshot, *, outputs: bool) -> None:
    """Write a run as a baseline, without what is private or would change on every accept."""
    run = replace(
        source.run,
        metrics=[
            row for row in source.run.metrics if list(row.slice or ()) in ([], ["perturbation"])
        ],
        scenarios={name: replace(each, labels=[]) for name, each in source.run.scenarios.items()},
    )
    header = {key: value for key, value in msgspec.to_builtins(run).items() if key not in _LOCAL}
    with replacing(path) as file:
        file.write(_encode({"format": FORMAT} | header) + b"\n")
        for record in source.with_outputs():
            file.write(_encode(_line(record, outputs=outputs)) + b"\n")


def _line(record: Record, *, outputs: bool) -> Record:
    """Return a case as a baseline keeps it."""
    readings = record.readings and list(map(_lasting, record.readings))
    line = replace(record, readings=readings, label=None, cluster=None, columns=None)
    line.outputs = line.talks = None
    if outputs and record.outputs:
        line.outputs = [{k: mask(text) for k, text in each.items()} for each in record.outputs]
    if outputs and record.talks:
        line.talks = [{k: talk.edited(mask) for k, talk in each.items()} for each in record.talks]
    return line


def _lasting(readings: Readings) -> Readings:
    """Return readings without those that would change every line on every accept."""
    return {key: n for key, n in readings.items() if key.partition(":")[0] not in TRANSIENT}


class Baseline:
    """A baseline, whose lines are read as they are needed: from its file, or from `content`."""

    def __init__(self, path: Path, content: bytes | None = None, name: str | None = None) -> None:
        self._path = path
        self._content = content
        self.name = name or shown(path)
        if content is None and not path.is_file():
            raise MeasurementError(
                f"no baseline at {self.name}. Make one with `seatrial run` and `seatrial accept`, "
                "or gate on rules alone with --no-baseline."
            )
        with self._open() as file:
            self.run = self._header(file.readline().removeprefix(b"\xef\xbb\xbf"))
        self.run.conceal()

    def _open(self) -> BinaryIO:
        try:
            return self._path.open("rb") if self._content is None else BytesIO(self._content)
        except OSError as error:
            raise InputError(f"cannot read {self.name}: {error.strerror}.") from None

    def _header(self, line: bytes) -> Run:
        try:
            header: Any = msgspec.json.decode(line, type=dict)
            if header["format"] > FORMAT:
                raise InputError(f"{self.name} was written by a newer seatrial. Upgrade it.")
            return msgspec.convert(header, Run)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise self._damaged(line, 1) from None

    def records(self) -> Iterator[Record]:
        count = 0
        with self._open() as file:
            file.readline()
            for number, line in enumerate(file, 2):
                if line.strip():
                    count += 1
                    yield self._record(line, number)
        if count != self.run.cases:
            raise InputError(f"{self.name} has {count:,} of its {self.run.cases:,} cases. {_CURE}")

    def _record(self, line: bytes, number: int) -> Record:
        try:
            record = _record(line)
            if len(record.readings or ()) == self.run.scenarios[record.scenario].repeats:
                return record
        except (ValueError, KeyError, RecursionError):
            pass
        raise self._damaged(line, number)

    def with_outputs(self, keys: Collection[CaseKey] | None = None) -> Iterator[Record]:
        return (record for record in self.records() if keys is None or record.key in keys)

    def _damaged(self, line: bytes, number: int) -> InputError:
        is_conflict = line.startswith((b"<<<<<<<", b"=======", b">>>>>>>"))
        problem = "has a merge conflict" if is_conflict else "is damaged, or is no baseline"
        return InputError(f"this file {problem}. {_CURE}", Where(self.name, number))
