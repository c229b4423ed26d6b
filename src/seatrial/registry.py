"""What the satellites offer. The core never imports them, and finds their parts here by name."""

from pkgutil import resolve_name
from typing import Any

# In the order of --help.
COMMANDS = {
    "demo": "scaffold:demo",
    "init": "scaffold:init",
    "import": "importers:import_",
    "editions": "benchmarks:editions",
    "run": "cli.commands:run",
    "accept": "cli.commands:accept",
    "gate": "cli.commands:gate",
    "why": "why:why",
    "diff": "cli.commands:diff",
    "show": "cli.commands:show",
    "report": "cli.commands:report",
    "leaderboard": "board:leaderboard_command",
    "history": "board:history_command",
    "export": "cli.commands:export",
    "sample": "logs:sample",
    "monitor": "logs:monitor",
    "lint": "upkeep:lint",
    "add": "upkeep:add",
    "review": "review:review",
    "judges": "review:judges",
    "pairwise": "board:pairwise_command",
    "resolve": "cli.commands:resolve",
    "prune": "cli.commands:prune",
    "schema": "cli.commands:schema",
    "completion": "cli.commands:completion",
}

PARTS = {
    "benchmarks": "benchmarks.catalogue:benchmarks",
    "benchmark scenario": "benchmarks.catalogue:expanded",
    "editions": "benchmarks.catalogue:editions",
    "edition": "benchmarks.catalogue:edition_named",
    "local target": "local.target:LocalTarget",
    "local weights": "local.weights:locate",
    "meaning target": "local.meaning:MeaningTarget",
    "cluster": "local.ray:Cluster",
    "require spreadable": "local.ray:require_spreadable",
    "diagnosis of a verdict": "why.diagnose:of_verdict",
    "diagnosis of a run": "why.diagnose:of_run",
}


def command(name: str) -> Any:
    """Import and return a command."""
    return resolve_name(f"seatrial.{COMMANDS[name]}")


def part(name: str) -> Any:
    """Import and return a function or a class of a satellite."""
    return resolve_name(f"seatrial.{PARTS[name]}")
