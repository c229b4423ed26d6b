"""Graded checks on a ranked list of documents, as trec_eval computes them."""

import math
import re
from contextlib import suppress
from itertools import accumulate

import msgspec

from seatrial.checks.base import CheckContext, Grade, Graded
from seatrial.errors import InputError
from seatrial.model.context import as_items, passages
from seatrial.model.suite import Case
from seatrial.model.trial import Reply
from seatrial.settings.build import Positive, Share, listed

_GRADED = re.compile(r"(?s)(.*?)(?:=(-?\d{1,6}))?")
_FENCE = re.compile(r"```\w*")
_LISTED = re.compile(r"\[([^\[\],]+,[^\[\]]+)\]")
_BRACKETED = re.compile(r"\[([^\[\],\n]{1,200})\]")
_BULLET = re.compile(r"^ *(?:\d{1,4}[.)]|[-*]) +", re.MULTILINE)


class _Ranking(Graded, frozen=True):
    """Scores the first `k` documents of a reply's sources or context, or else of its answer.

    `expected` has the relevant ids, each with a grade of 1 unless it ends as in `=3`. They are in
    the column `relevant` instead, if that is set.
    """

    k: Positive | None = None
    min: Share | None = None
    relevant: str | None = None

    @property
    def reads_expected(self) -> bool:
        return self.relevant is None

    @property
    def label(self) -> str:
        return f"{self.name}@{self.k}" if self.k else self.name

    @property
    def reads_extras(self) -> bool:
        return True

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
