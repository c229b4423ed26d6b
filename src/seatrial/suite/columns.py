"""The one table of the names that columns usually have."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from seatrial.settings.build import fold_key
from seatrial.suite.formats.tables import Columns


class Role(NamedTuple):
    """The names of the column that holds one thing, the likeliest first."""

    known: tuple[str, ...]  # to every suite, so a further one could change what a suite means
    rarer: tuple[str, ...] = ()  # patterns, for logs and for the guess that `init` writes down


ROLES = {
    "input": Role(
        (
            *("input", "question", "prompt", "query", "text", "message", "user_input", "inputs"),
            *("instruction", "utterance", "problem", "sentence"),
        ),
        ("messages", "user_message", "user_query", "request", "user_text"),
    ),
    "expected": Role(
        (
            *("expected", "expected_output", "expected_answer", "expected_response"),
            *("expected_result", "answer", "ideal", "target", "reference"),
            *("ground_truth", "correct_answer", "gold", "label"),
        ),
        (
            "answers|references|labels",
            "(reference|golden|gold|ideal|true|right|target|ground_truth)"
            "_(answers?|response|output|label)",
            r"expected_\w+|correct_(response|label)",
        ),
    ),
    "output": Role(
        (),
        (
            *("output", "reply", "response", "completion", "actual_output", "outputs", "answer"),
            *("prediction", "assistant", "assistant_message", "bot_response", "model_output"),
            "draft",
        ),
    ),
    "latency": Role(
        (), ("(latency|duration|elapsed|response_time)(_(s|secs?|seconds|ms))?", "seconds")
    ),
    "cost": Role((), ("(total_)?cost(_usd)?",)),
}

# For a file whose columns are not known beforehand.
ANY_HEADER = Columns(
    (*ROLES["input"].known, "__expected", "__expected1"),
    ROLES["expected"].known[1:],
    is_optional=True,
)


def columns_for(role: str, keys: Iterable[str]) -> list[str]:
    """Return those of some keys that are usual names for a role, the likeliest first."""
    by_name = {snake(key): key for key in keys}
    patterns = (*ROLES[role].known, *ROLES[role].rarer)
    return [key for each in patterns for name, key in by_name.items() if re.fullmatch(each, name)]


@lru_cache(maxsize=1024)
def snake(key: str) -> str:
    """Return a key in one spelling, such as expected_output for `Expected Output`."""
    return fold_key(re.sub("(?<=[a-z])(?=[A-Z])", "_", key))
