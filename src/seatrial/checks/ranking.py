"""Graded checks on a ranked list of documents, as trec_eval computes them."""

import math
import re
from contextlib import suppress
from itertools import accumulate

import msgspec

from seatrial.checks.base import CheckContext, Grade, Graded
from seatrial.errors import InputError
from seatrial.model.suite import Case
from seatrial.model.trial import Reply
from seatrial.settings.build import Positive, Share

_FENCE = re.compile(r"```\w*")
_LISTED = re.compile(r"\[([^\[\],]+,[^\[\]]+)\]")
_BRACKETED = re.compile(r"\[([^\[\],\n]{1,200})\]")
_BULLET = re.compile(r"^ *(?:\d{1,4}[.)]|[-*]) +", re.MULTILINE)


class _Ranking(Graded, frozen=True):
    """`expected` has the relevant ids, each with a grade of 1 unless it ends as in `=3`."""

    k: Positive | None = None
    min: Share | None = None

    @property
    def label(self) -> str:
        return f"{self.name}@{self.k}" if self.k else self.name

    @property
    def reads_extras(self) -> bool:
        return True

    def can_read(self, reply: Reply) -> bool:
        return bool(reply.sources)

    def validate(self, case: Case) -> None:
        super().validate(case)
        if not _grades(case):
            raise InputError(f"`{self.name}` needs a relevant document in `expected`.")

    def value(self, gains: list[int], best: list[int]) -> float:
        """From the grades in the order given, and those of all relevant documents, falling."""
        raise NotImplementedError

    async def examine(self, ctx: CheckContext) -> Grade:
        grades = _grades(ctx.case)
        ranked = list(dict.fromkeys(ctx.reply.sources or _ids(ctx.final, grades)))[: self.k]
        gains = [grades.get(each, 0) for each in ranked]
        score = self.value(gains, sorted(grades.values(), reverse=True))
        found = f"{sum(map(bool, gains))} of the {len(grades)} relevant among its {len(ranked)}"
        return Grade(score, f"{self.label} is {score:.2f}, with {found}", is_graded=True)


def _grades(case: Case) -> dict[str, int]:
    found = (re.fullmatch(r"(?s)(.*?)(?:=(-?\d{1,6}))?", each.strip()) for each in case.answers)
    return {each[1]: grade for each in found if each and (grade := int(each[2] or 1)) > 0}


def _ids(text: str, known: dict[str, int]) -> list[str]:
    """A JSON list, ids in brackets, or ids between lines, commas or spaces."""
    text = _FENCE.sub("", text)
    with suppress(msgspec.DecodeError, RecursionError):
        return list(map(str, msgspec.json.decode(text, type=list[str | int])))
    if (listed := _LISTED.search(text)) and listed[0] not in known:
        return [each.strip(" \n\"'") for each in listed[1].split(",")]
    if bracketed := _BRACKETED.findall(text):
        return [each.strip() for each in bracketed]
    text = _BULLET.sub("", text).strip()
    parts = re.split(r"[\n,;>]", text)
    parts = parts if len(parts) > 1 or text in known else text.split()
    return [id for part in parts if (id := part if part in known else part.strip(" \t\"'`[]."))]


class Mrr(_Ranking, frozen=True):
    name = "mrr"

    def value(self, gains: list[int], best: list[int]) -> float:
        return next((1 / rank for rank, gain in enumerate(gains, 1) if gain), 0)


class Ndcg(_Ranking, frozen=True):
    name = "ndcg"

    def value(self, gains: list[int], best: list[int]) -> float:
        got, ideal = (
            sum(gain / math.log2(rank) for rank, gain in enumerate(each, 2))
            for each in (gains, best[: self.k])
        )
        return got / ideal


class Map(_Ranking, frozen=True):
    name = "map"

    def value(self, gains: list[int], best: list[int]) -> float:
        so_far = enumerate(zip(gains, accumulate(map(bool, gains)), strict=True), 1)
        return sum(found / rank for rank, (gain, found) in so_far if gain) / len(best)


class Recall(_Ranking, frozen=True):
    name = "recall"

    def value(self, gains: list[int], best: list[int]) -> float:
        return sum(map(bool, gains)) / len(best)


class Precision(_Ranking, frozen=True):
    name = "precision"

    def value(self, gains: list[int], best: list[int]) -> float:
        return sum(map(bool, gains)) / (self.k or len(gains) or 1)
