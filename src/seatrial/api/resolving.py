"""Mends the baselines that a merge has left in conflict. No target is called."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from seatrial.api.stored import suite_file_of
from seatrial.errors import InputError, SeatrialError, Where
from seatrial.model.run import CaseKey, Run, baseline_path
from seatrial.recording.file import ENDING, Recording, recording_beside
from seatrial.suite.load import outline_of
from seatrial.util.files import absolute, shown
from seatrial.util.git import blob
from seatrial.util.reading import read_text
from seatrial.util.writing import editing
from seatrial.verdict.baseline import MARKERS, Baseline, BaselineFile, write_lines
from seatrial.verdict.merging import Side, merge

_OURS, _BASE, _THEIRS, _BOTH = range(4)  # what follows each of git's markers


class Resolution(NamedTuple):
    """One mended baseline."""

    path: Path
    run: Run
    disputed: list[CaseKey]
    recording: Path | None


def baselines_of(suite: Path | None) -> list[Path]:
    """Return the baseline files that a suite has: its own, and its targets'."""
    suite = suite_file_of(suite)
    own: list[str | None] = []
    with suppress(SeatrialError):  # the suite may be in conflict too
        own += outline_of(read_text(suite), shown(suite)).baselines.values()
    paths = [baseline_path(suite, name) for name in (None, *own)]
    return [path for path in dict.fromkeys(paths) if path.is_file()]


def resolve(path: Path) -> Resolution | None:
    """Merge the two sides of a baseline and of its recording. None means that neither had two."""
    path = absolute(path)
    if path.name.endswith(ENDING):
        path = path.with_name(f"{path.name.removesuffix(ENDING)}.baseline.jsonl")
    if not path.is_file():
        raise InputError(f"there is no {shown(path)}.")
    with editing(path.parent):
        calls = recording_beside(path)
        recordings = _in_git(calls) or []
        disputed: list[CaseKey] = []
        if sides := _sides_of(path, path.read_bytes().splitlines(keepends=True)):
            ours, theirs, base = (Side.of(BaselineFile(path, e)) if e else None for e in sides)
            if ours is None or theirs is None:
                raise InputError(f"one side deleted {shown(path)}. Keep it or delete it, with git.")
            header, lines, disputed = merge(ours, theirs, base)
            write_lines(path, header, lines)
        elif not (calls.is_file() and b"\n" + MARKERS[_THEIRS] in calls.read_bytes()):
            return None
        has_calls = Recording.at(calls, *recordings).write(calls, BaselineFile(path).lines())
    return Resolution(path, Baseline(path).run, disputed, calls if has_calls else None)


def _sides_of(path: Path, lines: list[bytes]) -> list[bytes | None] | None:
    if any(line.startswith(MARKERS) for line in lines):
        return _in_git(path) or _between_markers(lines, shown(path))
    return _twice_over(BaselineFile(path), lines)


def _in_git(path: Path) -> list[bytes | None] | None:
    """Return our side, theirs and their base, as git keeps them during a merge."""
    sides = [blob(f":{stage}", path, path.parent) for stage in (2, 3, 1)]
    return sides if sides[0] and sides[1] else None


def _between_markers(lines: list[bytes], name: str) -> list[bytes | None]:
    """Return the same from the file alone, which has a base only in git's diff3 style."""
    marked = list(_with_sides(lines, name))
    has_base = any(line.startswith(MARKERS[_BASE]) for line in lines)
    return [
        b"".join(line for side, line in marked if side in (wanted, _BOTH))
        if wanted != _BASE or has_base
        else None
        for wanted in (_OURS, _THEIRS, _BASE)
    ]


def _with_sides(lines: list[bytes], name: str) -> Iterator[tuple[int, bytes]]:
    follows = {_OURS: [_BOTH], _BASE: [_OURS], _THEIRS: [_OURS, _BASE], _BOTH: [_THEIRS]}
    problem = "these conflict markers are not as git left them. Start the merge again."
    side = _BOTH
    for number, line in enumerate(lines, 1):
        if not line.startswith(MARKERS):
            yield side, line
        elif side in follows[MARKERS.index(line[:7])]:
            side = MARKERS.index(line[:7])
        else:
            raise InputError(problem, Where(name, number))
    if side != _BOTH:
        raise InputError(problem, Where(name, len(lines)))


def _twice_over(file: BaselineFile, lines: list[bytes]) -> list[bytes | None] | None:
    """Return the two sides of a file that has a case twice, as when both were kept by hand."""
    header, *rest = (line.rstrip() + b"\n" for line in lines if line.strip())
    keyed = [(record.key, line) for record, line in zip(file.lines(), rest, strict=True)]
    sides = [dict(reversed(keyed)), dict(keyed)]
    if len(sides[0]) == len(keyed):
        return None
    return [*(header + b"".join(side.values()) for side in sides), None]
