"""Public benchmarks. Each is a fragment of a scenario, and a reader that gives its cases."""

import inspect
import re
from copy import copy
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from seatrial.benchmarks.catalogue import Benchmark, benchmarks
from seatrial.benchmarks.readers import READERS, Loaded, Reader
from seatrial.errors import InputError, MeasurementError, located
from seatrial.settings.build import Positive, build, named
from seatrial.settings.locations import locate
from seatrial.util.digest import digest
from seatrial.util.wording import listing, suggest

_PATHS = ("path", "queries", "documents", "run", "labels")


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
        reader = READERS[name]
        options = build(_Options, _spelled_out(argument, benchmark, reader), f"`{name}`")
        loaded = _read(name, reader, _arguments(name, options, benchmark, reader, folder))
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


def _spelled_out(argument: Any, benchmark: Benchmark, reader: Reader) -> Any:
    """Return a benchmark's options as a mapping. A bare value is its path or its subsets."""
    if argument is None or isinstance(argument, dict):
        return argument or {}
    is_path = not benchmark.subsets or (isinstance(argument, str) and "." in argument)
    return {"path" if is_path and "path" in _takes(reader) else "subsets": argument}


def _takes(reader: Reader) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(reader).parameters)


def _arguments(
    name: str, options: _Options, benchmark: Benchmark, reader: Reader, folder: Path
) -> dict[str, Any]:
    """Check a benchmark's options, and return them as its reader's arguments."""
    takes = _takes(reader)
    given = {k: v for k, v in asdict(options).items() if v is not None and k != "sample"}
    if unknown := [key for key in given if key not in takes]:
        options_taken = ", ".join([*takes, "sample"])
        raise InputError(f"`{name}` takes no `{unknown[0]}`. It takes: {options_taken}.")
    if "path" not in given:
        _require_known(name, "subsets", options.subsets or [], benchmark.subsets)
        if options.recorded:
            _require_known(name, "recorded", [options.recorded], benchmark.recorded)
    if "subsets" in takes:
        given["subsets"] = list(
            dict.fromkeys(options.subsets or ([] if options.path else benchmark.subsets))
        )
    for key in given.keys() & _PATHS:
        if not (path := folder / Path(given[key]).expanduser()).exists():
            raise InputError(f"there is no {given[key]}. Paths are relative to the suite.")
        given[key] = path
    if missing := [
        key for key, each in takes.items() if each.default is each.empty and key not in given
    ]:
        raise InputError(
            f"`{name}` needs {listing(missing)}, as in `{name}: {{{missing[0]}: ...}}`."
        )
    return given


def _require_known(name: str, key: str, words: list[str], known: list[str]) -> None:
    for word in words:
        if word not in known:
            raise InputError(f"`{name}` has no `{word}` for `{key}`. {suggest(word, known)}")


def _read(name: str, reader: Reader, arguments: dict[str, Any]) -> Loaded:
    """Call a reader, and turn its failure on a file of the user's into a message."""
    try:
        return reader(**arguments)
    except (
        KeyError,
        IndexError,
        TypeError,
        ValueError,
        AttributeError,
        OSError,
        re.error,
    ) as error:
        if "path" not in arguments:
            raise
        fault = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{arguments['path'].name} is not in `{name}`'s format: {fault}."
        ) from None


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
