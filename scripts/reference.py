"""Writes the reference from the code: python scripts/reference.py > docs/reference.md"""

import inspect

import click
import msgspec

import seatrial
from seatrial import registry
from seatrial.checks import CHECKS
from seatrial.metrics import METRICS
from seatrial.metrics.base import Tested
from seatrial.perturb import PERTURBATIONS
from seatrial.settings.build import settings_of
from seatrial.suite.layout import ROLES
from seatrial.targets import TARGET_KINDS, options_type_of
from seatrial.targets.base import Options
from seatrial.targets.providers import PROVIDERS

OWN_FORM = {
    "dialect",
    "json_schema",
    "python",
    "similar",
}  # their fields are not what a user writes


def settings(kind, without=()):
    for name, field in settings_of(kind).items():
        if name not in (*without, "weights", "input_column", "path", "folder"):
            has_default = field.default not in (msgspec.NODEFAULT, None, "") and name != "pattern"
            yield f"`{name}`" + (f" ({str(field.default).lower()})" if has_default else "")


def table(title, head, rows):
    print(f"\n## {title}\n\n| {' | '.join(head)} |\n|{'---|' * len(head)}")
    for name, *cells in rows:
        print(f"| `{name}` | {' | '.join(cells)} |")


def described(thing):
    return " ".join(thing.__doc__.split())


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=inspect.Parameter.empty) for each in parameters]
    return f"{function.__name__}{inspect.Signature(bare)}"


print("# Reference\n\nMade from the code by `scripts/reference.py`. Defaults are in parentheses.")
public = [getattr(seatrial, name) for name in seatrial.__all__ if name[0] != "_"]
table(
    "Python",
    ["Name", "Is"],
    [(signature(e) if inspect.isfunction(e) else e.__name__, described(e)) for e in public],
)
kinds = (seatrial.Suite, seatrial.Scenario, seatrial.Case, seatrial.Gate, seatrial.Rule)
table(
    "Keys of a suite",
    ["In a", "Keys"],
    [(kind.__name__, ", ".join(settings(kind))) for kind in kinds],
)
shared = settings_of(Options)
own = [(f"{name}:", ", ".join(settings(options_type_of(name), shared))) for name in TARGET_KINDS]
table("Options of targets", ["Target", "Options"], [("*", ", ".join(settings(Options))), *own])
table(
    "Models",
    ["Target", "Key", "Address, unless you set `base_url`"],
    [
        (
            f"{name}:",
            f"`{e.key_variable}`",
            f"`{e.url_variable}`" + (e.url and f", or `{e.url}`"),
        )
        for name, e in PROVIDERS.items()
    ],
)
table(
    "Usual names of columns",
    ["For", "Names"],
    [(role, ", ".join(f"`{e}`" for e in ROLES[role].known)) for role in ("input", "expected")],
)
for title, kinds_by_name in (("Checks", CHECKS), ("Perturbations", PERTURBATIONS)):
    rows = [
        (n, described(k), "See the manual" if n in OWN_FORM else ", ".join(settings(k)))
        for n, k in kinds_by_name.items()
    ]
    table(title, ["Name", "Does", "Settings; the first can stand alone"], rows)
table(
    "Metrics",
    ["Name", "Dimension", "Better", "Tested"],
    [
        (
            name,
            m.dimension,
            "lower" if m.lower_is_better else "higher",
            "yes" * isinstance(m, Tested),
        )
        for name, m in METRICS.items()
    ],
)
print("\n## Commands")
for name in registry.COMMANDS:
    command = registry.command(name)
    context = click.Context(command, info_name=f"seatrial {name}", terminal_width=100)
    print(f"\n### {name}\n\n```text\n{command.get_help(context)}\n```")
