"""The replies themselves: those of a small run, and how they differ from the baseline's."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from seatrial.model.trial import ORIGINAL, Trial
from seatrial.model.verdict import Rewrite, Verdict
from seatrial.report.document import Document, Piece, Priority
from seatrial.text.diffs import swaps_in, word_diff
from seatrial.util.wording import quote, shorten

SMALL_RUN = 10  # cases, up to which a run prints its replies
LONGEST_REPLY = 1200
AROUND = 30  # characters that stay on each side of an edit
LONGEST_EDIT = 90


def add_replies(document: Document, trials: Iterable[Trial], most: int) -> None:
    """Add the first cases' inputs and replies, with why any of them failed."""
    firsts = (each for each in trials if each.variant == ORIGINAL and not each.repeat)
    for trial in islice(firsts, most):
        document.gap()
        document.line(
            (f"{trial.scenario}/{trial.case} ", "bold"), (quote(trial.opening, 200), "dim")
        )
        reply = trial.reply
        calls = [str(call) for call in (reply.tool_calls if reply else None) or ()]
        said = "\n".join([*calls, reply.text.strip()]).strip() if reply else ""
        cut = said[:LONGEST_REPLY].rpartition(" ")[0] + " …" if said[LONGEST_REPLY:] else said
        document.excerpt("", cut or "(no reply)" if not trial.error else trial.error)
        if trial.passed is False:
            document.line((f"  Fails: {shorten(trial.reason, 200)}", "red"))
    document.gap()


def add_changes(
    document: Document, verdict: Verdict, *, most: int, room: int, only_the_odd: bool
) -> None:
    """Add how many replies changed, how they shifted, and the oddest changes as word diffs.

    Each diff has about so much `room`, in characters. With `only_the_odd`, it needs a changed fact.
    """
    run = verdict.run
    if run is None:
        return
    flipped = {(each.scenario, each.case) for each in verdict.flips}  # which are shown as such
    rewrites = [each for each in verdict.rewrites if (each.scenario, each.case) not in flipped]
    for name in dict.fromkeys(
        [*(e.scenario for e in verdict.shifts), *(e.scenario for e in rewrites)]
    ):
        where = f" in {name}" if len(run.scenarios) > 1 else ""
        count = len(verdict.changed.get(name, ()))
        title = f"Replies changed{where}: {count:,} of {run.scenarios[name].cases:,}."
        title = "The replies have shifted." if verdict.is_on_logs else title
        is_waiting = any((f.kind, f.scenario) == ("shift", name) for f in verdict.at("doubt"))
        is_an_aside = verdict.status == "regressed" or (verdict.exit_code and not is_waiting)
        shifts = [each for each in verdict.shifts if each.scenario == name]
        priority = Priority.FURTHER if is_an_aside and not shifts else Priority.ALWAYS
        document.line((title, "bold"), priority=priority)
        for place, shift in enumerate(shifts):
            rank = Priority.SPARE if place and is_an_aside else priority
            document.line((f"  {shift.description}", "cyan"), priority=rank)
        own = (each for each in rewrites if each.scenario == name)
        are_few = 2 * count <= run.scenarios[name].cases  # so they are no model's usual wandering
        is_unread = any((f.kind, f.scenario) == ("unchecked", name) for f in verdict.findings)
        is_worth_reading = are_few or (is_unread and _has_another_setting(verdict))
        if only_the_odd and not (is_waiting or (is_worth_reading and not verdict.exit_code)):
            own = (each for each in islice(own, most) if swaps_in([each.old], each.new))
        for place, each in enumerate(islice(own, most)):
            rank = Priority.SPARE if is_an_aside or place > 1 else Priority.EXAMPLE
            asked = f" {quote(each.request, 60)}" if each.request and not only_the_odd else ""
            label = (f"  {each.case}{asked}: ", "dim")
            document.line(label, *_edits(each, room), hang=4, priority=rank)


def _has_another_setting(verdict: Verdict) -> bool:
    return any(not each.name.startswith("git_") for each in verdict.configuration)


def _edits(rewrite: Rewrite, room: int) -> Iterator[Piece]:
    """Yield the edits that fit, each with a few words around it. A changed fact always does."""
    pieces = [
        (re.sub(r"\s+", " ", text), mark) for text, mark in word_diff(rewrite.old, rewrite.new)
    ]
    facts = [each.was.value for each in swaps_in([rewrite.old], rewrite.new)]
    edits = [at for at, (_, mark) in enumerate(pieces) if mark]
    telling = (
        at for fact in facts for at in edits if pieces[at][1] == "del" and _has(pieces[at][0], fact)
    )
    start = next(telling, edits[0] if edits else 0)
    if sum(len(text) for text, _ in pieces) <= room:
        yield from pieces
        return
    if start and not pieces[start - 1][1]:
        yield _last(pieces[start - 1][0], start > 1)
    elif start:
        yield "…"
    for at, (text, mark) in enumerate(pieces[start:], start):
        is_last = at == len(pieces) - 1
        if mark:
            yield _cut(text, LONGEST_EDIT), mark
            room -= min(len(text), LONGEST_EDIT)
        elif room <= 2 * AROUND or is_last:
            yield _cut(text, AROUND) + ("" if is_last or text[AROUND:] else "…")
            return
        else:
            yield (
                text if len(text) <= 2 * AROUND + 3 else _cut(text, AROUND) + _last(text, False)[1:]
            )
            room -= min(len(text), 2 * AROUND)


def _has(text: str, fact: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(fact)}(?!\w)", text.replace(",", "")))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length].rpartition(' ')[0] or text[:length]} …"


def _last(text: str, has_more: bool) -> str:
    if len(text) <= AROUND:
        return f"…{text}" if has_more else text
    return f"… {text[-AROUND:].partition(' ')[2] or text[-AROUND:]}"
