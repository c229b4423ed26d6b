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
