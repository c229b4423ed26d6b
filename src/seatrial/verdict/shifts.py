"""The policy on shifts: the traits in which the replies are not as they were, for better or worse.

If nothing changed, any of a case's old replies could have been the new one. So all the traits are
tested together, against the largest difference that swapping them at random makes in any.
"""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

import numpy as np

from seatrial.metrics import keys
from seatrial.model.verdict import Finding, Shift
from seatrial.stats.permutation import pick_test
from seatrial.text.traits import Trait, described, has_trait, longest_shared, traits_of_each
from seatrial.text.words import terms_of
from seatrial.util.wording import listing
from seatrial.verdict.defects import readers_of
from seatrial.verdict.evidence import Evidence, is_blocked
from seatrial.verdict.replies import Case, Replies, Said, is_free_text, replies_of

LEVEL = 0.2  # of `alpha`, for all the traits and scenarios together
SMALLEST = 0.2  # share of the cases. At a tenth, hosted models that are unchanged wander past it
LONGER = 1.25  # times the words
FEWEST = 8  # cases, in which a shift can be proved against one repeat
MOST_TESTED = 300
MOST_READ = 20  # replies, to find the whole of a phrase
MOST_LINES = 5
SWAPS = 2000
ALIKE = 0.7  # of their cases, at which two traits are one shift

LENGTH = Trait("length", "")
SUBJECT = Trait("subject", "")

Pair = tuple[Case, Said, Said]


def shifts_of(evidence: Evidence) -> list[Shift]:
    """Return every scenario's shifts, the clearest first."""
    tested = [each for each in evidence.once(replies_of) if each.changed]
    readers = {each.scenario: each for each in evidence.once(readers_of)}
    level = evidence.run.gate.alpha * LEVEL / max(len(tested), 1)
    found = []
    for replies in tested:
        reader = readers[replies.scenario]
        places = {case.id: at for at, case in enumerate(replies.cases)}
        strays = {
            c.id
            for c, _, new in replies.pairs[:: _step(replies)]
            if reader.has("off_subject", places[c.id], new)
        }
        # Where replies are put together from stock phrases, the baseline's seem to stray too.
        olds = ((c.id, c.olds[-1]) for c, _, _ in replies.pairs[:: _step(replies)] if strays)
        strayed = sum(reader.had("off_subject", places[id], e.text or "") for id, e in olds if e)
        strays = strays if len(strays) > 2 * strayed else set()
        found += _shifts(replies, strays, level, evidence.run.seed)
    return sorted(found, key=lambda each: each.p)


def _step(replies: Replies) -> int:
    return -(-len(replies.pairs) // MOST_TESTED)


def _rivals(case: Case, new: Said, repeats: int) -> list[Said]:
    """Return a case's new reply, then its old ones. Repeats that are all alike count as one."""
    olds = list(filter(None, case.olds))[:repeats]
    return [new, *(olds if len(set(olds)) > 1 else olds[:1])]


def _leans(case: Case, rivals: list[Said], strays: set[str]) -> dict[Trait, list[float]]:
    """Return the traits that vary, and how far each reply would move them as the new one."""
    if len(set(rivals)) == 1:
        return {}
    traits = traits_of_each(case.request, rivals)
    leans = {}
    for trait in set.union(*traits) - set.intersection(*traits):
        has = [trait in own for own in traits]
        leans[trait] = [each - (sum(has) - each) / (len(has) - 1) for each in has]
    if any(longer := list(map(_lengthened, [*rivals[1:], rivals[0]], rivals))):
        leans[LENGTH] = [*longer]
    if case.id in strays:  # only the new reply was read for this, so it is as likely as not
        leans[SUBJECT] = [(-1) ** at for at in range(len(rivals))]
    return leans


def _shifts(replies: Replies, strays: set[str], level: float, seed: int) -> list[Shift]:
    sample = replies.pairs[:: _step(replies)]
    # Many cases prove a shift by themselves, and reading their repeats would only take time.
    rivals = [_rivals(case, new, MOST_TESTED // len(sample)) for case, _, new in sample]
    moves: dict[Trait, dict[int, list[float]]] = defaultdict(dict)
    for at, (case, _, _) in enumerate(sample):
        for trait, lean in _leans(case, rivals[at], strays).items():
            moves[trait][at] = lean
    least = max(SMALLEST * len(sample), FEWEST / 2)
    traits = sorted(trait for trait, own in moves.items() if len(own) >= least)
    nets, clarity, p = pick_test([moves[e] for e in traits], list(map(len, rivals)), SWAPS, seed)
    # So few cases have so few swaps that two traits can crowd each other out.
    is_in_all = np.abs(nets) >= max(len(sample), FEWEST)
    is_clear = (p <= max(level, 2 / SWAPS)) & (np.abs(nets) >= least)
    proved = np.flatnonzero(is_clear | is_in_all).tolist()
    # Where two are about as clear, the one that says more of itself goes first.
    proved.sort(key=lambda at: -clarity[at] * traits[at].weight)
    kept: list[tuple[Trait, set[int], bool]] = []
    shifts = []
    for column in proved:
        trait, has_come = traits[column], bool(nets[column] > 0)
        own = {at for at, (new, old, *_) in moves[trait].items() if (new - old) * nets[column] > 0}
        is_said = any(_is_said(trait, own, has_come, *each) for each in kept)
        if own and len(kept) < 3 * MOST_LINES and not is_said:
            _, *sides = zip(*(sample[at] for at in sorted(own)[:MOST_READ]), strict=True)
            holders = [said.masked() for said in sides[has_come]]
            if trait.is_a_phrase and not has_trait(trait, "", holders[0]):
                continue  # it is a piece of what is masked
            trait = longest_shared(trait, list(map(str, holders)))
            kept.append((trait, own, has_come))
            shift = _shift(replies, trait, str(holders[0]), float(p[column]), strays)
            if trait in (LENGTH, SUBJECT) or _is_new(trait, sample, has_come=has_come):
                shifts.append(shift)
    return _merged(shifts)[:MOST_LINES]


def _is_new(trait: Trait, sample: list[Pair], *, has_come: bool) -> bool:
    """Whether a trait has moved in whole replies, and from each of the baseline's repeats.

    A phrase may only have left the words that are tested, and a first repeat may be a rare draw.
    """
    now = sum(has_trait(trait, case.request, new) for case, _, new in sample)
    counts = [
        sum(has_trait(trait, case.request, case.olds[at] or old) for case, old, _ in sample)
        for at in range(min(len(case.olds) for case, _, _ in sample))
    ]
    move = now - max(counts) if has_come else min(counts) - now
    return move >= SMALLEST / 2 * len(sample)


def _merged(shifts: list[Shift]) -> list[Shift]:
    """Say in one line the forms that came or went in the very same cases."""
    merged: dict[object, Shift] = {}
    for shift in shifts:
        form, _, counts = shift.description.partition(" appear")
        key = (
            (shift.baseline, shift.value, *shift.cases)
            if shift.trait == form.lower()
            else shift.trait
        )
        if (first := merged.setdefault(key, shift)) is not shift:
            first.trait += f", {shift.trait}"
            forms = listing(first.trait.split(", "), 2 * MOST_LINES)
            first.description = f"{forms[0].upper()}{forms[1:]} appear{counts.removeprefix('s')}"
    return list(merged.values())


def _is_said(
    trait: Trait, own: set[int], has_come: bool, other: Trait, theirs: set[int], theirs_came: bool
) -> bool:
    """Whether a phrase is only another side of a trait that is reported."""
    if not trait.is_a_phrase or other == LENGTH:
        return False
    if other.is_a_phrase and has_come == theirs_came and trait.value in other.value:
        return True
    return trait.kind == "says" and has_come == theirs_came and are_alike(own, theirs)


def are_alike(one: set[int], other: set[int]) -> bool:
    return len(one & other) >= ALIKE * len(one | other)


def _length(said: Said) -> int:
    text = said.text or ""
    return len(text.split() if text.isascii() else terms_of(text))


def _lengthened(old: Said, new: Said) -> int:
    was, now = _length(old) + 4, _length(new) + 4  # a word or two more is nothing
    return (now > LONGER * was) - (was > LONGER * now)


def _shift(replies: Replies, trait: Trait, example: str, p: float, strays: set[str]) -> Shift:
    """Describe a trait by its figures on all the cases."""
    pairs = replies.pairs
    if trait == LENGTH:
        cases = [case.id for case, old, new in pairs if _lengthened(old, new)]
        moved = [pair for pair in pairs if _lengthened(*pair[1:])]
        is_most = 2 * len(moved) > len(pairs)
        _, *sides = zip(*(pairs if is_most else moved), strict=True)
        was, now = (median(map(_length, side)) for side in sides)
        who = "They" if is_most else f"{len(moved):,} of them"
        said = f"{who} are {'longer' if now > was else 'shorter'}: {was:.0f} words to {now:.0f}."
        return Shift(replies.scenario, "length", said, was, now, p, cases)
    if trait == SUBJECT:
        share = len(strays) / len(pairs[:: _step(replies)])
        said = f"About {share:.0%} answer something other than what was asked."
        return Shift(replies.scenario, "subject", said, 0, share, p, sorted(strays))
    has = {c.id: [has_trait(trait, c.request, said) for said in both] for c, *both in pairs}
    cases = [id for id, (one, other) in has.items() if one != other]
    was, now = map(sum, zip(*has.values(), strict=True))
    said = described(trait, example, was, now)
    return Shift(replies.scenario, str(trait), said, was / len(pairs), now / len(pairs), p, cases)


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield each scenario's shifts. They wait for a person, unless its checks vouch for it."""
    judged = {each.scenario for each in earlier if each.kind == "preference"}
    changed = {each.scenario for each in evidence.once(replies_of) if each.changed}
    is_whole = evidence.run.traffic.cases_replayed == evidence.run.cases
    for name, paired in evidence.tables.items():
        is_alone = name in evidence.unvouched and name not in judged
        where = f" in {name}" if len(evidence.tables) > 1 else ""
        if own := [each for each in evidence.once(shifts_of) if each.scenario == name]:
            yield about(own, where, is_alone=is_alone)
        elif is_blocked(earlier) or not is_free_text(paired):
            continue
        elif keys.REPLY not in paired.before:
            text = f"Shifts{where} are unmeasured, as the baseline keeps no replies."
            yield Finding("replies", "warning" if is_alone else "note", text, name)
        elif is_alone and name in changed and len(paired.after.roster) < FEWEST:
            text = (
                f"Shifts{where} are unmeasured: that takes {FEWEST} live cases. Read the replies."
            )
            yield Finding("replies", "warning", text, name)
        elif (
            is_alone
            and name in evidence.run.unvouched
            and (not evidence.is_replayed or (is_whole and name not in changed))
        ):
            text = f"The replies{where} show no shift. No check says that they are right."
            yield Finding("unchecked", "note", text, name)


def about(shifts: list[Shift], where: str, *, is_alone: bool) -> Finding:
    name = shifts[0].scenario
    cases = [(name, id) for id in dict.fromkeys(id for each in shifts for id in each.cases)]
    plain = f"The replies{where} have changed."
    text = " ".join([plain, *(each.description for each in shifts)])
    summary = f"The replies{where} have changed, and no check can say which way."
    return Finding("shift", "doubt" if is_alone else "note", text, name, cases, summary, plain)
