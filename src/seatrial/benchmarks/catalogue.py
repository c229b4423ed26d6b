"""The benchmarks and editions on offer, as their two files describe them."""

from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from seatrial.benchmarks.data import sources
from seatrial.errors import InputError
from seatrial.model.suite import EDITION, Provenance
from seatrial.settings.build import Positive, convert
from seatrial.settings.locations import map_text
from seatrial.suite.formats.yaml import parse_yaml
from seatrial.util.wording import suggest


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
    return dict(convert(_read("benchmarks.yaml"), dict[str, Benchmark], "the benchmarks"))


@cache
def editions() -> dict[str, Edition]:
    return dict(convert(_read("editions.yaml"), dict[str, Edition], "the editions"))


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


def _read(name: str) -> Any:
    written = parse_yaml(Path(__file__).with_name(name).read_text("utf-8"), name)
    return map_text(written, lambda text: text)  # without lines that are not the user's to mend
