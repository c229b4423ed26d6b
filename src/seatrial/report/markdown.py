"""A pull request comment, on one screen. No text in it can mention anyone or add markup."""

import re
from itertools import starmap

from seatrial.model.trial import ORIGINAL
from seatrial.model.verdict import Flip, Verdict
from seatrial.report import findings, words
from seatrial.report.rows import GATE_COLUMNS, RUN_COLUMNS, Row, rows_for, toxicity_note
from seatrial.text.cells import inert
from seatrial.util.wording import shorten

MAX_BYTES = 60_000  # GitHub refuses a comment of over 65,536 characters
MOST_FLIPS = 6
MOST_ITEMS = 8
MOST_DIFF_LINES = 30

_SIGNS = {"pass": "✅", "regressed": "❌", "inconclusive": "⚠️", "unmeasured": "⛔", "waived": "✍️"}
_LIVE = re.compile(r"[@<\]#]|:(?=//)|(?i:www|gh(?=-\d))")


def comment(verdict: Verdict, command: str) -> str:
    run = verdict.run
    notices = [
        *verdict.problems,
        words.partial_notice(run),
        *verdict.warnings,
    ]
    blocks = [
        f"### {_SIGNS[verdict.status]} seatrial: {verdict.status}",
        f"**{prose(findings.headline(verdict))}**",
        *map(prose, findings.leading_cases(verdict)),
        "\n>\n".join(f"> {prose(notice)}" for notice in notices[:20] if notice),
        _list("Why", findings.in_sentences(verdict), most=12),
    ]
    if run:
        blocks += [
            _table(verdict) if run.metrics else "",
            _list("Broken rules", [f"{r.scenario}: {r.message}" for r in verdict.broken_rules]),
            _list("A closer look", findings.closer_looks(verdict)),
            _list("Errors", words.errors(run)[:3]),
            _flips(verdict),
            _list("Changed since the baseline", words.alterations(verdict.configuration)),
            *starmap(_diff, words.prompt_diffs(verdict.configuration, MOST_DIFF_LINES).items()),
        ]
        notes = [*words.cautions(run), *findings.remarks(verdict)]
        blocks += [" ".join(prose(note) for note in notes[:16])]
    footer = [f"To reproduce:\n\n    {inert(shorten(command, 1000))}"]
    footer += [f"<sub>{prose(words.caption(run, verdict.baseline))}</sub>"] if run else []
    while len((text := "\n\n".join(filter(None, blocks + footer)) + "\n").encode()) > MAX_BYTES:
        blocks[blocks.index(max(blocks, key=len))] = "A part that was too long is left out."
    return text


def _table(verdict: Verdict) -> str:
    columns = ("Dimension", "Metric", *(GATE_COLUMNS if verdict.changes else RUN_COLUMNS), "")
    rows = rows_for(verdict.run, verdict) if verdict.run else []
    lines = [columns, ("---", "---", *["--:"] * (len(columns) - 3), "---")]
    lines += [
        _cells(row, place == 0 or row.dimension != rows[place - 1].dimension)
        for place, row in enumerate(rows)
    ]
    padded = ((*line, *[""] * (len(columns) - len(line))) for line in lines)
    table = "\n".join(f"| {' | '.join(line)} |" for line in padded)
    return f"{table}\n\n<sub>{prose(note)}</sub>" if (note := toxicity_note(verdict.run)) else table


def _cells(row: Row, is_first: bool) -> tuple[str, ...]:
    dimension = row.dimension if is_first else ""
    if not row.cells:
        return dimension, prose(row.name.partition(". ")[0])
    status = f"{_SIGNS[row.status]} **{row.status}**" if row.status in _SIGNS else row.status
    return dimension, prose(shorten(row.name, 80)), *map(prose, row.cells), status


def _list(title: str, items: list[str], most: int = MOST_ITEMS) -> str:
    lines = [f"- {prose(item)}" for item in items[:most]]
    lines += [f"- and {len(items) - most:,} more"] if items[most:] else []
    return f"**{title}**\n\n" + "\n".join(lines) if lines else ""


def _diff(title: str, lines: list[str]) -> str:
    dead = (_LIVE.sub("\\g<0>\u200b", inert(line)).replace("`", "ˋ") for line in lines)
    return f"**{prose(title)}**\n\n```diff\n" + "\n".join(dead) + "\n```"


def _flips(verdict: Verdict) -> str:
    if not (flips := findings.telling_flips(verdict)[:MOST_FLIPS]):
        return ""
    lines = ["| Case | Input | Was | Now | Why |", "| --- | --- | --- | --- | --- |"]
    lines += [f"| {' | '.join(_flip(flip))} |" for flip in flips]
    more = len(verdict.flips) - len(flips)
    rest = f"\n\n{more:,} more are in the `--json` output." if more else ""
    return f"**Flipped cases:** {findings.flip_counts(verdict)}\n\n" + "\n".join(lines) + rest


def _flip(flip: Flip) -> list[str]:
    name = f"{flip.scenario}/{flip.case}" + f" [{flip.variant}]" * (flip.variant != ORIGINAL)
    texts = [_code(text) if text else "" for text in (name, flip.input, flip.baseline, flip.output)]
    return [*texts, _code(flip.reason or "") if flip.broke else "fixed"]


def _code(text: str, length: int = 80) -> str:
    # A zero-width space keeps a mention or a tag dead even for a tool that ignores code spans.
    text = _LIVE.sub("\\g<0>\u200b", inert(shorten(text, length)))
    return "`" + (text.replace("`", "ˋ").replace("|", "¦") or " ") + "`"


def prose(text: str, length: int = 600) -> str:
    """A sentence of seatrial's own, which may quote anything. Its `code` stays code."""
    parts = shorten(text, length).split("`")
    return "".join(
        _code(part, 200) if place % 2 and place < len(parts) - 1 else _escaped(part)
        for place, part in enumerate(parts)
    )


def _escaped(text: str) -> str:
    text = _LIVE.sub("\\g<0>\u200b", inert(text)).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\*\[\]|~$]|(?<!\w)_+|_+(?!\w)|^[#>]", lambda m: "\\" + "\\".join(m[0]), text)
