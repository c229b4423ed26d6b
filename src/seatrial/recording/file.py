"""The recording that is committed beside a baseline: one sorted line for each case.

A line names the baseline's line that it goes with, so that a stale one is never replayed, and any
number of versions of the file can be merged by keeping the lines that the baseline still has.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from seatrial.errors import InputError
from seatrial.masking import mask
from seatrial.model.calls import Call, Take
from seatrial.model.run import CaseKey, Record
from seatrial.model.trial import Reply, Trial
from seatrial.recording.tape import SHOWN, Asked, Entry, Tape
from seatrial.util.digest import digest
from seatrial.util.writing import Kind, is_own, write

FORMAT = 1
ENDING = ".calls.jsonl"
RECORDING = Kind("recording of calls", rb'\{"recording":|<<<<<<<|version https://git-lfs')

# A reply has these anew each time, so they are no part of what a model answered.
_OF_THE_MOMENT: dict[str, Any] = dict.fromkeys(("latency", "measures", "footprint", "cached_at"))
_NONE = Raw()


class _Line(Struct, omit_defaults=True):
    """The header, a text that calls share, or a case."""

    recording: int = 0  # the format
    key_variables: list[str] = []
    digest: str = ""
    text: str | None = None
    scenario: str = ""
    case: str = ""
    of: int = 0  # the stamp of the baseline's line
    trials: Raw = _NONE  # a Take for each variant


class Recorded(NamedTuple):
    """A case as the baseline has it, with the calls of its first repeat."""

    takes: dict[str, Take]  # by variant
    record: Record


_encode = msgspec.json.Encoder().encode
_line = msgspec.json.Decoder(_Line).decode
_takes = msgspec.json.Decoder(dict[str, Take]).decode


def recording_beside(baseline: Path) -> Path:
    return baseline.with_name(
        baseline.name.removesuffix(".jsonl").removesuffix(".baseline") + ENDING
    )


def stamp_of(line: Record) -> int:
    """Return a number that follows the first repeat of a baseline's line."""
    firsts = [(each or [{}])[0] for each in (line.readings, line.outputs, line.talks)]
    return crc32(digest([line.fingerprint, firsts]).encode()) or 1


def as_answer(reply: Reply) -> Any:
    """Return a model's reply as a recording keeps it."""
    return msgspec.to_builtins(replace(reply, is_replayed=False, **_OF_THE_MOMENT))


def whole_take(trial: Trial, checks: str) -> Take | None:
    """Return a stored trial's calls, with an answer that was left to be masked now."""
    take = trial.take
    if not (take and trial.reply and take.is_lazy):
        return take
    tape = Tape()
    tape.entries = [Entry(Asked({}, trial.messages), take.calls[0], as_answer(trial.reply))]
    return tape.take(trial, checks)


class Recording:
    """The lines of one or more versions of the file. Any that cannot be read is only a miss."""

    def __init__(self, name: str, *contents: bytes | None) -> None:
        self.key_variables: list[str] = []
        self.texts: dict[str, str] = {}
        self._cases: dict[tuple[str, str, int], Raw] = {}
        for written in chain.from_iterable(each.splitlines() for each in contents if each):
            with suppress(ValueError, RecursionError):
                line = _line(written.removeprefix(b"\xef\xbb\xbf"))
                if line.recording > FORMAT:
                    raise InputError(f"{name} was written by a newer seatrial. Upgrade it.")
                self.key_variables += line.key_variables
                if line.text is not None:
                    self.texts[line.digest] = line.text
                elif line.trials:
                    self._cases[line.scenario, line.case, line.of] = line.trials

    @classmethod
    def at(cls, path: Path, *others: bytes | None) -> "Recording":
        return cls(path.name, *others, path.read_bytes() if path.is_file() else None)

    def __bool__(self) -> bool:
        return bool(self._cases)

    def takes_for(self, line: Record) -> dict[str, Take]:
        """Return the calls that led to a baseline's line, if it has them."""
        if self and line.outputs and (trials := self._cases.get((*line.key, stamp_of(line)))):
            with suppress(ValueError, RecursionError):
                return _takes(trials)
        return {}

    def write(
        self,
        path: Path,
        lines: Iterable[Record],
        newer: Callable[[Record], Mapping[str, Take]] = lambda _: {},
    ) -> bool:
        """Write the calls of a baseline's lines, which are `newer` ones or else its own.

        Returns whether there are any. If not, no file is left.
        """
        written = self._lines_for(lines, newer)
        if (first := next(written, None)) is None:
            if path.is_file() and is_own(path, RECORDING):
                path.unlink()
            return False
        header = _Line(FORMAT, sorted(set(self.key_variables)))
        write(path, (_encode(each) + b"\n" for each in chain([header, first], written)), RECORDING)
        return True

    def _lines_for(
        self, lines: Iterable[Record], newer: Callable[[Record], Mapping[str, Take]]
    ) -> Iterator[_Line]:
        """Yield each case, and then the texts that they use."""
        used: set[str] = set()
        for line in lines:
            if not (takes := line.outputs and (newer(line) or self.takes_for(line))):
                continue
            for take in takes.values():
                self.texts |= {k: mask(v) for k, v in take.texts.items() if k not in self.texts}
                named = (call.parts.get(part, "") for call in take.calls for part in SHOWN)
                used.update(filter(self.texts.__contains__, named))
            trials = Raw(_encode({name: replace(takes[name], texts={}) for name in sorted(takes)}))
            yield _Line(scenario=line.scenario, case=line.case, of=stamp_of(line), trials=trials)
        yield from (_Line(digest=each, text=self.texts[each]) for each in sorted(used))


def key_variables_in(path: Path) -> list[str]:
    """Return the names of the keys that a recording was made with."""
    with suppress(OSError), path.open("rb") as file:
        return Recording(path.name, file.readline()).key_variables
    return []


class Replay:
    """A baseline's recording, by today's cases."""

    def __init__(self, recording: Recording, lines: Iterator[tuple[CaseKey, Record]]) -> None:
        self.texts = recording.texts
        self._recording = recording
        self._lines = {key: _encode(line) for key, line in lines} if recording else {}

    def embedding(self, key: str) -> Call | None:
        """Return a call for embeddings, whichever case made it."""
        return self._embeddings.get(key)

    @cached_property
    def _embeddings(self) -> dict[str, Call]:
        cases = filter(None, map(self.of, self._lines))
        calls = (call for case in cases for take in case.takes.values() for call in take.calls)
        return {e.key: e for e in calls if isinstance(e.answer, dict) and "data" in e.answer}

    def of(self, key: CaseKey) -> Recorded | None:
        if key not in self._lines:
            return None
        line = msgspec.json.decode(self._lines[key], type=Record)
        return Recorded(takes, line) if (takes := self._recording.takes_for(line)) else None
