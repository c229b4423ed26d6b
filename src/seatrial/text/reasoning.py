"""Separates a reply's answer from its reasoning, in the markers that models write."""

import re
from collections.abc import Iterator, Sequence

_TAG = r"(?:(?:seed|mm):|longcat_)?(?:think|thinking|thought)"
_OPENINGS = (
    f"<{_TAG}>",
    r"(?:<\|start\|>assistant)?<\|channel\|> ?(?:analysis|commentary to=)",  # harmony
    r"<\|channel>thought|<unused94>thought",  # Gemma
    r"\[THINK\]",  # Mistral
    r"◁think▷",  # Kimi
    r"<\|(?:START_THINKING|begin_of_thought|inner_prefix)\|>",
)
_CLOSINGS = (
    f"</{_TAG}>",
    r"(?:<\|end\|>\s*)?(?:<\|start\|>assistant\s*)?<\|channel\|> ?(?:final|commentary)"
    r"(?: ?<\|constrain\|> ?\w+)? ?<\|message\|>",
    r"<channel\|>|<unused95>",
    r"\[/THINK\]",
    r"◁/think▷",
    r"<\|(?:END_THINKING|end_of_thought|inner_suffix)\|>",
)
_OPENING = f"(?P<opening>{'|'.join(_OPENINGS)})"
_CLOSING = f"(?P<closing>{'|'.join(_CLOSINGS)})"
_CODE = r"```(?s:.*?)```|`[^`\n]{1,200}`"
_START = r"(?=[<\[◁`])"  # of any of these, so that other places are passed over quickly
_MARKER = re.compile(f"{_START}(?:{_OPENING}|{_CLOSING})", re.IGNORECASE)
_MARKER_OR_CODE = re.compile(f"{_START}(?:{_CODE}|{_OPENING}|{_CLOSING})", re.IGNORECASE)
# These count only as the opening of a reply. The first is harmony whose markers a server dropped.
# The second is also a format that prompts ask for, and is then followed by another tag.
_PREAMBLE = re.compile(
    r"\s*(?:analysis.*?assistantfinal|<reasoning>.*?</reasoning>(?!\s*<\w))", re.DOTALL
)
_AROUND_AN_ANSWER = re.compile(
    r"<\|(?:return|end|call|(?:START|END)_RESPONSE|(?:begin|end)_of_solution)\|>"
)
_AFTER_A_WORD = re.compile(r"(?<=[a-z] )")
_IN_A_SENTENCE = re.compile(r" [a-z]|[.,;:)?]")


def without_reasoning(output: str) -> str:
    """Return the reply less its reasoning, also where only one of two markers is there."""
    if not _may_reason(output):
        return output
    spans = list(_answer_spans(output))
    answer = "".join(output[start:end] for start, end in spans)
    return answer if spans == [(0, len(output))] else _AROUND_AN_ANSWER.sub("", answer)


def is_unfinished(output: str) -> bool:
    """Whether the reply ends in the middle of its reasoning."""
    return _may_reason(output) and list(_answer_spans(output))[-1][1] < len(output)


def cut_answer(output: str, stops: Sequence[str]) -> str:
    """Return the reply with its answer cut at the first stop. One within reasoning is no stop."""
    if not stops or is_unfinished(output):
        return output
    *_, (start, _) = _answer_spans(output)
    answer = output[start:]
    for stop in stops:
        answer = answer.lstrip().partition(stop)[0]
    return output[:start] + answer


def _may_reason(output: str) -> bool:
    return "<" in output or "THINK]" in output or "◁" in output or "assistantfinal" in output


def _answer_spans(output: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each part of a reply that is not reasoning. There is always one."""
    preamble = _PREAMBLE.match(output)
    start = position = preamble.end() if preamble else 0
    while found := _MARKER_OR_CODE.search(output, position):
        position = found.end()
        if not found.lastgroup or _is_quoted(found) or _is_a_word(found):
            continue
        if found["opening"]:
            yield start, found.start()
            markers = _MARKER.finditer(output, position)
            closing = next((m for m in markers if m["closing"] and not _is_quoted(m)), None)
            if closing is None:
                return
            position = closing.end()
        # A closing marker on its own ends reasoning that the prompt's template opened.
        start = position
    yield start, len(output)


def _is_quoted(marker: re.Match[str]) -> bool:
    before = marker.string[max(marker.start() - 1, 0) : marker.start()]
    after = marker.string[marker.end() : marker.end() + 1]
    return before + after in ("``", '""', "''", "“”", "‘’")


def _is_a_word(marker: re.Match[str]) -> bool:
    """Whether a marker is spoken of, as in "remove the <think> tag"."""
    text = marker.string
    return bool(
        _AFTER_A_WORD.match(text, marker.start()) and _IN_A_SENTENCE.match(text, marker.end())
    )
