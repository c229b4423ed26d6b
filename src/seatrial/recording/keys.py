"""Lets an application start without the keys that its recording was made with."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from seatrial.masking.secrets import NO_KEY, secrecy_of
from seatrial.settings.environment import Environment

# Clients want these when they are built, even if they are never called.
_USUAL = (
    *("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_API_KEY"),
    *("GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENROUTER_API_KEY", "MISTRAL_API_KEY", "GROQ_API_KEY"),
)


def usual_keys(environment: Environment) -> set[str]:
    return {name for name in _USUAL if environment.get(name)}


def variables_behind(headers: Iterable[str], environment: Environment) -> set[str]:
    """Return the names of the secret variables whose values these headers carry."""
    words = {word for value in headers for word in value.split()} - {NO_KEY}
    variables = environment.values | os.environ  # the application may have loaded its own
    return {
        name
        for name, value in variables.items()
        if value.strip() in words and secrecy_of(name) == "secret"
    }


@contextmanager
def placeholders(names: Iterable[str], environment: Environment) -> Iterator[bool]:
    """Set each of these keys that is missing to a placeholder, and say whether any was."""
    before = {
        name: os.environ.get(name)
        for name in names
        if name.isidentifier() and secrecy_of(name) == "secret" and not environment.get(name)
    }
    os.environ.update(dict.fromkeys(before, NO_KEY))
    try:
        yield bool(before)
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
