"""Command lines to show to the user."""

import shlex
import subprocess
import sys
from pathlib import Path

from seatrial.settings.environment import Environment
from seatrial.util.files import shown


def _joined(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def command(*words: str, suite: Path | str | None = None, option: bool = True) -> str:
    """A command to suggest, which names the suite unless that is the default."""
    name = shown(Path(suite)) if suite else "seatrial.yaml"
    named = [] if name == "seatrial.yaml" else ["--suite"] * option + [name]
    return f"`{_joined(['seatrial', *words, *named])}`"


def resume() -> str:
    """The command that is running, to be run again."""
    is_own = sys.argv[1:2] in (["run"], ["gate"])
    words = [word for word in sys.argv[1:] if word != "--resume"] if is_own else ["run"]
    return without_keys([*words, "--resume"])


def without_keys(words: list[str]) -> str:
    """A command line that is safe to show."""
    return _joined(["seatrial", *Environment(Path.cwd()).conceal({"words": words})["words"]])
