"""Turns the LaTeX that models write around an answer into plain text."""

import re

_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BRACE = re.compile(r"\\.|[{}]")
_LONGEST_BOX = 1000  # characters
_STEPS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\(?:text\w*|math\w+|mbox|operatorname) ?\{([^{}]{0,200})\}", r"\1"),
        (r"\{([,.])\}", r"\1"),
        (r"\\!|\\left|\\right|\\displaystyle|\^ ?\{?\\circ\}?", ""),
        (r"\\[,;: ]|\\q?quad|(?<=\S)~", " "),
        (r"\\([$%])", r"\1"),
        (r"\\times|\\cdot", "×"),
        (r"\\approx", "≈"),
        (r"\\pi\b", "π"),
        (r"\\sqrt", "√"),
        (r"\\pm\b", "±"),
        (r"\^\{(-?\d{1,3})\}", r"^\1"),
        (r"\\[dtc]?frac ?(\d) ?(\d)", r"\\frac{\1}{\2}"),
        (r"\\[dtc]?frac ?\{ ?(-?\d+) ?\} ?\{ ?-(\d+) ?\}", r"\\frac{-\1}{\2}"),
        (r"- ?(\\[dtc]?frac ?\{ ?)-|(\\frac\{)--", r"\1\2"),
        (r"(?<=\d) ?(?=\\[dtc]?frac)", " "),
        (r"\\[dtc]?frac ?\{ ?(-?\d[\d.,]{0,30}) ?\} ?\{ ?(\d+) ?\}", r"\1/\2"),
        # Any other fraction is left in a form that no number is read from.
        (r"\} ?\{", "/"),
    )
]


def without_latex(text: str) -> str:
    r"""Return a text with `\frac{3}{4}` as 3/4, `12\,500` as 12 500, and so on."""
    if "\\" not in text and "{" not in text:
        return text
    for pattern, replacement in _STEPS:
        text = pattern.sub(replacement, text)
    return text


def last_box(text: str) -> tuple[str, int] | None:
    r"""Return what the last `\boxed{}` holds, and where it ends."""
    if "box" not in text or not (boxes := list(_BOX.finditer(text))):
        return None
    start = boxes[-1].end()
    depth = 1
    for brace in _BRACE.finditer(text, start, start + _LONGEST_BOX):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return text[start : brace.start()], brace.end()
    return "", len(text)  # it was cut off
