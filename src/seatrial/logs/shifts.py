"""How one log's inputs and replies differ from another's, for better or worse."""

import re
from collections import Counter
from collections.abc import Iterator
from random import Random
from statistics import median

import numpy as np
from msgspec.structs import replace

from seatrial.logs.reading import Entry
from seatrial.logs.unpaired import Replies, differences, ranks
from seatrial.masking import mask
from seatrial.model.suite import Case
from seatrial.model.verdict import SHIFT, Change, Finding, Shift, Verdict
from seatrial.stats import Floats
from seatrial.stats.permutation import step_down
from seatrial.text.normal import UNSPACED
from seatrial.text.traits import Trait, described, longest_shared, traits_of
from seatrial.text.words import terms_of
from seatrial.util.wording import listing
from seatrial.verdict import shifts
from seatrial.verdict.changes import EPSILON
from seatrial.verdict.evidence import about_change
from seatrial.verdict.replies import Said

MOST_WORDS = 200
DEALS = 2000
_WORD = re.compile(r"[^\W\d_]+")


def with_shifts(verdict: Verdict, old: Replies, new: Replies) -> Verdict:
    """Return a verdict with the shifts in the inputs and in the replies. Neither blocks."""
    name, conditions = next(iter(new.run.scenarios.items()))
    level = new.run.gate.alpha * shifts.LEVEL
    of_inputs = _of_the_inputs(old, new)
    found = [] if conditions.labels else list(_of_the_replies(name, old, new, level))
    said = [shifts.about(found, "", is_alone=True)] if found else []
    if of_inputs.is_worse:
        text = "The inputs have shifted, which can move any figure by itself."
        said += [about_change(of_inputs, "doubt"), Finding("inputs", "warning", text)]
    return replace(verdict.adding(said), changes=[*verdict.changes, of_inputs], shifts=found)


def _of_the_replies(name: str, old: Replies, new: Replies, level: float) -> Iterator[Shift]:
    """Yield the traits that came or went, in as many replies from each log."""
    olds, news = ([e for e in side.entries if e.output and not e.error] for side in (old, new))
    if (count := min(len(olds), len(news), shifts.MOST_TESTED)) < shifts.FEWEST:
        return
    random = Random(new.run.seed)
    rows = [*random.sample(olds, count), *random.sample(news, count)]
    texts = [mask(each.output[:5000]) for each in rows]
    had = [traits_of(Case(e.input).text, Said(text)) for e, text in zip(rows, texts, strict=True)]
    least = max(shifts.SMALLEST * count, shifts.FEWEST)
    traits = sorted(t for t, n in Counter(t for each in had for t in each).items() if n >= least)
    lengths = [len(terms_of(each.output)) for each in rows]
    has = np.array([[trait in each for trait in traits] for each in had], float)
    table = np.column_stack([has, ranks(np.array(lengths, float))])
    moves = differences(table[:count], table[count:], DEALS, new.run.seed)
    *p, p_of_length = step_down(np.abs(moves)).tolist()
    was, now = median(lengths[:count]), median(lengths[count:])
    if p_of_length <= level and max(was, now) + 4 > shifts.LONGER * (min(was, now) + 4):
        said = f"They are {'longer' if now > was else 'shorter'}: {was:.0f} words to {now:.0f}."
        ids = [e.id for e in news if (len(terms_of(e.output)) > was) == (now > was)]
        yield Shift(name, "length", said, was, now, p_of_length, ids)
    nets = (has[count:].sum(axis=0) - has[:count].sum(axis=0)).tolist()
    proved = [at for at, net in enumerate(nets) if p[at] <= level and abs(net) >= least]
    told: list[set[int]] = []
    for at in sorted(proved, key=lambda at: -abs(nets[at]) * traits[at].weight):
        holders = set(np.flatnonzero(has[:, at]).tolist())
        if len(told) < shifts.MOST_LINES and not any(shifts.are_alike(holders, e) for e in told):
            told.append(holders)
            yield _shift_in(name, traits[at], p[at], sorted(holders), rows, texts)


def _shift_in(
    name: str, trait: Trait, p: float, holders: list[int], rows: list[Entry], texts: list[str]
) -> Shift:
    count = len(rows) // 2
    ids = [rows[at].id for at in holders if at >= count]
    was, now = len(holders) - len(ids), len(ids)
    examples = [texts[at] for at in holders if (at >= count) == (now > was)][: shifts.MOST_READ]
    trait = longest_shared(trait, examples)
    said = f"{described(trait, examples[0], was, now).rstrip('.')}, of {count:,}."
    return Shift(name, str(trait), said, was / count, now / count, p, ids)


def _of_the_inputs(old: Replies, new: Replies) -> Change:
    words, pooled = _features([Case(each.input).text for each in (*old.entries, *new.entries)])
    count = len(old.entries)
    found = differences(pooled[:count], pooled[count:], DEALS, new.run.seed)
    scores = found / np.maximum(found.std(axis=0), EPSILON)
    (p,) = step_down(np.sqrt(np.square(scores).sum(axis=1))[:, None]).tolist()
    return _shift(old, new, pooled, min(p / shifts.LEVEL, 1), list(_moved(words, scores[0])))


def _features(inputs: list[str]) -> tuple[list[str], Floats]:
    """Return the commonest words, and for each input whether it has them, then its length."""
    texts = (UNSPACED.sub(r" \1 ", mask(text[:2000])).casefold() for text in inputs)
    own = [dict.fromkeys(_WORD.findall(text)) for text in texts]
    counts = Counter(word for each in own for word in each)
    words = [word for word, count in counts.most_common(MOST_WORDS) if 5 <= count < len(inputs)]
    has = np.array([[word in each for word in words] for each in own], float)
    return words, np.column_stack([has, ranks(np.array(list(map(len, inputs)), float))])


def _moved(words: list[str], scores: Floats) -> Iterator[str]:
    """Yield what stands out in the new inputs."""
    *of_words, of_length = scores.tolist()
    if abs(of_length) > 3:
        yield f"are {'longer' if of_length > 0 else 'shorter'}"
    for sign, how in ((1, "more"), (-1, "less")):
        ranked = sorted(zip(of_words, words, strict=True), key=lambda each: -sign * each[0])
        if telling := [f"`{word}`" for score, word in ranked[:4] if sign * score > 3]:
            yield f"have {listing(telling)} {how} often"


def _shift(old: Replies, new: Replies, pooled: Floats, p: float, moved: list[str]) -> Change:
    """Return the shift in the inputs, as the share of their common words that has moved."""
    sides = (each[:, :-1].sum(axis=0) for each in np.split(pooled, [len(old.entries)]))
    before, after = (each / max(each.sum(), 1) for each in sides)
    distance = float(np.abs(after - before).sum() / 2)
    has_shifted = p <= new.run.gate.alpha
    return Change(
        scenario=next(iter(new.run.scenarios)),
        dimension="robustness",
        metric=SHIFT,
        slice=None,
        baseline=0.0,
        value=distance,
        delta=distance,
        low=None,
        high=None,
        p=p,
        status="inconclusive" if has_shifted else "steady",
        n=len(new.entries),
        note=f"the inputs now {'; '.join(moved) or 'differ'}" if has_shifted else None,
    )
