"""Finds secrets: the values that the process was told of, and the shapes of well-known keys."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Literal
from urllib.parse import quote, unquote

import msgspec

MASK = "[masked key]"
NO_KEY = "seatrial-has-no-key"  # stands in for one while calls are replayed, and is never sent

# A reply that holds one of these two has leaked a key, so to widen them would change verdicts.
KEY = r"""(?<![\w-]) (?:
      sk-(?=[\w-]{0,200}\d)[\w-]{16,} | [sr]k_(?:live|test)_\w{16,} | (?:AKIA|ASIA)[A-Z0-9]{16}\b
    | gh[pousr]_\w{30,} | github_pat_\w{30,} | glpat-[\w-]{20,} | xox[abprs]-[\w-]{10,}
    | AIza[\w-]{35} | hf_[A-Za-z0-9]{30,} | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}
    | -----BEGIN[A-Z ]{0,20}\ PRIVATE\ KEY-----[\w\s+/=]* )"""
NAMED_KEY = r"""(?i: (?:api[_\ -]?key|secret|token|password)["']?(?:\ ?[:=]|\ is:?)\ ?["']?
                   | \bbearer\ )
                (?P<value> (?=[\w+/.=-]{0,60}\d) (?=[\w+/.=-]{0,60}[A-Za-z])
                           [\w+/.=-]{15,}[\w=] )"""
KEY_NAMES = ("api_key", "api key", "api-key", "apikey", "secret", "token", "password", "bearer")

_FURTHER_KEY = r"""(?<![\w-]) (?:
      sk-(?:proj|ant|or|svcacct|admin)-[\w-]{16,} | sk-[A-Za-z]{32,} | ya29\.[\w.-]{20,}
    | (?:gsk_|xai-|pplx-|nvapi-)[\w-]{30,} | (?:ABSK|bedrock-api-key-)[\w+/=]{30,} )"""
_PASSWORD = r"://[^/:@\s]{0,200}:(?P<value>[^/\s]{1,400})@(?=[\w\[])"
_IN_JSON = r'''(?i)password":\ ?"(?P<value>[^"\\\s]{8,200})"'''
ESCAPE = re.compile(r"(\\(?:u[0-9a-fA-F]{4}|[nrt]))")
_STAND_IN = re.compile(r"(?i)pass(word)?|pwd|secret|\*+|x+|<\w+>|\$?\{+\w+\}+")
_USUAL_WORD = re.compile(
    r"(?i)password|changeme|placeholder|anything|whatever|required|optional|disabled|undefined"
    r"|postgres(ql)?|rabbitmq|keycloak|localhost|admin(istrator)?|development|production|lmstudio"
)

# Each pattern runs only on a text that holds one of its marks, which is far quicker to tell.
_PREFIXES = (
    *("sk-", "k_live_", "k_test_", "AKIA", "ASIA", "glpat-", "xox", "AIza", "hf_", "eyJ"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "-----BEGIN"),
    *("ya29.", "gsk_", "xai-", "pplx-", "nvapi-", "ABSK", "bedrock-api"),
)
_RARE = "_-AJx9"  # each prefix has one of these, and a search that starts from one is fast

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"(.*(api|access|auth|secret|private))?key|.*(token|secrets?|passw(or)?d|credentials?)"
    r"|pass(phrase)?|pwd|(.*auth)?(authorization|cookie|sig|signature)|auth|bearer|jwt|pat|dsn"
)
_HARMLESS_WORD = re.compile(
    r"path|file|dir|sock|url|uri|endpoint|host|name|model|env|mode|type|method|region|location"
    r"|count|limit|budget|version|revision|commit|sha"
)

Secrecy = Literal["secret", "suspect", "unknown", "harmless"]


@lru_cache(maxsize=4096)
def secrecy_of(name: str) -> Secrecy:
    """Tell what the name of a variable, a setting or a flag says of its value."""
    words = [word.lower() for word in _WORD.findall(name[-200:])]
    if not words:
        return "unknown"
    if _SECRET_WORD.fullmatch(words[-1]):
        return "secret"
    if _HARMLESS_WORD.fullmatch(words[-1]):
        return "harmless"
    is_suspect = words[-1] in ("code", "session") or any(map(_SECRET_WORD.fullmatch, words))
    return "suspect" if is_suspect else "unknown"


def is_distinct(word: str) -> bool:
    """Whether a value can be looked for. A plain word such as "none" is also in ordinary text."""
    return len(word) >= 16 or (len(word) >= 8 and not word.isalpha())


def _is_a_password(word: str) -> bool:
    """Whether a value that is named as a secret is one, and not what people put in its place."""
    return is_distinct(word) or (len(word) >= 8 and not _USUAL_WORD.fullmatch(word))


class Secrets:
    """Values to mask, each also as an address, JSON or Python would write it."""

    def __init__(self) -> None:
        self._values: list[str] = []

    def add(self, value: str, *, is_sure: bool = False) -> None:
        """Take note of a value. Unless it `is_sure` to be a secret, it must look like one."""
        is_wanted = _is_a_password(value) if is_sure else is_distinct(value)
        if not is_wanted or value in self._values or value in (MASK, NO_KEY):
            return
        text = value.encode(errors="replace").decode()
        forms = {value, quote(text, safe=""), repr(value)[1:-1]}
        forms |= {_encode(each).decode()[1:-1] for each in (text, repr(text)[1:-1])}
        self._values = sorted({*self._values, *forms}, key=lambda each: (-len(each), each))

    def are_in(self, text: str) -> bool:
        return any(map(text.__contains__, self._values))

    def mask(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        return text

    def clear(self) -> None:
        self._values = []


_encode = msgspec.json.Encoder(enc_hook=str).encode
known = Secrets()  # of the whole process, as is its terminal
in_use = Secrets()  # those of them that are beyond doubt keys, which no reply may hold
suspected = Secrets()  # by their look alone. They are masked in text, but leave a setting its hash


def learn_variables(variables: Mapping[str, str]) -> list[str]:
    """Take note of the secrets among some variables, and return those that are surely keys."""
    keys = []
    for name, value in variables.items():
        secrecy = "harmless" if name == "PWD" else secrecy_of(name)
        if secrecy == "secret":
            keys += value.split()
        elif secrecy == "suspect" and not value.isdigit() and not value.startswith(("/", "~")):
            known.add(value.strip())
        if "://" in value and (match := _compiled(_PASSWORD).search(value)):
            known.add(match["value"], is_sure=True)
            known.add(unquote(match["value"]), is_sure=True)
    for key in keys:
        known.add(key, is_sure=True)
        if len(key) >= (12 if any(map(str.isdigit, key)) else 20):  # SORT_KEY=created_at is none
            in_use.add(key)
    return keys


def mask_secrets(text: str, label: str = "") -> str:
    """Return a text with each secret in it masked. `label` is the name that it goes by."""
    if len(text) < 8:
        return text
    if label.lower().endswith("password") and not _STAND_IN.fullmatch(text) and " " not in text:
        return MASK
    return mask_known_secrets(suspected.mask(text))


def mask_known_secrets(text: str) -> str:
    text = known.mask(text)
    for pattern in _patterns_for(text):
        hide = partial(_compiled(pattern).sub, _masked_match)
        # In JSON, the n of a line break would pass for the start of a word.
        text = "".join(map(hide, ESCAPE.split(hide(text)))) if "\\" in text else hide(text)
    return text


def may_hold_a_secret(data: object) -> bool:
    """Tell quickly whether some data needs a closer look."""
    try:
        whole = _encode(data).decode()
    except UnicodeEncodeError:
        return True
    # Nearly every reply has a field for its tokens, which names no key.
    is_known = known.are_in(whole) or suspected.are_in(whole)
    return is_known or bool(_patterns_for(whole.replace("tokens", "")))


def _patterns_for(text: str) -> list[str]:
    patterns = []
    if "@" in text and "://" in text:
        patterns.append(_PASSWORD)
    if has_a_prefix(text):
        patterns += [KEY, _FURTHER_KEY]
    if any(map(text.lower().__contains__, KEY_NAMES)):
        patterns += [NAMED_KEY, _IN_JSON]
    return patterns


def has_a_prefix(text: str) -> bool:
    """Whether a text holds the start of some well-known kind of key."""
    return any(rare in text and search(text) for rare, search in _prefix_searches())


@lru_cache
def _prefix_searches() -> list[tuple[str, Callable[[str], object]]]:
    around = defaultdict(list)
    for prefix in _PREFIXES:
        before, rare, after = prefix.partition(next(each for each in _RARE if each in prefix))
        around[rare].append(f"(?<={before}{rare}){re.escape(after)}")
    return [(e, re.compile(f"{e}(?:{'|'.join(own)})").search) for e, own in around.items()]


@lru_cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.VERBOSE | re.ASCII)


def _masked_match(match: re.Match[str]) -> str:
    """Return a match with its `value` masked or, if it has no such group, all of it."""
    if not match.lastgroup:
        return MASK
    if _STAND_IN.fullmatch(match["value"]):
        return match[0]
    start, end = (at - match.start() for at in match.span("value"))
    return match[0][:start] + MASK + match[0][end:]
