"""The names that are looked up late, where no linter can see a slip."""

import re

import click
import pytest

import seatrial
from seatrial import registry


def test_the_package_exports_exactly_the_documented_names(root):
    page = (root / "docs/python.md").read_text("utf-8").partition("## Plugins")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE))
    documented = {"__version__", *re.findall(r"`(\w+)", first_cells)}
    documented |= set(re.findall(r"`(\w+Error)`", page))
    documented |= set(re.search("^from seatrial import (.*)", page, re.MULTILINE)[1].split(", "))
    assert sorted(seatrial.__all__) == sorted(documented)
    assert all(hasattr(seatrial, name) for name in documented)


@pytest.mark.parametrize("name", registry.COMMANDS)
def test_every_command_resolves(name):
    command = registry.command(name)
    assert (isinstance(command, click.Command), command.name) == (True, name)


@pytest.mark.parametrize("name", registry.PARTS)
def test_every_part_resolves(name):
    assert callable(registry.part(name))


def test_help_groups_every_command_with_the_everyday_ones_first(project):
    said = project("--help").stdout
    assert re.findall(r"^  ([a-z]+)  ", said, re.MULTILINE) == list(registry.COMMANDS)
    assert re.search(r"Every day:\n  run .*\n  accept .*\n  gate ", said)
