"""Variables from the environment and .env, and the keys among them."""

import os
import re
import sys
from pathlib import Path

from seatrial.errors import InputError
from seatrial.masking import secrets
from seatrial.settings.locations import Bare

VARIABLE = re.compile(r"\$\{(\w+)\}")


class Environment:
    """The process's variables over those of a folder's .env.

    `keys` are the secrets that no reply should hold. They are masked before a check or a judge
    sees it, and count as a leak.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.needs_keys = True  # a dry run does not
        self.may_lack_keys = False  # a replay needs one only for a request that misses
        self.keys = secrets.Secrets()
        in_file = read_dotenv(folder / ".env")
        self.values = {_folded(name): value for name, value in (in_file | os.environ).items()}
        for variables in (in_file, os.environ):
            for key in secrets.learn_variables(variables):
                self.keys.add(key)

    def get(self, name: str) -> str | None:
        """Return a variable without the spaces around it, or None if it is unset or blank."""
        return self.values.get(_folded(name), "").strip() or None

    def expand(self, text: str, *, secret: bool = False) -> str:
        """Fill in each ${NAME}. With `secret`, remember the values as keys."""

        def value(match: re.Match[str]) -> str:
            if (found := self.get(match[1])) is None:
                raise InputError(f"{match[0]} is not set. Export it, or add it to .env.")
            if secret:
                self.keep_secret(found)
            return found

        expanded = VARIABLE.sub(value, text)
        return Bare(expanded) if isinstance(text, Bare) else expanded

    def keep_secret(self, value: str) -> None:
        """Remember each word of a value as a key."""
        for word in value.split():
            self.keys.add(word)
            secrets.in_use.add(word)
            secrets.known.add(word, is_sure=True)


def _folded(name: str) -> str:
    return name.upper() if sys.platform == "win32" else name


def read_dotenv(file: Path) -> dict[str, str]:
    if not file.is_file():
        return {}
    from io import StringIO

    from dotenv import dotenv_values

    from seatrial.util.reading import read_text

    values = dotenv_values(stream=StringIO(read_text(file)))
    return {name: value for name, value in values.items() if value is not None}
