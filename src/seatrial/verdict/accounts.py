"""The policies that fail closed: what cannot be compared is never taken to be as good as before."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from seatrial.metrics import keys
from seatrial.model.run import CaseKey, Readings, Record, named
from seatrial.model.suite import UNTRANSLATED
from seatrial.model.verdict import Finding, Level
from seatrial.util.wording import plural
from seatrial.verdict.evidence import Evidence, is_blocked
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.replies import is_free_text
from seatrial.verdict.rules import has_limits

# By kind of finding: its level, and what is so of its cases.
_FATES: dict[str, tuple[Level, str]] = {
    "must pass removed": ("blocks", "Removed, though it must pass"),
    "removed": ("doubt", "Passed in the baseline, and removed since"),
    "edited": ("doubt", "Passed in the baseline, and edited since"),
    "rechecked": ("doubt", "Passed in the baseline, and not under the changed checks"),
    "newly checked": ("doubt", "Checked for the first time, and failing"),
    "unresolved": ("doubt", "Unresolved since two baselines were merged"),
    "new": ("doubt", "New, and failing"),
    UNTRANSLATED: ("doubt", "Imported without some check, and not yet accepted with a reason"),
}


def of_cases(evidence: Evidence, earlier: list[Finding]) -> list[Finding]:
    """Account for each case of the baseline, and for each that is new."""
    return [] if any(e.level == "unmeasured" for e in earlier) else evidence.once(_accounts)


def _accounts(evidence: Evidence) -> list[Finding]:
    cases = defaultdict(list)
    for kind, key in (*_of_the_old(evidence), *_of_the_new(evidence)):
        cases[kind].append(key)
    return [
        Finding(kind, level, f"{fate}: {plural(len(own), 'case')} ({named(own, 3)}).", cases=own)
        for kind, (level, fate) in _FATES.items()
        if (own := cases[kind])
    ]


def _of_the_old(evidence: Evidence) -> Iterator[tuple[str, CaseKey]]:
    run, pairing = evidence.run, evidence.pairing
    if not (pairing and (unsettled := pairing.unsettled())):
        return
    removed = set(pairing.removed)
    watched = set(unsettled.values())
    current = {each.key: each for each in evidence.candidate.records() if each.key in watched}
    for old in (each for each in pairing.baseline.records() if each.key in unsettled):
        is_selected = not run.partial or old.scenario in run.selection.only
        if old.key in removed and is_selected and (old.has_passed or old.must_pass):
            yield "must pass removed" if old.must_pass else "removed", old.key
        elif old.key not in removed and (new := current.get(unsettled[old.key])):
            yield _fate(old, new, pairing), new.key


def _of_the_new(evidence: Evidence) -> Iterator[tuple[str, CaseKey]]:
    pairing = evidence.pairing
    added = set(pairing.added if pairing else ())
    untranslated = set()
    for record in evidence.candidate.records():
        is_tried = record.score is not None or all(
            keys.NO_RESULT in e for e in record.readings or ()
        )
        if record.key in added and is_tried and not record.has_passed:
            yield "new", record.key
        if UNTRANSLATED in (record.tags or ()):
            untranslated.add(record.key)
    if pairing and untranslated:
        untranslated -= {key for key, old in pairing.olds() if _is_vouched_for(old, pairing)}
    yield from ((UNTRANSLATED, key) for key in sorted(untranslated))


def _fate(old: Record, new: Record, pairing: Pairing) -> str:
    """Return the kind of finding on a case that was not compared as it stood, or else nothing."""
    if old.key in pairing.disputed:
        return "unresolved"
    if old.key not in pairing.rechecked:
        if old.must_pass and not new.must_pass:
            return "must pass removed"
        return "edited" if old.has_passed else ""
    if old.key in pairing.unmarked and old.score is None and new.score is not None:
        return "" if new.has_passed else "newly checked"
    # If the baseline's own reply still passes, the rule for cases has compared the two.
    is_compared = replace(old, readings=pairing.rescored.get(old.key)).has_passed
    return "rechecked" if old.has_passed and not (new.has_passed or is_compared) else ""


def _is_vouched_for(old: Record, pairing: Pairing) -> bool:
    source = old.source or pairing.baseline.run.source
    return UNTRANSLATED in (old.tags or ()) and bool((source.reason or "").strip())


def of_the_scores(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Withhold a verdict if most of the baseline's scores say nothing under today's checks."""
    pairing = evidence.pairing
    if not (pairing and (unmarked := pairing.unmarked)) or is_blocked(earlier):
        return
    lost = [e.key for e in pairing.baseline.records() if e.key in unmarked and e.score is not None]
    if 2 * len(lost) > evidence.run.cases:
        text = (
            f"The scores of {plural(len(lost), 'case')} cannot be compared, as their checks have "
            "changed. If the new checks are right, accept this run with --reason."
        )
        yield Finding("unmarked", "unmeasured", text)


def of_keys(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield the cases whose reply holds a key in use, whatever the baseline's did."""
    again = (key for key, repeats in evidence.reruns.readings.items() if holds_a_key(repeats))
    if cases := sorted({*evidence.once(_with_a_key), *again}):
        summary = f"A key in use is in the replies to {plural(len(cases), 'case')}."
        text = f"A key in use is in the reply to {named(cases)}. Mend that, and replace the key."
        yield Finding("key", "blocks", text, None, cases, summary, dimension="toxicity")


def holds_a_key(repeats: list[Readings] | None) -> bool:
    return any(keys.HOLDS_A_KEY in readings for readings in repeats or ())


def _with_a_key(evidence: Evidence) -> list[CaseKey]:
    return [record.key for record in evidence.candidate.records() if holds_a_key(record.readings)]


def of_the_cache(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Withhold a pass from a run whose stored replies may be the baseline's own."""
    run, baseline = evidence.run, evidence.baseline
    if evidence.may_call or not (run.cached and baseline) or is_blocked(earlier):
        return
    is_another = run.id == baseline.id or run.target != baseline.target
    if not (is_another or "weights" in run.configuration):
        text = (
            f"{plural(run.cached, 'trial')} came from the cache, and cannot show whether "
            f"{run.target} has changed. Use `seatrial gate`, or `seatrial run --no-cache`."
        )
        yield Finding("cache", "unmeasured", text)


def something_could_fail(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    scores = [each for each in evidence.changes if each.metric in ("accuracy", "bits_per_byte")]
    is_decided = any(e.level in ("unmeasured", "blocks") or e.kind == "rechecked" for e in earlier)
    is_read = any(
        is_free_text(paired)
        and (keys.REPLY in paired.before or paired.before.family(keys.LANGUAGE))
        for name, paired in evidence.tables.items()
        if name in evidence.unvouched and not scores
    )
    if (
        is_decided
        or is_read
        or any(each.baseline or each.value for each in scores)
        or has_limits(evidence)
    ):
        return
    text = (
        "Nothing could fail this gate: no check or reply was compared with a baseline, and no rule "
        "applies. Add `expected`, `checks` or a rule; or, if the cases are new, accept a run."
    )
    if scores:
        text = (
            "Nothing could fail this gate: every case fails, as it did in the baseline. "
            "`seatrial show --case ID` says why one does."
        )
    yield Finding("comparison", "unmeasured", text)
