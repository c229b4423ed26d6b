"""The benchmarks and editions on offer, and the scenario that a benchmark's name stands for.

benchmarks.yaml has each benchmark's settings. Its cases come from a reader: the function of the
same name in one of `_READING_MODULES`, whose parameters are the options that a suite can give.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from seatrial.benchmarks import classification, harms, questions, retrieval
from seatrial.benchmarks.data import Loaded, sources
from seatrial.errors import InputError, MeasurementError, located
from seatrial.model.suite import EDITION, Provenance
from seatrial.report.document import Document
from seatrial.report.words import NOT_HELMS
from seatrial.settings.build import Positive, build, convert, named
from seatrial.settings.locations import locate, map_text
from seatrial.suite.formats.yaml import parse_yaml
from seatrial.util.digest import digest
from seatrial.util.wording import listing, plural, suggest

Parameters = Mapping[str, inspect.Parameter]

_READING_MODULES = (questions, classification, harms, retrieval)
_PATHS = ("path", "queries", "documents", "run", "labels")


class Benchmark(Struct):
    """A public benchmark: where it is from, and the scenario that runs it."""

    about: Provenance
    scenario: dict[str, Any]
    data: list[str] = []  # the starts of its files' names
    subsets: list[str] = []
    recorded: list[str] = []  # systems whose outputs were published


class Edition(Struct):
    """A fixed, versioned selection of benchmarks."""

    version: Positive
    about: str
    scenarios: dict[str, Any]

    @property
    def uses(self) -> dict[str, tuple[Benchmark, int]]:
        """Each scenario's benchmark, and its number of cases."""
        return {
            scenario: (benchmarks()[name], int(options["sample"]))
            for scenario, written in self.scenarios.items()
            for name, options in written["benchmark"].items()
        }

    @property
    def download_bytes(self) -> int:
        starts = tuple(start for benchmark, _ in self.uses.values() for start in benchmark.data)
        return sum(each.bytes for name, each in sources().items() if name.startswith(starts))


@cache
def benchmarks() -> dict[str, Benchmark]:
    return _entries("benchmarks.yaml", dict[str, Benchmark])


@cache
def editions() -> dict[str, Edition]:
    return _entries("editions.yaml", dict[str, Edition])


def _entries(file: str, kind: Any) -> dict[str, Any]:
    written = parse_yaml(Path(__file__).with_name(file).read_text("utf-8"), file)
    unlocated = map_text(written, lambda text: text)  # these lines are not the user's to mend
    return dict(convert(unlocated, kind, file))


def edition_named(name: str) -> Edition:
    """Return the edition of this name, which may start with `edition:`."""
    if (name := name.removeprefix(EDITION)) not in editions():
        raise InputError(f"there is no edition `{name}`. {suggest(name, editions())}")
    return editions()[name]


def described(only: str | None) -> list[dict[str, Any]]:
    """Describe every edition, or only one, as plain data."""
    found = []
    names = [only.removeprefix(EDITION)] if only else list(editions())
    for name in names:
        edition = edition_named(name)
        scenarios: list[dict[str, Any]] = [
            {"scenario": scenario, "cases": cases} | asdict(benchmark.about)
            for scenario, (benchmark, cases) in edition.uses.items()
        ]
        size = {"cases": sum(each["cases"] for each in scenarios), "bytes": edition.download_bytes}
        about = {"name": name, "version": edition.version, "about": edition.about}
        found.append(about | size | {"scenarios": scenarios})
    return found


def editions_screen(editions: list[dict[str, Any]]) -> Document:
    """List editions and credit their data. A single one also gets its notes on contamination."""
    document = Document()
    credited: dict[str, Any] = {}
    for edition in editions:
        size = f"{plural(edition['cases'], 'case')}, up to {edition['bytes'] / 1e6:.0f} MB of data"
        document.gap()
        name = f"edition:{edition['name']}"
        document.line((name, "bold"), f"  version {edition['version']}, {size}")
        document.line(f"  {edition['about']}")
        parts = (f"{each['scenario']} {each['cases']:,}" for each in edition["scenarios"])
        document.line((f"  {', '.join(parts)}", "dim"))
        credited |= {each["title"]: each for each in edition["scenarios"]}
    document.section("The data")
    for title, each in credited.items():
        terms = f" ({each['published']}). Licence: {each['licence']}."
        document.line((f"  {title}", "bold"), terms, hang=4)
        document.line((f"    {each['citation']}.", "dim"), hang=4)
        if len(editions) == 1:
            document.line(f"    {each['contamination']}", hang=4)
    document.gap()
    document.line(NOT_HELMS)
    step = f"`seatrial run edition:{editions[0]['name']} -t TARGET --dry-run`"
    document.line(("Next: ", "bold"), step)
    return document


class _Options(Struct):
    """What a suite can set under a benchmark's name."""

    subsets: list[str] | None = None
    sample: Positive | None = None
    recorded: str | None = None
    path: str | None = None
    queries: str | None = None
    documents: str | None = None
    run: str | None = None
    labels: str | None = None
    words: Positive | None = None


def expanded(written: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return a scenario with its benchmark's keys and cases filled in. Its own keys win."""
    for key in ("cases", "fields"):
        if written.get(key):
            problem = f"a `benchmark` brings its own cases, so it takes no `{key}`."
            raise InputError(f"{problem} Put yours in another scenario.", locate(written, key))
    with located(locate(written, "benchmark")):
        name, argument = named(written["benchmark"], "benchmark")
        if name not in benchmarks():
            raise InputError(f"unknown benchmark `{name}`. {suggest(name, benchmarks())}")
        benchmark = benchmarks()[name]
        reader = next(vars(module)[name] for module in _READING_MODULES if name in vars(module))
        takes = inspect.signature(reader).parameters
        options = build(_Options, _spelled_out(argument, benchmark, takes), f"`{name}`")
        loaded = _read(name, reader, _arguments(name, options, takes, folder))
        if not loaded.cases:
            raise MeasurementError(f"0 cases selected: `{name}` found none.")
    whole = copy(written)  # keeps its line numbers
    for key, value in (benchmark.scenario | loaded.settings).items():
        whole.setdefault(key, value)
    whole["params"] = _params(benchmark, loaded, written.get("params"))
    if loaded.examples:
        whole.setdefault("examples", loaded.examples)
    whole["cases"] = _sample(loaded.cases, options.sample)
    whole["benchmark"] = benchmark.about
    return whole


def _spelled_out(argument: Any, benchmark: Benchmark, takes: Parameters) -> Any:
    """Return a benchmark's options as a mapping. A bare value is its path or its subsets."""
    if argument is None or isinstance(argument, dict):
        return argument or {}
    is_path = not benchmark.subsets or (isinstance(argument, str) and "." in argument)
    return {"path" if is_path and "path" in takes else "subsets": argument}


def _arguments(name: str, options: _Options, takes: Parameters, folder: Path) -> dict[str, Any]:
    """Check a benchmark's options, and return them as its reader's arguments."""
    benchmark = benchmarks()[name]
    given = {k: v for k, v in asdict(options).items() if v is not None and k != "sample"}
    if unknown := [key for key in given if key not in takes]:
        options_taken = ", ".join([*takes, "sample"])
        raise InputError(f"`{name}` takes no `{unknown[0]}`. It takes: {options_taken}.")
    if "path" not in given:
        _require_known(name, "subsets", options.subsets or [], benchmark.subsets)
        if options.recorded:
            _require_known(name, "recorded", [options.recorded], benchmark.recorded)
    if "subsets" in takes:
        usual = [] if options.path else benchmark.subsets
        given["subsets"] = list(dict.fromkeys(options.subsets or usual))
    for key in given.keys() & _PATHS:
        if not (path := folder / Path(given[key]).expanduser()).exists():
            raise InputError(f"there is no {given[key]}. Paths are relative to the suite.")
        given[key] = path
    required = [key for key, each in takes.items() if each.default is each.empty]
    if missing := [key for key in required if key not in given]:
        example = f"{name}: {{{missing[0]}: ...}}"
        raise InputError(f"`{name}` needs {listing(missing)}, as in `{example}`.")
    return given


def _require_known(name: str, key: str, words: list[str], known: list[str]) -> None:
    for word in words:
        if word not in known:
            raise InputError(f"`{name}` has no `{word}` for `{key}`. {suggest(word, known)}")


def _read(name: str, reader: Callable[..., Loaded], arguments: dict[str, Any]) -> Loaded:
    """Call a reader, and turn its failure on a file of the user's into a message."""
    try:
        return reader(**arguments)
    except (LookupError, TypeError, ValueError, AttributeError, OSError, re.error) as error:
        if not (path := arguments.get("path")):
            raise
        fault = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{path.name} is not in `{name}`'s format: {fault}.") from None


def _params(benchmark: Benchmark, loaded: Loaded, own: Any) -> Any:
    """Merge the scenario's `params` over the benchmark's. One that is null is left out."""
    if own and not isinstance(own, dict):
        return own
    params = benchmark.scenario.get("params", {}) | loaded.settings.get("params", {}) | (own or {})
    return {key: value for key, value in params.items() if value not in (None, "null", "~")}


def _sample(rows: list[dict[str, Any]], size: int | None) -> list[dict[str, Any]]:
    """Pick `size` rows, always the same ones. A larger sample holds every smaller one."""
    kept = set(sorted((row["id"] for row in rows), key=lambda id: digest(["sample", id]))[:size])
    return [row for row in rows if row["id"] in kept]
