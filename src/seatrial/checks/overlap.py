"""Graded checks on how much wording an answer shares with `expected`. The nearest one counts."""

import math
from collections import Counter
from typing import ClassVar

from seatrial.checks.base import CheckContext, Grade, Graded
from seatrial.settings.build import Share
from seatrial.text.normal import tokens
from seatrial.text.sequences import common_subsequence, ngrams
from seatrial.text.splitting import stemmed_words, treebank_tokens


class _Overlap(Graded, frozen=True):
    min: Share | None = None

    def split(self, text: str) -> list[str]:
        raise NotImplementedError

    def overlap(self, got: list[str], right: list[str]) -> float:
        raise NotImplementedError

    async def examine(self, ctx: CheckContext) -> Grade:
        got = self.split(ctx.final)
        score = max(self.overlap(got, self.split(each)) for each in ctx.case.answers)
        return Grade(score, f"{self.name} is {score:.2f}", is_graded=True)


def _harmonic(shared: int, one: int, other: int) -> float:
    return 2 * shared / max(one + other, 1)


class F1(_Overlap, frozen=True):
    name = "f1"

    def split(self, text: str) -> list[str]:
        return tokens(text)

    def overlap(self, got: list[str], right: list[str]) -> float:
        return _harmonic((Counter(got) & Counter(right)).total(), len(got), len(right))


class Rouge1(_Overlap, frozen=True):
    name = "rouge_1"
    size: ClassVar[int] = 1

    def split(self, text: str) -> list[str]:
        return stemmed_words(text)

    def overlap(self, got: list[str], right: list[str]) -> float:
        ours, theirs = ngrams(got, self.size), ngrams(right, self.size)
        return _harmonic((ours & theirs).total(), ours.total(), theirs.total())


class Rouge2(Rouge1, frozen=True):
    name, size = "rouge_2", 2


class RougeL(Rouge1, frozen=True):
    name = "rouge_l"

    def overlap(self, got: list[str], right: list[str]) -> float:
        return _harmonic(common_subsequence(got, right), len(got), len(right))


class Bleu(_Overlap, frozen=True):
    """Of one answer, and unsmoothed."""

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
    name, longest = "bleu_1", 1


class Bleu4(Bleu, frozen=True):
    name = "bleu_4"
