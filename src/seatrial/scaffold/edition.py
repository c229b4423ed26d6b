"""An edition, written out as a suite of the user's own."""

import textwrap

import yaml

from seatrial.core.settings import typed
from seatrial.suite.public.catalogue import EDITION, edition_named


class _Dumper(yaml.SafeDumper):
    def represent_str(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def edition_text(name: str) -> str:
    edition, name = edition_named(name), name.removeprefix(EDITION)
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
        own, about = edition.scenarios[scenario], benchmark.about
        whole = typed({"benchmark": own["benchmark"]} | benchmark.scenario | own)
        options = {"sort_keys": False, "allow_unicode": True, "width": 1000}
        body = yaml.dump({scenario: whole}, None, _Dumper, default_flow_style=None, **options)  # type: ignore[call-overload]
        lines += [f"  # {about.citation}. Licence: {about.licence}.", textwrap.indent(body, "  ")]
    return "\n".join(lines)
