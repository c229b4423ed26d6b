"""Graded checks: on the wording that an answer shares, and on a ranked list as trec_eval has it."""

import math
import re
from collections import Counter
from contextlib import suppress
from itertools import accumulate
from typing import ClassVar

import msgspec

from seatrial.checks.base import CheckContext, Grade, Graded
from seatrial.errors import InputError
from seatrial.model.suite import Case
from seatrial.model.tools import as_items, passages
from seatrial.model.trial import Reply
from seatrial.settings.build import Positive, Share, listed
from seatrial.text.normal import tokens
from seatrial.text.sequences import common_subsequence, ngrams, stemmed_words, treebank_tokens

_GRADED = re.compile(r"(?s)(.*?)(?:=(-?\d{1,6}))?")
_FENCE = re.compile(r"```\w*")
_LISTED = re.compile(r"\[([^\[\],]+,[^\[\]]+)\]")
_BRACKETED = re.compile(r"\[([^\[\],\n]{1,200})\]")
_BULLET = re.compile(r"^ *(?:\d{1,4}[.)]|[-*]) +", re.MULTILINE)


class _Overlap(Graded, frozen=True):
    """Scores an answer by its overlap with the nearest expected one."""

    min: Share | None = None

    def split(self, text: str) -> list[str]:
        """Split a text into the tokens that this measure counts."""
        raise NotImplementedError

    def overlap(self, got: list[str], right: list[str]) -> float:
        """Score an answer's tokens against those of one expected answer, from 0 to 1."""
        raise NotImplementedError

    async def examine(self, ctx: CheckContext) -> Grade:
        got = self.split(ctx.final)
        score = max(self.overlap(got, self.split(each)) for each in ctx.case.answers)
        return Grade(score, f"{self.name} is {score:.2f}", is_graded=True)


def _harmonic(shared: int, one: int, other: int) -> float:
    """Return the harmonic mean of precision and recall, from the shared count and both sizes."""
    return 2 * shared / max(one + other, 1)


class F1(_Overlap, frozen=True):
    """Scores the F1 of the words in common, ignoring case, articles and punctuation."""

    name = "f1"

    def split(self, text: str) -> list[str]:
        return tokens(text)

    def overlap(self, got: list[str], right: list[str]) -> float:
        return _harmonic((Counter(got) & Counter(right)).total(), len(got), len(right))


class Rouge1(_Overlap, frozen=True):
    """Scores ROUGE-1: the F1 of the stemmed words in common."""

    name = "rouge_1"
    size: ClassVar[int] = 1

    def split(self, text: str) -> list[str]:
        return stemmed_words(text)

    def overlap(self, got: list[str], right: list[str]) -> float:
        ours = ngrams(got, self.size)
        theirs = ngrams(right, self.size)
        return _harmonic((ours & theirs).total(), ours.total(), theirs.total())


class Rouge2(Rouge1, frozen=True):
    """Scores ROUGE-2: the F1 of the pairs of adjacent stemmed words in common."""

    name = "rouge_2"
    size = 2


class RougeL(Rouge1, frozen=True):
    """Scores ROUGE-L: the F1 of the longest common subsequence of stemmed words."""

    name = "rouge_l"

    def overlap(self, got: list[str], right: list[str]) -> float:
        return _harmonic(common_subsequence(got, right), len(got), len(right))


class Bleu(_Overlap, frozen=True):
    """Scores the unsmoothed BLEU of one answer, on runs of up to `longest` tokens."""

    name = "bleu"
    longest: ClassVar[int] = 4

    def split(self, text: str) -> list[str]:
        return treebank_tokens(text)

    def overlap(self, got: list[str], right: list[str]) -> float:
        precisions = (
            (ngrams(got, size) & ngrams(right, size)).total() / max(len(got) - size + 1, 1)
            for size in range(1, self.longest + 1)
        )
        brevity = math.exp(min(1 - len(right) / max(len(got), 1), 0))
        return brevity * math.pow(math.prod(precisions), 1 / self.longest)


class Bleu1(Bleu, frozen=True):
    """Scores BLEU on single tokens."""

    name = "bleu_1"
    longest = 1


class Bleu4(Bleu, frozen=True):
    """Scores the same as `Bleu`, under a name that states its longest run."""

    name = "bleu_4"


class _Ranking(Graded, frozen=True):
    """Scores the first `k` documents of a reply's sources or context, or else of its answer.

    `expected` has the relevant ids, each with a grade of 1 unless it ends as in `=3`. They are in
    the column `relevant` instead, if that is set.
    """

    reads_extras = True

    k: Positive | None = None
    min: Share | None = None
    relevant: str | None = None

    @property
    def reads_expected(self) -> bool:
        return self.relevant is None

    @property
    def label(self) -> str:
        return f"{self.name}@{self.k}" if self.k else self.name

    def can_read(self, reply: Reply) -> bool:
        return bool(_retrieved(reply))

    def validate(self, case: Case) -> None:
        super().validate(case)
        if not self._grades(case):
            where = self.relevant or "expected"
            raise InputError(f"`{self.name}` needs a relevant document in `{where}`.")

    def _grades(self, case: Case) -> dict[str, int]:
        """Map each relevant id to its grade, leaving out grades of 0 or less."""
        given = listed(case.var(self.relevant) or [], "|\n;,") if self.relevant else case.answers
        if isinstance(given, dict):
            given = [f"{document}={grade}" for document, grade in given.items()]
        found = (_GRADED.fullmatch(str(each).strip()) for each in as_items(given))
        return {each[1]: grade for each in found if each and (grade := int(each[2] or 1)) > 0}

    def value(self, gains: list[int], best: list[int]) -> float:
        """Score a ranking from 0 to 1.

        `gains` has the grades in the order given, and `best` those of all the relevant documents,
        falling.
        """
        raise NotImplementedError

    async def examine(self, ctx: CheckContext) -> Grade:
        grades = self._grades(ctx.case)
        ranked = _retrieved(ctx.reply)
        if not ranked and ctx.reply.context != []:
            ranked = _ids(ctx.final, grades)
        ranked = list(dict.fromkeys(ranked))[: self.k]
        gains = [grades.get(each, 0) for each in ranked]
        score = self.value(gains, sorted(grades.values(), reverse=True))
        found = f"{sum(map(bool, gains))} of the {len(grades)} relevant among its {len(ranked)}"
        return Grade(score, f"{self.label} is {score:.2f}, with {found}", is_graded=True)


def _retrieved(reply: Reply) -> list[str]:
    return reply.sources or [each.id for each in passages(reply.context) if each.id]


def _ids(text: str, known: dict[str, int]) -> list[str]:
    """Read ids from a JSON list, from brackets, or from between lines, commas or spaces."""
    text = _FENCE.sub("", text)
    with suppress(msgspec.DecodeError, RecursionError):
        return list(map(str, msgspec.json.decode(text, type=list[str | int])))
    if (listed := _LISTED.search(text)) and listed[0] not in known:
        return [each.strip(" \n\"'") for each in listed[1].split(",")]
    if bracketed := _BRACKETED.findall(text):
        return [each.strip() for each in bracketed]
    text = _BULLET.sub("", text).strip()
    parts = re.split(r"[\n,;>]", text)
    if len(parts) == 1 and text not in known:
        parts = text.split()
    ids = (part if part in known else part.strip(" \t\"'`[].") for part in parts)
    return [each for each in ids if each]


class Mrr(_Ranking, frozen=True):
    """Scores the reciprocal of the first relevant document's rank."""

    name = "mrr"

    def value(self, gains: list[int], best: list[int]) -> float:
        return next((1 / rank for rank, gain in enumerate(gains, 1) if gain), 0)


class Ndcg(_Ranking, frozen=True):
    """Scores the discounted cumulative gain, as a share of the best that is possible."""

    name = "ndcg"

    def value(self, gains: list[int], best: list[int]) -> float:
        return _discounted(gains) / _discounted(best[: self.k])


def _discounted(gains: list[int]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


class Map(_Ranking, frozen=True):
    """Scores the average precision over all the relevant documents."""

    name = "map"

    def value(self, gains: list[int], best: list[int]) -> float:
        so_far = enumerate(zip(gains, accumulate(map(bool, gains)), strict=True), 1)
        return sum(found / rank for rank, (gain, found) in so_far if gain) / len(best)


class Recall(_Ranking, frozen=True):
    """Scores the share of the relevant documents that were found."""

    name = "recall"

    def value(self, gains: list[int], best: list[int]) -> float:
        return sum(map(bool, gains)) / len(best)


class Precision(_Ranking, frozen=True):
    """Scores the share of the `k` places, or of the documents given, that are relevant."""

    name = "precision"

    def value(self, gains: list[int], best: list[int]) -> float:
        return sum(map(bool, gains)) / (self.k or len(gains) or 1)
