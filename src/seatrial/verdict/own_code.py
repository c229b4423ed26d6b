"""The policies on what the application's own code changed: its replies, and its tools' results.

Such a change is no noise, so where no check vouches for it, a person looks at even one.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from seatrial.model.run import Run, named
from seatrial.model.verdict import Finding, Level
from seatrial.text.words import terms_of
from seatrial.util.wording import plural, quote
from seatrial.verdict.evidence import Evidence, is_blocked
from seatrial.verdict.replies import Case, Said, replies_of

_TIMES_AND_IDS = r"\d{4}-\d\d-\d\d\S*|\d?\d:\d\d:\d\d\S*|\b(?=\S*\d)(?=\S*[a-f])[\da-f-]{8,}\b"


def replies(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield the replies that changed though the model's answers did not."""
    run, baseline = evidence.run, evidence.baseline
    if not (evidence.is_replayed and baseline) or is_blocked(earlier):
        return
    if _has_the_same_code(run, baseline):
        return  # so the application itself varies

    def words_of(said: Said | None) -> list[str]:
        return _lasting((said and said.text) or "", baseline).split()

    shifted = {each.scenario for each in earlier if each.kind in ("shift", "preference")}
    for own in evidence.once(replies_of):
        name = own.scenario
        cases = [
            (name, case.id)
            for case, _, new in own.pairs
            if name in run.unvouched and words_of(new) not in map(words_of, case.olds)
        ]
        if cases and name not in shifted:
            summary = f"Your code changed the reply to {plural(len(cases), 'case')}."
            text = (
                f"The model's answers are as they were, and these replies are not: {named(cases)}."
            )
            yield Finding("shift", "doubt", text, name, cases, summary)


def tool_results(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield the cases in which a call no longer gives something that it always gave."""
    run, baseline = evidence.run, evidence.baseline
    if baseline is None or not run.live or is_blocked(earlier):
        return
    for own in evidence.once(replies_of):
        name = own.scenario
        found = {case.id: each for case in own.cases for each in _other_results(case, baseline)}
        if not found:
            continue
        cases = [(name, id) for id in found]
        summary = f"A tool gives another result for the same call in {plural(len(cases), 'case')}."
        said = f"Tools' results changed: {named(cases)}."
        is_open = name in run.unvouched and not _has_the_same_code(run, baseline)
        level: Level = "doubt" if is_open else "note"
        text = f"{said} {next(iter(found.values()))}"
        yield Finding("tool result", level, text, name, cases, summary, said)


def _other_results(case: Case, baseline: Run) -> Iterator[str]:
    """Describe each call whose result was the same in several repeats, and has lost a part."""
    if not (case.new and case.new.calls):
        return
    olds = [_results_in(each) for each in case.olds if each]
    for call, now in _results_in(case.new).items():
        results = [each[call] for each in olds if call in each]
        was = {frozenset(terms_of(_lasting(each, baseline))) for each in results}
        if len(results) > 1 and len(was) == 1 and not min(was) <= set(terms_of(now)):
            yield f"{quote(call)} gave {quote(results[0])}, and now gives {quote(now)}."


def _results_in(said: Said) -> dict[str, str]:
    """Return the first result of each call. A later one may depend on what was done between."""
    parts = (call.partition(") ->") for call in reversed(said.calls))
    return {f"{call})": result.strip() for call, _, result in parts}


def _has_the_same_code(run: Run, baseline: Run) -> bool:
    code = run.configuration.get("code")
    return bool(code) and code == baseline.configuration.get("code")


def _lasting(text: str, baseline: Run) -> str:
    """Return a text without its times and ids, and without what `record` ignores."""
    for pattern in (_TIMES_AND_IDS, *baseline.record_setting("ignore")):
        with suppress(re.error):  # it was masked
            text = re.sub(pattern, "", text)
    return text
