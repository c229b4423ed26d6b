"""The baseline file: a header, then one sorted line a case, so that a diff of it can be read.

It holds what was measured. Whatever can be worked out from that is worked out when it is opened.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from seatrial.errors import InputError, MeasurementError, Where
from seatrial.masking import alias, mask, masked, places_of_masks
from seatrial.masking.leaks import identity
from seatrial.masking.personal import personal_data_in
from seatrial.metrics.efficiency import is_a_time
from seatrial.metrics.keys import MASKED, TRANSIENT
from seatrial.metrics.summary import summarise
from seatrial.model.run import ByCase, CaseKey, Measurement, Readings, Record, Run, SuiteStamp
from seatrial.model.tools import WrittenCall, as_json
from seatrial.model.trial import ORIGINAL
from seatrial.recording.file import Recording, recording_beside
from seatrial.store import migrate
from seatrial.text.objects import prose_fields, structure_of
from seatrial.text.reasoning import without_reasoning
from seatrial.util.digest import digest
from seatrial.util.files import shown
from seatrial.util.writing import EDITED, Kind, write

FORMAT = 2
MARKERS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")  # of a conflict, in git

_CURE = "Restore it from git, or run `seatrial accept` again."
_LOCAL = (
    *("file", "agenda", "error_messages", "recovered", "own_wording", "own_baseline", "set_aside"),
    *("reads_vars", "findings", "metrics", "unmeasured", "concurrency", "traffic"),
)
_encode = msgspec.json.Encoder().encode
_record = msgspec.json.Decoder(Record).decode
_BLANK = msgspec.to_builtins(Run(id="", target="", suite=SuiteStamp("", 0, ""), started=""))
_BASELINE = Kind("baseline", rb'\{"format":\d+,"id"|<<<<<<<')

Timings = dict[str, dict[str, float]]  # by scenario, or by "" for all of them, and by metric


def write_lines(path: Path, header: dict[str, Any], lines: Iterable[Record]) -> None:
    # One with the usual name is replaced even if it is damaged.
    kind = EDITED if path.name.endswith(".baseline.jsonl") else _BASELINE
    write(path, (_encode(line) + b"\n" for line in chain([header], lines)), kind)


def header_of(run: Run) -> dict[str, Any]:
    """Return what a baseline's first line says of a run."""
    run = replace(
        run,
        gate=masked(run.own_gate, alias),
        scenarios={name: replace(each, labels=[]) for name, each in run.scenarios.items()},
        wording={key: templates for key, templates in run.wording.items() if templates},
    )
    header = {
        key: value
        for key, value in msgspec.to_builtins(replace(run, findings={}, metrics=[])).items()
        if key not in _LOCAL and (value != _BLANK[key] or key == "gate")
    }
    timings = _timings(run)
    safe = masked(header) | {"scenarios": header["scenarios"]}
    return {"format": FORMAT} | safe | ({"timings": timings} if timings else {})


def _timings(run: Run) -> Timings:
    """Return the figures whose readings the lines leave out, as they differ in every run."""
    found: Timings = defaultdict(dict)
    for row in run.metrics:
        if row.slice is None and is_a_time(row.metric):
            found[row.scenario or ""][row.metric] = float(f"{row.value:.4g}")
    return dict(found)


def as_line(record: Record, *, outputs: bool) -> Record:
    """Return a case as a baseline keeps it: masked, and with or without its replies."""
    readings = record.readings and list(map(_lasting, record.readings))
    line = replace(record, readings=readings, label=None, columns=None, given=None, stand_ins=None)
    line.case = alias(record.case)
    line.labels = record.labels and masked(record.labels, alias)
    line.tags = record.tags and masked(record.tags, alias)
    line.risk = record.risk and mask(record.risk)
    line.outputs = masked(record.outputs) if outputs else None
    line.talks = masked(record.talks) if outputs else None
    is_masked = line.outputs is not record.outputs or line.talks is not record.talks
    if outputs and is_masked:
        for repeat, own in enumerate(readings or ()):
            own |= {f"{MASKED}:{part}": n for part, n in traces_of_masks(record, repeat).items()}
    if not outputs:
        line.masks = None
    elif record.given and record.outputs and line.outputs is not record.outputs:
        places = [
            {name: places_of_masks(text, record.given[name]) for name, text in each.items()}
            for each in record.outputs
        ]
        line.masks = [{name: found for name, found in each.items() if found} for each in places]
    return line


def traces_of_masks(record: Record, repeat: int) -> dict[str, int]:
    """Return six bits of a hash of the personal data in a reply's `text`, `fields` and `results`.

    That is enough to tell that it changed, and too little to tell what it was. The same data
    gives the same bits in every case, or many cases together would give it away.
    """
    readings = (record.readings or [])[repeat]
    if record.given is None:  # it is from a baseline
        own = (key for key in readings if key.startswith(f"{MASKED}:"))
        return {key.partition(":")[2]: int(readings[key]) for key in own}
    traces = {}
    for part, texts in _parts_of(record, repeat).items():
        found = [(kind, e[a:b]) for e, key in texts for kind, a, b in personal_data_in(e, key)]
        is_made_up = any(value in each for _, value in found for each in record.stand_ins or ())
        if found and not is_made_up:
            traces[part] = int(digest(sorted({identity(*each) for each in found}), 2), 16) % 64
    return traces


def _parts_of(record: Record, repeat: int) -> dict[str, list[tuple[str, str]]]:
    """Return a reply's prose, its other fields with its calls, and their results, with names."""
    output = (record.outputs or [])[repeat].get(ORIGINAL, "")
    talk = record.talks[repeat].get(ORIGINAL) if record.talks else None
    calls = [WrittenCall.read(e.text) for turn in (talk.turns if talk else ()) for e in turn.calls]
    parts = {
        "text": [(without_reasoning(output), "")],
        "fields": [(call.request, "") for call in calls],
        "results": [(call.result, "") for call in calls],
    }
    if isinstance(whole := structure_of(output), dict):
        prose = prose_fields(output)
        parts["text"] = [(text, key) for key, text in prose.items()]
        parts["fields"] += [(as_json(e), key) for key, e in whole.items() if key not in prose]
    return parts


def runs_in(path: Path) -> set[str]:
    """Return the runs that parts of a baseline are from. The file may be damaged or in conflict."""
    with path.open("rb") as file:
        return {id.decode() for line in file for id in re.findall(rb'"run":"(\w+)"', line)}


def withheld(path: Path) -> Callable[[CaseKey], bool]:
    """Return a test of whether a baseline was accepted without a case's replies.

    A case that it lacks goes as all the others do. The file may be damaged or in conflict.
    """
    has_outputs = ByCase[bool]()
    with suppress(OSError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError, RecursionError):
                record = _record(line)
                has_outputs[record.key] = record.outputs is not None
    has_any = any(has_outputs.values()) or not has_outputs
    return lambda key: not has_outputs.get((key[0], alias(key[1])), has_any)


def _lasting(readings: Readings) -> Readings:
    """Return readings without those that would change every line on every accept."""
    return {key: n for key, n in readings.items() if key.partition(":")[0] not in TRANSIENT}


class BaselineFile:
    """A baseline as it is written, whose lines are read as they are needed.

    They come from its file, or from `content`. So does its recording, or from `read_beside`.
    """

    def __init__(
        self,
        path: Path,
        content: bytes | None = None,
        name: str | None = None,
        read_beside: Callable[[Path], bytes | None] | None = None,
    ) -> None:
        self._read_beside = read_beside
        self._path = path
        self._content = content
        self.name = name or shown(path)
        if content is None and not path.is_file():
            raise MeasurementError(
                f"no baseline at {self.name}. Make one with `seatrial run` and `seatrial accept`, "
                "or gate on rules alone with --no-baseline."
            )
        with self._open() as file:
            first = file.readline().removeprefix(b"\xef\xbb\xbf")
        try:
            self.header = migrate.header(msgspec.json.decode(first, type=dict))
            if self.header["format"] > FORMAT:
                raise InputError(f"{self.name} was written by a newer seatrial. Upgrade it.")
            self.run = migrate.run(msgspec.convert(self.header, Run))
            self._timings = msgspec.convert(self.header.get("timings", {}), Timings)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise self._damaged(first, 1) from None

    @cached_property
    def recording(self) -> Recording:
        path = recording_beside(self._path)
        return (
            Recording(path.name, self._read_beside(path))
            if self._read_beside
            else Recording.at(path)
        )

    def _open(self) -> BinaryIO:
        try:
            return self._path.open("rb") if self._content is None else BytesIO(self._content)
        except OSError as error:
            raise InputError(f"cannot read {self.name}: {error.strerror}.") from None

    def lines(self) -> Iterator[Record]:
        """Yield the cases that it has, be they all or not."""
        with self._open() as file:
            file.readline()
            for number, line in enumerate(file, 2):
                if line.strip():
                    yield self._record(line, number)

    def records(self) -> Iterator[Record]:
        count = 0
        for record in self.lines():
            count += not (record.source and record.source.added)
            yield record
        if count != (stated := self.header.get("cases", 0)):
            raise InputError(f"{self.name} has {count:,} of its {stated:,} cases. {_CURE}")

    def with_outputs(self, keys: Collection[CaseKey] | None = None) -> Iterator[Record]:
        return (record for record in self.records() if keys is None or record.key in keys)

    def _record(self, line: bytes, number: int) -> Record:
        try:
            record = _record(line)
            if len(record.readings or ()) == self.run.scenarios[record.scenario].repeats:
                return migrate.record(record, self.run)
        except (ValueError, KeyError, RecursionError):
            pass
        raise self._damaged(line, number)

    def _damaged(self, line: bytes, number: int) -> InputError:
        where = Where(self.name, number)
        if line.startswith(b"version https://git-lfs"):
            with self._open() as file:  # a merge leaves its markers inside the pointer
                line = next((each for each in file if each.startswith(MARKERS)), b"")
            if not line:
                cure = "Run `git lfs install` and `git lfs pull`. On GitHub, set `lfs: true`."
                return InputError(f"this is a Git LFS pointer, not the baseline. {cure}", where)
        if line.startswith(MARKERS):
            return InputError("this file has a merge conflict. `seatrial resolve` mends it.", where)
        return InputError(f"this file is damaged, or is no baseline. {_CURE}", where)


class Baseline(BaselineFile):
    """A baseline, with the figures and the sources that its lines come to."""

    def __init__(self, path: Path, *source: Any) -> None:
        super().__init__(path, *source)
        run = self.run
        run.cases = summarise(run, self._counted())
        run.findings, run.unmeasured = {}, []
        run.returned = self.header.get("returned", [])
        derived = {(row.scenario or "", row.metric) for row in run.metrics}
        for scenario, values in self._timings.items():
            count = run.scenarios[scenario].cases if scenario in run.scenarios else run.cases
            run.metrics += [
                Measurement(scenario or None, "efficiency", name, None, value, None, None, count)
                for name, value in values.items()
                if (scenario, name) not in derived
            ]

    def _counted(self) -> Iterator[Record]:
        """Yield every case, and note how many each scenario has and which runs they are from."""
        counts = Counter[str]()
        sources = dict.fromkeys(self.run.mixed)
        last = None
        for record in self.records():
            if record.key == last:  # two branches each added it
                raise InputError(f"{self.name} has {'/'.join(last)} twice. Use `seatrial resolve`.")
            last = record.key
            counts[record.scenario] += 1
            if record.source:
                sources[replace(record.source, disputed=False)] = None
            yield record
        self.run.mixed = list(sources)
        for name, conditions in self.run.scenarios.items():
            conditions.cases = counts[name]
