"""Settings in the form that a run records, which is safe to commit.

What came from ${NAME} stays a placeholder, with a short hash by which a change is noticed. What
was written out is masked if its name says that it is a secret.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

import msgspec

from seatrial.masking import alias, masked, secrets
from seatrial.masking.secrets import MASK, is_distinct, mask_known_secrets, secrecy_of
from seatrial.settings.build import typed
from seatrial.settings.environment import VARIABLE, Environment
from seatrial.settings.locations import map_text

# Where a record has those hashes. Under the second are keys, whose change alters no reply.
HASHES = ("variables", "keys")

Found = Callable[[str], None]  # is told of each key

_PLAIN_HEADER = re.compile(r"(?i)content-.*|accept.*|user-agent|.*-beta|(http-)?referer|x-title")
_ADDRESS_SO_FAR = re.compile(r"(https?://)?[^/?#@\s]*")
_PLAIN_ADDRESS = re.compile(r"(https?://)?[\w.:\[\]-]+(?P<path>(/[\w.-]*)*)")
_MODEL = re.compile(r"[\w.:/@~\\ -]+")
_KEY_LIKE = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z\d]{12,}|[A-Za-z]{20,}")
_OPAQUE = ("body", "headers", "token_command", "start")
_ON_THEIR_OWN = ("use", "base_url", "version", "code", "weights", "toxicity", "adapted", "setup")
_DIGEST = re.compile(r"\[digest [0-9a-f]{6}\]")
_WITH_A_TAIL = re.compile(r"(?s)(?P<start>exec:|\w+://[^/?#]*[/?#])(?P<tail>.+)")
_OF_A_LOGIN = re.compile(r"(?i)(login|licen[cs]e|app_?id|creds|connection(_?string)?)$")
_RANDOM = re.compile(
    r"""(?<![^\W_]) (?=[^\W_]*\d) (?=[^\W_]*[a-z]) (?=[^\W_]*[A-Z]) [^\W_]{9}
      | (?<![^\W_]) (?=[^\W_]*\d) (?=\d*[A-Za-z]) [^\W_]{17}
      | [0-9a-fA-F]{8} (?:-[0-9a-fA-F]{4}){3} -
      | \A (?=\S*\d) (?=\S*[A-Za-z]) (?=\S*[!#$%&*^]) \S{8,} \Z""",
    re.VERBOSE,
)
_QUOTED_OR_WORD = r""" "[^"]*" | '[^']*' | [^\s"']+ """
# The ways in which an address, a connection string or a command line names a value.
_PAIRS = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        r"://[^/:@\s]*(?P<name>:)(?P<value>[^/\s]+)@",
        r"\s(?:-u|--user)\ [\"']?[^\s:]*(?P<name>:)(?P<value>[^\s\"']+)",
        rf"(?<!\S)(?P<name>--?[\w-]+)[=\ ]+(?!-)(?P<value>{_QUOTED_OR_WORD})",
        r"""(?<![\w.-])(?P<name>[\w.-]+)=(?P<value> "[^"]*" | '[^']*' | [^\s"'&;\#?]+ )""",
        r"""["'](?P<name>[\w-]+):\ ?(?:Bearer\ |Basic\ )?(?P<value>[^\s"']+)["']""",
    )
]


def recorded(
    described: dict[str, Any], written: dict[str, Any], environment: Environment
) -> dict[str, Any]:
    """Return a target's settings for the record, given how they were `written`."""
    hashes: dict[str, dict[str, str]] = {}

    def restored(value: Any, given: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, dict) and isinstance(given, dict):
            return {
                key: restored(item, given.get(key), (*path, key)) for key, item in value.items()
            }
        shown = map_text(given, partial(_with_placeholders, environment, path))
        if not _has_placeholder(shown):
            return value
        is_key = _holds_only_keys(path, shown)
        if not (is_key and path[0] in ("api_key", "headers")):  # each developer has their own
            name = ".".join(map(str, path))
            hashes.setdefault(HASHES[is_key], {})[name] = _short_hash(name, value)
        return typed(shown)

    return concealed(restored(described, written, ())) | hashes


def learn_secrets(written: dict[str, Any], environment: Environment) -> None:
    """Take note of every secret in a target's settings, so that no text gives it away."""
    concealed(map_text(written, environment.expand), environment.keep_secret)
    for path, text in _texts(written, ()):
        is_a_model = path == ("use",) and not _WITH_A_TAIL.fullmatch(text)
        if not is_a_model and (secrecy_of(path[-1]) != "harmless" or "://" in text):
            for word in re.split(r"[\s/?&=#\"']", _beyond_the_host(text) or text):
                if path[0] in (*_OPAQUE, "config", "base_url", "use") and _RANDOM.search(word):
                    secrets.suspected.add(word)
        for variable in VARIABLE.findall(_with_placeholders(environment, path, text)):
            if all(secrecy_of(name) != "harmless" for name in (variable, path[-1])):
                secrets.known.add(environment.get(variable) or "")
            # However harmless its name, a variable may put a key into an address.
            tail = _beyond_the_host(environment.expand(text))
            for part in _KEY_LIKE.findall(environment.get(variable) or ""):
                if part in tail:
                    secrets.known.add(part)


def differences(
    old: dict[str, Any], new: dict[str, Any], *, with_keys: bool = True
) -> Iterator[tuple[str, Any, Any]]:
    """Yield the dotted name of each setting that differs between two records, and both values."""
    old_hashes, new_hashes = (
        {name: each for kind in HASHES for name, each in side.get(kind, {}).items()}
        for side in (old, new)
    )
    was, now = (dict(flat({k: v for k, v in s.items() if k not in HASHES})) for s in (old, new))
    for name in was | now:
        before, after = was.get(name), now.get(name)
        if (name in new.get("keys", ()) and not with_keys) or (name == "code" and not before):
            continue
        if before == after:
            if old_hashes.get(name) != new_hashes.get(name):
                yield name, before, f"{after}, with another value"
        # An earlier release may have recorded a variable's value in its place.
        elif not _has_placeholder(after) or _has_placeholder(before) or before is None:
            yield name, before, after


def flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield nested settings under dotted names."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _has_placeholder(value: object) -> bool:
    return VARIABLE.search(str(value)) is not None


def _short_hash(name: str, value: object) -> str:
    """Return a hash that tells two values of a setting apart, and is too short to prove a guess."""
    encoded = msgspec.json.encode(value, enc_hook=str, order="sorted")
    return hashlib.pbkdf2_hmac("sha256", encoded, name.encode(), 2000, 3).hex()


def concealed(settings: dict[str, Any], found: Found = secrets.known.add) -> dict[str, Any]:
    """Return a target's settings with the secrets that are written out in them masked."""
    return {key: _concealed(value, (key,), found) for key, value in settings.items()}


def concealed_params(by_scenario: dict[str, Any]) -> dict[str, Any]:
    """Do the same for each scenario's `params`. The name of a scenario says nothing of them."""
    return {name: concealed({"params": each})["params"] for name, each in by_scenario.items()}


def concealed_text(text: str, found: Found = secrets.known.add) -> str:
    """Return an address or a command line with its passwords and keys masked."""

    def hidden(match: re.Match[str]) -> str:
        value = match["value"].strip("\"'")
        secrecy = "secret" if match["name"] == ":" else secrecy_of(match["name"])
        is_secret = secrecy == "secret" or (secrecy == "suspect" and is_distinct(value))
        if not is_secret or _is_a_placeholder(value) or value.startswith("[masked"):
            return match[0]
        found(value)
        found(unquote(value))
        start, end = (at - match.start() for at in match.span("value"))
        return match[0][:start] + MASK + match[0][end:]

    for pattern in _PAIRS:
        text = pattern.sub(hidden, text)
    return mask_known_secrets(text)


def _concealed(value: Any, path: tuple[str, ...], found: Found) -> Any:
    if isinstance(value, dict):
        return {key: _concealed(item, (*path, key), found) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_concealed(item, path, found) for item in value]
    is_a_long_number = isinstance(value, int) and value > 99_999
    if (isinstance(value, str) or is_a_long_number) and _is_secret(path, str(value)):
        # What only looks like a key may be a tenant's name, which a reply is free to hold.
        is_sure = secrecy_of(str(path[-1])) == "secret"
        (found if is_sure else secrets.known.add)(str(value))
        return MASK
    return concealed_text(value, found) if isinstance(value, str) else value


def _is_secret(path: tuple[str, ...], text: str) -> bool:
    """Whether a whole setting is a secret: by its name alone, or by its name and its look."""
    if _is_a_placeholder(text) or (len(path) == 1 and path != ("api_key",)):
        return False
    *outer, own = (secrecy_of(str(name)) for name in path)
    if own == "secret":
        return True
    if own == "harmless":
        return False
    is_header = path[0] == "headers" and not _PLAIN_HEADER.fullmatch(str(path[-1]))
    words = text.split()
    looks_so = 0 < len(words) <= 2 and is_distinct(words[-1]) and "://" not in text
    return looks_so and (own == "suspect" or "secret" in outer or is_header)


def _is_a_placeholder(text: str) -> bool:
    """Whether a text is made of placeholders, with at most a word such as Bearer beside them."""
    rest, count = re.subn(rf"{VARIABLE.pattern}|\{{\{{[^{{}}]*\}}\}}", " ", text)
    return count > 0 and not any(map(is_distinct, rest.split()))


def _holds_only_keys(path: tuple[str, ...], shown: object) -> bool:
    """Whether every placeholder of a setting stands where a key would."""
    if secrecy_of(str(path[-1])) == "secret":
        return True
    marked = VARIABLE.sub("\0" * 16, str(shown))
    return "\0" not in concealed_text(marked)


def _with_placeholders(environment: Environment, path: tuple[str, ...], text: str) -> str:
    """Return a setting's text with only a model's name or a plain address filled in."""
    whole = environment.expand(text)

    def shown(match: re.Match[str]) -> str:
        value = environment.expand(match[0])
        names = (match[1], str(path[-1]))
        if any(secrecy_of(name) in ("secret", "suspect") for name in names):
            return match[0]
        if whole.startswith(("http://", "https://")) or path == ("base_url",):
            before = environment.expand(text[: match.start()])
            is_in_the_host = _ADDRESS_SO_FAR.fullmatch(before) and not re.match(
                r"[^/]*@", text[match.end() :]
            )
            return value if is_in_the_host and _is_plain_address(value) else match[0]
        is_a_model = path[-1] == "model" or (path == ("use",) and not whole.startswith("exec:"))
        return value if is_a_model and _MODEL.fullmatch(value) and "://" not in value else match[0]

    return VARIABLE.sub(shown, text) if "${" in text else text


def _is_plain_address(text: str) -> bool:
    """Whether an address has no password, no query, and nothing in its path that may be a key."""
    match = _PLAIN_ADDRESS.fullmatch(text)
    return match is not None and not _KEY_LIKE.search(match["path"])


def _beyond_the_host(text: str) -> str:
    return text.partition("://")[2].partition("/")[2]


def _texts(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield each text in nested settings, with the keys that lead to it."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, (*path, str(key)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item, path)


def committable(settings: dict[str, Any]) -> dict[str, Any]:
    """Return recorded settings with only a digest of what could hide a secret of any shape.

    That is a body, headers, a command, and all of an address that follows its host. Doing this
    twice changes nothing.
    """
    safe = masked(settings, _committable_text)
    opaque = (key for key in _OPAQUE if safe.get(key) and not _DIGEST.fullmatch(str(safe[key])))
    return safe | {key: _digest(key, settings[key]) for key in opaque}


def committable_name(name: str) -> str:
    """Return a target's name, which may be its address or its command, as a run records it."""
    return _committable_text(concealed_text(name), "use")


def _committable_text(text: str, name: str) -> str:
    if _DIGEST.search(text):
        return text
    if match := _WITH_A_TAIL.fullmatch(text):
        return match["start"] + _digest("tail", match["tail"])
    is_named = name != "use" and secrecy_of(name) == "harmless"
    if name not in ("", *_ON_THEIR_OWN) and not is_named and _looks_like_a_secret(text, name):
        return _digest(name, text)
    return alias(text, name)


def _looks_like_a_secret(text: str, name: str) -> bool:
    if _has_placeholder(text) or "[masked" in text:
        return False
    return bool(_OF_A_LOGIN.search(name) or _RANDOM.search(text))


def _digest(name: str, value: object) -> str:
    return f"[digest {_short_hash(name, value)}]"
