"""Reads a suite file, and the case files that it names."""

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from seatrial import registry
from seatrial.errors import InputError, MeasurementError, Where, located
from seatrial.model.suite import EDITION, Case, Gate, Scenario, Suite
from seatrial.settings.build import as_text, build, check_keys, convert, listed
from seatrial.settings.locations import locate
from seatrial.suite.cases import CaseReader
from seatrial.suite.formats.rows import TABLES, rows_of, split_sheet
from seatrial.suite.formats.yaml import parse_yaml
from seatrial.suite.layout import Layout
from seatrial.usercode.templates import with_templates_read
from seatrial.util.files import shown
from seatrial.util.reading import FileEntry, check_encoding, read_text, require_size
from seatrial.util.wording import nearest, quote

Keeper = Callable[[Iterator[Case]], Sequence[Case]]


def read_suite(path: Path, prompts: Sequence[str] = (), keep: Keeper = list) -> Suite:
    """Read a suite and its cases, from a file, a folder or an edition's name.

    `prompts` are those that the command will put in place of the suite's own. `keep` gathers
    each scenario's cases.
    """
    path = path / "seatrial.yaml" if path.is_dir() else path
    if path.name.startswith(EDITION):
        return _suite({"edition": path.name}, path, prompts, keep)
    if not path.exists():
        raise InputError(f"there is no {shown(path)}. `seatrial init` writes a starter suite.")
    if path.suffix.lower() in (*TABLES, ".jsonl", ".parquet"):
        cure = f"`seatrial init {shown(path)}` writes a suite around it."
        raise InputError(f"{shown(path)} is a case file. {cure}")
    with located(Where(shown(path), 1)):
        return _suite(parse_yaml(read_text(path), shown(path)), path, prompts, keep)


class Outline(NamedTuple):
    """What a suite file says of its gate, which can be read without the files that it names."""

    gate: Gate
    baselines: dict[str, str | None]  # by target
    clusters: dict[str, str | None]  # by scenario


def outline_of(text: str, name: str) -> Outline:
    with located(Where(name, 1)):
        written = convert(parse_yaml(text, name) or {}, dict[str, Any], "the suite")

        def under(section: str, key: str) -> dict[str, str | None]:
            entries = convert(written.get(section) or {}, dict[str, Any], f"`{section}`")
            found = {k: e.get(key) if isinstance(e, dict) else None for k, e in entries.items()}
            return {k: None if value is None else str(value) for k, value in found.items()}

        gate = build(Gate, written.get("gate") or {}, "`gate`")
        return Outline(gate, under("targets", "baseline"), under("scenarios", "cluster_by"))


def _suite(written: Any, path: Path, prompts: Sequence[str], keep: Keeper) -> Suite:
    """Build a suite from its parsed YAML."""
    rest, scenarios = _taking(written, "scenarios", "the suite", {})
    with located(locate(written, "scenarios")):
        scenarios = convert(scenarios or {}, dict[str, Any], "`scenarios`")
    if "edition" in rest:
        with located(locate(written, "edition")):
            scenarios = _with_edition(rest, scenarios)
    rest.setdefault("name", path.stem)
    suite = build(Suite, rest, "the suite", path=path.absolute())
    if not scenarios:
        cure = "as in `scenarios: {qa: {cases: qa.csv}}`"
        raise InputError(f"the suite needs `scenarios`, {cure}.", locate(written, "scenarios"))
    prompts = [*prompts, *prompts_of(suite.targets, path.parent)]
    replayed = re.findall(r"replay:([^'\"]+)", str(suite.targets))
    for name, scenario in scenarios.items():
        with located(locate(scenarios, name)):
            suite.scenarios[name] = _scenario(name, scenario, path.parent, replayed, prompts, keep)
    return suite


def prompts_of(targets: dict[str, Any], folder: Path) -> list[str]:
    """Return the prompts that targets have of their own."""
    read = (
        with_templates_read(each, folder) for each in targets.values() if isinstance(each, dict)
    )
    return [str(each["prompt"]) for each in read if each.get("prompt")]


def _with_edition(suite: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Return the suite's own scenarios and those of its edition.

    With no scenario of its own, a suite is the edition, and takes its name and version.
    """
    name = suite["edition"] = as_text(suite["edition"] or "", "`edition`").removeprefix(EDITION)
    edition = registry.part("edition")(name)
    scenarios = copy(own)
    if not own:
        suite.setdefault("name", EDITION + name)
        suite.setdefault("version", edition.version)
    for key in own:
        if key in edition.scenarios:
            message = f"the edition has a scenario `{key}` too. Rename yours."
            raise InputError(message, locate(own, key))
    scenarios.update(edition.scenarios)
    return scenarios


def _taking(written: Any, key: str, name: str, empty: Any) -> tuple[dict[str, Any], Any]:
    """Return a mapping with one key emptied, to be read later, and that key's value."""
    rest = copy(convert(written or {}, dict[str, Any], name))
    taken = rest.get(key)
    rest[key] = empty
    return rest, taken


def _scenario(
    name: str,
    written: Any,
    folder: Path,
    replayed: Sequence[str],
    prompts: Sequence[str],
    keep: Keeper,
) -> Scenario:
    """Build a scenario, and read its cases and examples."""
    if isinstance(written, dict) and written.get("benchmark"):
        written = registry.part("benchmark scenario")(written, folder)
    rest, cases = _taking(written, "cases", f"scenario `{name}`", [])
    rest, examples = _taking(rest, "examples", f"scenario `{name}`", None)
    if isinstance(choices := rest.get("choices"), str):
        with located(locate(rest, "choices")):
            rest["choices"] = _choices(choices, folder)
    scenario = build(Scenario, with_templates_read(rest, folder), f"scenario `{name}`")
    if cases is None:
        raise InputError(f"scenario `{name}` needs `cases`: a file, a glob or a list.")
    reader = CaseReader(scenario, folder, replayed, prompts)
    with located(scenario.at("cases")):
        scenario = replace(scenario, cases=keep(_cases(cases, reader, folder)))
    with located(scenario.at("examples")):
        return replace(scenario, examples=examples and list(_cases(examples, reader, folder)))


def _choices(written: str, folder: Path) -> Any:
    """Read a list of choices from a file: as JSON, or one option a line."""
    if not written.lower().endswith((".json", ".txt")):
        raise InputError(
            "`choices` must be a list, as in [billing, cards], or a .json or .txt file."
        )
    return listed(read_text(folder / written), "\n")


def _cases(written: Any, reader: CaseReader, folder: Path) -> Iterator[Case]:
    """Read `cases` or `examples`: a case, a file or a glob, or a list of them."""
    entries = written if isinstance(written, list) else [written]
    for index, entry in enumerate(entries):
        with located(locate(entries, index)):
            if named := _file_entry(entry, reader.layout):
                pattern, sheet = split_sheet(named.file)
                for file in _files(pattern, folder):
                    cases = read_cases(file, reader, sheet, named)
                    if (first := next(cases, None)) is None:
                        raise MeasurementError(f"0 cases selected: {shown(file)} holds none.")
                    yield first
                    yield from cases
            elif isinstance(entry, dict):
                yield reader.read(entry, getattr(entry, "where", None))
            else:
                raise InputError(f"a case is a mapping with `input`, not {quote(entry)}.")


def _file_entry(written: Any, layout: Layout) -> FileEntry | None:
    """Return the file that an entry of `cases` names, or None if the entry is no file."""
    if isinstance(written, str):
        return FileEntry(written)
    if not isinstance(written, dict) or "file" not in written or layout.is_a_case(written):
        return None
    check_keys(written, FileEntry._fields, "a file of cases")
    with located(locate(written, "file")):
        file = as_text(written["file"], "`file`")
    if written.get("encoding") is None:
        return FileEntry(file)
    with located(locate(written, "encoding")):
        encoding = as_text(written["encoding"], "`encoding`")
        check_encoding(encoding)
    return FileEntry(file, encoding)


def last_file_entry(suite: Suite, name: str) -> FileEntry | None:
    """Return how the suite names the file of a scenario's last case, if that is in a file."""
    written = parse_yaml(read_text(suite.file), shown(suite.file))["scenarios"][name]["cases"]
    if isinstance(written, list):
        written = written[-1] if written else None
    return _file_entry(written, Layout(suite.scenarios[name]))


def _files(pattern: str, folder: Path) -> list[Path]:
    """Return the case files that a path or a glob names, in order."""
    if (path := folder / pattern).is_file():
        return [path]
    if glob.escape(pattern) == pattern:
        siblings = [each.name for each in path.parent.glob("*")] if path.parent.is_dir() else []
        close = nearest(path.name, siblings)
        cure = f"Did you mean `{close}`?" if close else "Paths are relative to the suite."
        raise InputError(f"there is no case file {quote(pattern)}. {cure}")
    names = sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
    files = [
        folder / name
        for name in names
        if not name.endswith((".baseline.jsonl", ".labels.jsonl"))
        and not Path(name).name.startswith("~$")
    ]
    if not (files := [file for file in files if file.is_file()]):
        raise MeasurementError(f"0 cases selected: no file matches {quote(pattern)}.")
    return files


def read_cases(
    path: Path, reader: CaseReader, sheet: str | None, entry: FileEntry | None = None
) -> Iterator[Case]:
    """Read the cases of one file. `entry` is how the suite names it."""
    require_size(path)
    is_table = path.suffix.lower() in TABLES
    rows = rows_of(path, reader.layout.columns, sheet, entry)
    return (reader.read(row, where, from_table=is_table) for row, where in rows)
