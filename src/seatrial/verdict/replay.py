"""The policies on calls to models: those replayed, missed or unseen, and what was sent in them."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from seatrial.masking import mask
from seatrial.metrics import keys
from seatrial.model.calls import Take
from seatrial.model.run import CaseKey, named
from seatrial.model.trial import ORIGINAL
from seatrial.model.verdict import Alteration, Finding
from seatrial.recording.tape import MODEL, SHOWN
from seatrial.store import StoredRun
from seatrial.util.wording import listing, plural
from seatrial.verdict.baseline import Baseline
from seatrial.verdict.drift import diff_of
from seatrial.verdict.evidence import Evidence
from seatrial.verdict.pairing import Pairing

MOST_MISSES = 3
MOST_READ = 500  # cases, in which to look for what the model is now sent
MOST_DIFFS = 2  # of each part of a request


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Count a replay's calls, and say why any missed."""
    run, traffic = evidence.run, evidence.run.traffic
    if not traffic.is_a_replay:
        return
    text = f"Calls: {traffic.replayed:,} replayed, {traffic.live:,} live."
    if count := traffic.cases_replayed:
        which = "any case" if count == run.cases else f"{count:,} of {plural(run.cases, 'case')}"
        text += f" The model was not asked about {which}, so latency is unmeasured there."
    elif run.live and run.audience == "application" and not run.configuration.get("record"):
        text += f" Without `record: true`, no call of {run.target} can be replayed."
    yield Finding("replay", "note", text)
    for miss, count in traffic.misses[:MOST_MISSES]:
        said = f"Missed the recording in {plural(count, 'trial')}: {miss.what}."
        yield Finding("miss", "note", f"{said} {miss.example}".strip(), unquoted=said)
    may_be_an_id = traffic.keyless or evidence.has_the_same_code
    if may_be_an_id and any(miss.what.startswith("message") for miss, _ in traffic.misses):
        yield Finding(
            "miss", "note", "If only an id or a date differs, list it in `record.ignore`."
        )
    if 0 < traffic.cases_replayed < run.cases:
        yield Finding("replay", "note", "The changes that were tested are those of the live cases.")
    is_stopped = any(each.level in ("unmeasured", "blocks", "doubt") for each in earlier)
    if traffic.can_be_mended and not (is_stopped or run.partial):
        cure = "Accept this run before merging, so that later branches replay these calls too."
        yield Finding("miss", "note", cure)


def unseen_calls(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield the calls that `record` could not give to a trial, and the cases that now have none."""
    if count := evidence.run.traffic.unplaced:
        text = (
            f"{plural(count, 'call')} to a model could not be given to a trial, so their tokens, "
            "cost and tool calls are unmeasured. Set `concurrency: 1`, and make each call before "
            "the reply."
        )
        yield Finding("unplaced", "warning", text)
    was = (evidence.baseline or evidence.run).record_setting("not_tools")
    if hidden := [each for each in evidence.run.record_setting("not_tools") if each not in was]:
        summary = f"No check sees a call to {listing(hidden)} any more."
        yield Finding("unseen", "doubt", f"`not_tools` now has {listing(hidden)}.", summary=summary)
    cases = []
    for name, (before, after) in evidence.tables.items():
        had_calls = (before.column(keys.SEEN) == 1) | ~before.replied
        has_none = after.replied[:, 0] & ~(after.column(keys.SEEN) == 1).any(axis=1)
        is_lost = had_calls.all(axis=1) & before.replied.any(axis=1) & has_none
        cases += [(name, after.roster.ids[at]) for at in np.flatnonzero(is_lost)]
    if cases and not any(each.level == "unmeasured" for each in earlier):
        summary = f"The calls to a model are no longer seen in {plural(len(cases), 'case')}."
        text = f"No call to a model was seen, so tokens and cost are unmeasured: {named(cases)}."
        yield Finding("unseen", "doubt", text, None, cases, summary)


def changes_in_what_is_sent(evidence: Evidence) -> Iterator[Alteration]:
    """Yield each new model, system prompt and set of tools, beside the one that it replaced."""
    pairing, run = evidence.pairing, evidence.run
    if not (pairing and run.configuration.get("record")):
        return
    cases = [key for key in pairing.comparable() if key[0] in run.scenarios]
    wanted = set(cases[:: len(cases) // MOST_READ + 1])
    texts: dict[str, str] = {}
    olds = _takes_of_the_baseline(pairing, wanted, texts)
    news = _first_takes(evidence.candidate, wanted, texts)
    has_another_model = run.configuration.get("model") != pairing.baseline.run.configuration.get(
        "model"
    )
    for part in (each for each in SHOWN if each != MODEL or not has_another_model):
        diffs = Counter[tuple[str, ...]]()
        for (old, new), count in _replaced(part, olds, news).items():
            diffs[tuple(diff_of({part: texts.get(old, "")}, {part: texts.get(new, "")}) or ())] += (
                count
            )
        for lines, _ in diffs.most_common(MOST_DIFFS):
            was, now = ("\n".join(e[2:] for e in lines if e[0] == sign) for sign in "-+")
            yield Alteration(f"sent.{part}", mask(was), mask(now), list(lines))


def _takes_of_the_baseline(
    pairing: Pairing, wanted: set[CaseKey], texts: dict[str, str]
) -> dict[CaseKey, Take]:
    if not isinstance(baseline := pairing.baseline, Baseline):
        return _first_takes(baseline, wanted, texts)
    texts |= baseline.recording.texts
    lines = pairing.without_replayed().earlier(wanted)
    takes = ((key, baseline.recording.takes_for(line).get(ORIGINAL)) for key, line in lines)
    return {key: take for key, take in takes if take}


def _first_takes(run: object, wanted: set[CaseKey], texts: dict[str, str]) -> dict[CaseKey, Take]:
    trials = run.trials_by_case(wanted) if isinstance(run, StoredRun) else {}
    takes = {key: own[0].take for key, own in trials.items() if own and own[0].take}
    for take in takes.values():
        texts |= take.texts
    return takes


def _replaced(
    part: str, olds: Mapping[CaseKey, Take], news: Mapping[CaseKey, Take]
) -> Counter[tuple[str, str]]:
    """Count the cases in which one digest has given way to another that the baseline never had."""

    def sent(take: Take) -> list[str]:
        return list(dict.fromkeys(call.parts.get(part, "") for call in take.calls if not call.by))

    known = {each for take in olds.values() for each in sent(take)}
    pairs = Counter[tuple[str, str]]()
    for key in olds.keys() & news.keys():
        was, now = sent(olds[key]), sent(news[key])
        went, came = [e for e in was if e not in now], [e for e in now if e not in known]
        pairs.update(zip(went, came, strict=False))
    return pairs
