"""Variables from the environment and .env, and the secrets among them."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from seatrial.errors import InputError
from seatrial.settings.locations import Bare, map_text

REDACTED = "[masked key]"

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(
    r"(?i)(?:^|[-_.]|api|access|auth)"
    r"(?:key|token|secret|passw(?:or)?d|credentials?|authorization|cookie|sig|signature)$"
)
_URL_SECRET = re.compile(r"://[^/:@\s]*:(?P<password>[^/@\s]+)@|[?&](?P<name>[\w.-]+)=([^&#\s]+)")


class Environment:
    """The process's variables over those of a folder's .env, and the secrets seen so far."""

    def __init__(self, folder: Path) -> None:
        self.needs_keys = True  # a dry run does not
        self._values = _read_dotenv(folder / ".env") | dict(os.environ)
        self._secrets: list[str] = []
        for name, value in self._values.items():
            if _SECRET_NAME.search(name):
                self.keep_secret(value)

    def get(self, name: str) -> str | None:
        """Return a variable without the spaces around it, or None if it is unset or blank."""
        return self._values.get(name, "").strip() or None

    def expand(self, text: str, *, secret: bool = False) -> str:
        """Fill in each ${NAME}. With `secret`, remember the values as secrets."""

        def value(match: re.Match[str]) -> str:
            if (found := self.get(match[1])) is None:
                raise InputError(f"{match[0]} is not set. Export it, or add it to .env.")
            if secret:
                self.keep_secret(found)
            return found

        expanded = _VARIABLE.sub(value, text)
        return Bare(expanded) if isinstance(text, Bare) else expanded

    def keep_secret(self, value: str) -> None:
        """Remember each distinctive word of a value, for `scrub` to mask."""
        # A stand-in such as "none" or "password" would be cut out of ordinary replies.
        for word in value.split():
            is_distinct = len(word) >= 16 or (len(word) >= 8 and not word.isalpha())
            if is_distinct and word not in self._secrets:
                self._secrets = sorted([*self._secrets, word], key=len, reverse=True)

    def scrub(self, text: str) -> str:
        """Mask every known secret in a text."""
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
            if "…" in text:  # a message may have been cut short inside the secret
                for length in range(len(secret) - 1, 7, -1):
                    text = text.replace(f"{secret[:length]}…", REDACTED)
        return text

    def conceal(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Return settings that are safe to record, and remember the secrets among them."""
        concealed: dict[str, Any] = map_text(self._without_secrets(settings), self.scrub)
        return concealed

    def _without_secrets(self, value: Any, name: str = "") -> Any:
        """Mask and remember the values under a secret's name, and the secrets in URLs."""
        if isinstance(value, dict):
            return {key: self._without_secrets(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._without_secrets(item, name) for item in value]
        if not isinstance(value, str):
            return value
        if _SECRET_NAME.search(name):
            self.keep_secret(value)
            return REDACTED
        return _URL_SECRET.sub(self._url_part, value)

    def _url_part(self, match: re.Match[str]) -> str:
        if match["name"] and not _SECRET_NAME.search(match["name"]):
            return match[0]
        secret = match["password"] or match[3]
        self.keep_secret(secret)
        self.keep_secret(unquote(secret))
        return match[0].replace(secret, REDACTED)


def _read_dotenv(file: Path) -> dict[str, str]:
    if not file.is_file():
        return {}
    from io import StringIO

    from dotenv import dotenv_values

    from seatrial.util.files import read_text

    values = dotenv_values(stream=StringIO(read_text(file)))
    return {name: value for name, value in values.items() if value is not None}
