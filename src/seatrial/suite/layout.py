"""The one table of columns' usual names, and which of a row's keys hold which fields of a case."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from seatrial.errors import InputError, Where, located
from seatrial.model.suite import Case, Scenario, look_up
from seatrial.settings.build import convert, fold_key
from seatrial.settings.locations import locate
from seatrial.suite.formats.tables import Columns
from seatrial.util.wording import caution, listing, nearest, suggest

INTERNAL = ("where", "input_column", "stand_in", "unquoted")
# A `user` is a field only by its value, since many a file has a column of that name.
FIELDS = tuple(name for name in Case.__struct_fields__ if name not in (*INTERNAL, "user"))
# A slip in one of these would quietly become a variable, and leave the case easier to pass.
_GUARDED = ("expected", "checks", "choices", "must_pass")
_SWITCHES = ("skip", "skipped", "disabled", "disable", "enabled", "ignore", "only", "xfail")
_CHECK_LIKE = re.compile(r"(not_)?(contains|starts_with|regex|json_schema|no_leaks)|assert")
Placed = tuple[dict[str, list[str]], list[str]]  # each field's keys, and the variables


class Role(NamedTuple):
    """The names of the column that holds one thing, the likeliest first."""

    known: tuple[str, ...]  # to every suite, so a further one could change what a suite means
    rarer: tuple[str, ...] = ()  # patterns, for logs and for the guess that `init` writes down
    first: str = ""  # a pattern for those that outrank all others in a log
    last: str = ""  # and for those that often mean something else there


ROLES = {
    "input": Role(
        (
            *("input", "question", "prompt", "query", "text", "message", "user_input", "inputs"),
            *("instruction", "utterance", "problem", "sentence"),
        ),
        (
            "user_(message|query|text|prompt|question)|messages|input_(messages|text)",
            "request(_body)?|proxy_server_request",
        ),
        first="inputs?",
        last="prompt|text|message|instruction|problem|sentence|.*request.*",
    ),
    "expected": Role(
        (
            *("expected", "expected_output", "expected_answer", "expected_response"),
            *("expected_result", "answer", "ideal", "target", "reference"),
            *("ground_truth", "correct_answer", "gold", "label"),
        ),
        (
            "answers|references|labels",
            "(reference|ref|golden|gold|ideal|true|right|target|ground_truth|gt|human)"
            "_(answers?|response|output|label)",
            r"expected_\w+|correct_(response|label)",
        ),
    ),
    "output": Role(
        (),
        (
            *("output", "reply", "response", "completion", "actual_output", "outputs", "answer"),
            *("prediction", "assistant", "assistant_message", "bot_response", "model_output"),
            *("(output|response)_(text|body)", "draft"),
        ),
        first="outputs?",
        last="answer|draft",
    ),
    "latency": Role(
        (),
        (
            "(latency|(execution_)?duration|elapsed|(response|execution)_time)(_(s|secs?|seconds|ms))?",
            "seconds|request_duration_ms",
        ),
    ),
    "cost": Role((), ("(calculated_)?(total_|response_|estimated_)?cost(_usd)?|spend",)),
}

# For a file whose columns are not known beforehand.
ANY_HEADER = Columns(
    (*ROLES["input"].known, "__expected", "__expected1"),
    ROLES["expected"].known[1:],
    is_optional=True,
)


def columns_for(role: str, keys: Iterable[str]) -> list[str]:
    """Return those of some keys that are usual names for a role, the likeliest first."""
    places = {key: at for key in keys if (at := _place_among(role, key)) is not None}
    return sorted(places, key=places.__getitem__)


@lru_cache(maxsize=4096)
def _place_among(role: str, key: str) -> int | None:
    patterns = enumerate((*ROLES[role].known, *ROLES[role].rarer))
    return next((at for at, each in patterns if re.fullmatch(each, snake(str(key)))), None)


def ranked_columns(role: str, keys: Iterable[str]) -> list[list[str]]:
    """Return a log's columns for a role in groups, within each of which none is likelier."""

    def rank(key: str) -> int:
        first, last = (bool(re.fullmatch(each, snake(key))) for each in ROLES[role][2:])
        return last - first

    return [list(same) for _, same in groupby(sorted(columns_for(role, keys), key=rank), rank)]


@lru_cache(maxsize=1024)
def snake(key: str) -> str:
    """Return a key in one spelling, such as expected_output for `Expected Output`."""
    return fold_key(re.sub("(?<=[a-z])(?=[A-Z])", "_", key))


_USUAL = {field: ROLES[field].known for field in ("input", "expected")}


class Layout:
    """Maps the keys of a scenario's rows to the fields of a case.

    `prompts` are those that a target or a command may put in place of the scenario's.
    """

    def __init__(
        self, scenario: Scenario, replayed: Sequence[str] = (), prompts: Sequence[str] = ()
    ) -> None:
        self._fields = {}
        self.objects: dict[str, dict[str, str]] = {}  # for `expected` or `vars`, each key's column
        for field, column in scenario.fields.items():
            with located(locate(scenario.fields, field, scenario.at("fields"))):
                if field not in FIELDS:
                    cure = f"For a variable, write `vars: {{{field}: COLUMN}}` here."
                    raise InputError(f"a case has no `{field}`. {suggest(field, FIELDS)} {cure}")
                if field in ("expected", "vars") and isinstance(column, dict):
                    self.objects[field] = convert(column, dict[str, str], f"`{field}`")
                    column = list(self.objects[field].values())
                self._fields[field] = convert(column or [], list[str], f"`{field}`")
        prompts = [*filter(None, [scenario.prompt]), *prompts]
        asked = [names for each in prompts if "input" not in (names := _names_in(each))]
        # With these, a case needs no input.
        self.prompt_variables = list(dict.fromkeys(name for names in asked for name in names))
        if scenario.user:
            self.prompt_variables += ["id", *_names_in(str(scenario.user))]
        templates = f"{prompts} {scenario.system} {scenario.instructions} {scenario.user}"
        self._in_use = f"{templates} {scenario.group_by} {scenario.checks}"
        others = (
            scenario.examples_by or "",
            scenario.cluster_by or "",
            *scenario.group_by,
            *replayed,
            *_names_in(self._in_use),
        )
        self._spoken_for = set(map(fold_key, others))  # and so no stand-in for `expected`
        self._known: dict[tuple[str, ...], Placed] = {}

    @property
    def columns(self) -> Columns:
        """The names by which a table's header is known in this scenario."""
        names = (self._fields.get(field) or usual for field, usual in _USUAL.items())
        inputs, expected = (list(map(fold_key, each)) for each in names)
        return Columns(inputs, expected, variables=self.prompt_variables)

    def key_for(self, field: str, keys: list[str]) -> str:
        """Return the key that holds a field, or would, in a row with these keys."""
        found, _ = self.of(dict.fromkeys(keys, ""), None)
        return (found.get(field) or [field])[0]

    def is_a_case(self, row: dict[str, Any]) -> bool:
        """Tell whether a mapping holds an input, under any of its names, or another field."""
        inputs = self._fields.get("input") or _USUAL["input"]
        return any(look_up(row, name) is not None for name in (*inputs, *FIELDS, "user"))

    def of(self, row: dict[str, Any], where: Where | None) -> Placed:
        """Return each field's keys in a row, and the keys that are variables."""
        if (placed := self._known.get(keys := tuple(row))) is None:
            placed = self._known[keys] = self._place(row, where)
        return placed

    def _place(self, row: dict[str, Any], where: Where | None) -> Placed:
        """Give each field its column: from `fields`, by its own name, or by a usual one."""
        by_name = {fold_key(key): key for key in row}
        mapped = {fold_key(name) for names in self._fields.values() for name in names}
        free = {name: key for name, key in by_name.items() if name not in mapped}
        columns = {field: names for field, names in self._fields.items() if names}
        columns |= {each: [free[each]] for each in FIELDS if each in free.keys() - self._fields}
        stated = {*columns, *self._fields}
        if "turns" in columns:
            stated.add("input")
        for field in (each for each in _USUAL if each not in stated):
            columns |= self._under_a_usual_name(field, free, where)
        for name in (*columns.get("expected", ()), *self.objects.get("vars", {}).values()):
            if look_up(row, name) is None and fold_key(name) not in by_name and where:
                raise InputError(f"there is no column `{name}`. {suggest(name, row)}", where)
        used = {fold_key(name) for names in columns.values() for name in names}
        variables = [key for key in row if fold_key(key) not in used]
        missing = [field for field in _GUARDED if field not in (*columns, *by_name)]
        for key in (key for key in variables if key not in self._in_use):
            _refuse_slip(key, missing, locate(row, key, where))
            if fold_key(key) in _SWITCHES:
                cure = "Delete the case to leave it out, or choose cases with --tag or --case."
                problem = f"`{key}` is only a variable here, so every case runs."
                caution("a switch", f"{problem} {cure}", locate(row, key, where))
        return columns, variables

    def _under_a_usual_name(
        self, field: str, free: dict[str, str], where: Where | None
    ) -> dict[str, list[str]]:
        """Find the one free column with a usual name for a field. Two are refused."""
        names = free.keys() - (self._spoken_for if field == "expected" else ())
        found = [free[name] for name in _USUAL[field] if name in names]
        if found[1:] and field == "input" and {*map(fold_key, found)} <= {*self.prompt_variables}:
            return {}
        if found[1:]:
            raise InputError(
                f"`{field}` could be any of {listing(found)}, of the columns "
                f"{listing(list(free.values()), 12)}. "
                f"Say which with `fields: {{{field}: {found[0]}}}`.",
                where,
            )
        return {field: found} if found else {}


def _names_in(template: str) -> list[str]:
    """Return the words inside a template's braces, among which are its variables."""
    inside = " ".join(re.findall(r"\{[{%].*?[}%]\}", template))
    return [fold_key(word) for word in re.findall(r"\w+", inside)]


def _refuse_slip(key: str, missing: list[str], where: Where | None) -> None:
    """Refuse a variable that looks like a check, or like a misspelled field."""
    if _CHECK_LIKE.fullmatch(key):
        raise InputError(f"`{key}` would be a variable here. Put checks under `checks`.", where)
    close = nearest(fold_key(key), missing, cutoff=0.8)
    if close and len(key) <= len(close) + 1 and not key[-1].isdigit():
        cure = f"Did you mean `{close}`? If it is a variable, give it a less similar name."
        raise InputError(f"unknown key `{key}` in a case. {cure}", where)
