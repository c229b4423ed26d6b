"""What the satellites offer. The core never imports them, and finds their parts here by name."""

from pkgutil import resolve_name
from typing import Any

# As --help lists them.
GROUPS = {
    "Every day": {
        "run": "cli.commands:run",
        "accept": "cli.commands:accept",
        "gate": "cli.commands:gate",
        "why": "why:why",
        "show": "cli.commands:show",
        "diff": "cli.commands:diff",
        "report": "cli.commands:report",
    },
    "To start": {"demo": "scaffold:demo", "init": "scaffold:init", "import": "importers:import_"},
    "Cases and labels": {
        "add": "upkeep:add",
        "sample": "logs:sample",
        "review": "review:review",
        "judges": "review:judges",
        "lint": "upkeep:lint",
    },
    "Over time": {"monitor": "logs:monitor", "history": "board:history_command"},
    "To compare models": {
        "leaderboard": "board:leaderboard_command",
        "pairwise": "board:pairwise_command",
        "editions": "benchmarks:editions",
    },
    "Files and tools": {
        "export": "cli.commands:export",
        "resolve": "cli.commands:resolve",
        "prune": "cli.commands:prune",
        "schema": "cli.commands:schema",
        "completion": "cli.commands:completion",
    },
}
COMMANDS = {name: path for group in GROUPS.values() for name, path in group.items()}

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
