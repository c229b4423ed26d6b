"""The policies on what an application's code does with its model's answers."""

from collections.abc import Iterator
from itertools import compress, zip_longest

from seatrial.metrics import keys
from seatrial.model.run import named
from seatrial.model.verdict import Finding
from seatrial.text.words import terms_of
from seatrial.util.wording import plural
from seatrial.verdict.conduct import GAP, lasting
from seatrial.verdict.evidence import Evidence, is_blocked
from seatrial.verdict.replies import Case, Said, passing_in, replies_of

MOST_LOST = 0.25  # of a reply's words, which code may drop on the word of checks
FEW_WORDS = 5  # as in a greeting or a signature


def rewritten(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield the replies that changed though the model's answers did not."""
    # With the same code, the application itself varies.
    if not evidence.is_replayed or is_blocked(earlier) or evidence.has_the_same_code:
        return

    def words_of(said: Said, case: Case) -> list[str]:
        text = lasting(str(said._replace(calls=())), case.request, evidence.ignored)
        return text.replace(GAP, "").split()

    def is_new(case: Case, old: Said, new: Said) -> bool:
        was, now = words_of(old, case), words_of(new, case)
        pairs = zip_longest(was, now, fillvalue="")
        return not all(one == other or case.is_redrawn(one, other) for one, other in pairs)

    def loses_much(case: Case, old: Said, new: Said) -> bool:
        was, now = (set(terms_of(" ".join(words_of(each, case)))) for each in (old, new))
        lost = was - now - case.drawn
        return any(map(str.isdigit, lost)) or len(lost) > max(MOST_LOST * len(was), FEW_WORDS)

    for own in evidence.once(replies_of):
        pairs = [each for each in own.pairs if is_new(*each)]
        if own.scenario not in evidence.unvouched:  # checks that pass either way do not read it
            passing = passing_in(keys.SCORE, own, evidence, did_before=True)
            pairs = [each for each in pairs if each[0].id in passing and loses_much(*each)]
        how = "The model's answers are as they were, and these replies are not"
        yield from _of_the_code(own.scenario, [case for case, _, _ in pairs], how, earlier)


def rewrapped(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield the live replies that are not the model's answer with the words always added to it."""
    if evidence.is_replayed or is_blocked(earlier) or evidence.has_the_same_code:
        return
    for own in evidence.once(replies_of):
        before, after = (table.column(keys.ADDED) for table in evidence.tables[own.scenario])
        usual = before[0, 0]
        if own.scenario in evidence.unvouched and usual != keys.EDITED and (before == usual).all():
            cases = list(compress(own.cases, abs(after[:, 0] - usual) > 0))
            how = "Your code always passed the model's answer on in one way, and here does not"
            yield from _of_the_code(own.scenario, cases if cases[1:] else [], how, earlier)


def _of_the_code(
    scenario: str, changed: list[Case], how: str, earlier: list[Finding]
) -> Iterator[Finding]:
    """Yield the replies that the code changed, unless a person or a judge has them to read."""
    own = [each for each in earlier if each.scenario == scenario]
    doubts = [each for each in own if each.level == "doubt"]
    told = {key for each in doubts if each.kind == "habit" for key in each.cases}
    is_read = any(e.kind == "shift" for e in doubts) or any(e.kind == "preference" for e in own)
    cases = [(scenario, case.id) for case in changed]
    if not (is_read or told.issuperset(cases)):
        summary = f"Your code changed the reply to {plural(len(cases), 'case')}."
        yield Finding("shift", "doubt", f"{how}: {named(cases)}.", scenario, cases, summary)
