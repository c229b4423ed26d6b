"""Writes an edition out as a suite of the user's own."""

import textwrap

from seatrial.benchmarks.catalogue import edition_named
from seatrial.model.suite import EDITION
from seatrial.settings.build import typed
from seatrial.suite.writing import as_yaml


def edition_text(name: str) -> str:
    """Return the YAML of a suite with an edition's scenarios, each setting spelled out."""
    edition = edition_named(name)
    name = name.removeprefix(EDITION)
    lines = [
        f"# From version {edition.version} of the edition `{name}`. Once you edit a scenario, its",
        "# scores no longer compare with the edition's.",
        f"name: my-{name}",
        "",
        "# targets:",
        "#   mini: openai:gpt-6-luna",
        "",
        "scenarios:",
    ]
    for scenario, (benchmark, _) in edition.uses.items():
        own = edition.scenarios[scenario]
        about = benchmark.about
        whole = typed({"benchmark": own["benchmark"]} | benchmark.scenario | own)
        body = as_yaml({scenario: whole})
        lines += [f"  # {about.citation}. Licence: {about.licence}.", textwrap.indent(body, "  ")]
    return "\n".join(lines)
