"""Why a run is worse: what its broken cases share, and what lies behind each figure."""

from msgspec import Struct

from seatrial.util.wording import plural, quote

FEWEST = 3  # broken cases that a pattern must cover


class Example(Struct, frozen=True):
    """A case, named by the start of its input as well as its id."""

    scenario: str
    case: str
    input: str
    detail: str = ""  # what went wrong in it

    def __str__(self) -> str:
        named = f"{self.scenario}/{self.case} {quote(self.input, 50)}"
        return f"{named}: {self.detail}" if self.detail else named


class Pattern(Struct, kw_only=True):
    """Something that sets the broken cases apart from those that held."""

    scenario: str
    dimension: str
    feature: str
    value: str
    cases: list[str]  # the ids of the broken ones that have it
    description: str
    p: float  # corrected for the whole search
    broken: int  # in all
    held: int
    held_with_it: int
    examples: list[Example] = []
    also: list[str] = []  # what else is true of much the same cases


class Search(Struct, frozen=True):
    """One set of broken cases that was searched for patterns."""

    scenario: str
    dimension: str
    broken: int
    unexplained: int  # of those, the ones in no pattern


class Explanation(Struct, kw_only=True):
    """What lies behind one metric's figure."""

    scenario: str
    dimension: str
    metric: str
    text: str
    cases: list[str]  # ids, the most telling first
    examples: list[Example] = []


class Diagnosis(Struct):
    """All that can be said, without a call, of why cases broke or fail."""

    patterns: list[Pattern] = []  # the checks' reasons first, and then the strongest
    searches: list[Search] = []
    explanations: list[Explanation] = []
    is_compared: bool = True  # if not, it is about the cases that fail

    def left_unexplained(self, dimension: str) -> str | None:
        """Say how many of a dimension's cases no pattern covers."""
        searches = [e for e in self.searches if e.dimension == dimension]
        broken = sum(each.broken for each in searches)
        left = sum(each.unexplained for each in searches)
        if broken < FEWEST or not left:
            return None
        cases = plural(broken, "broken case" if self.is_compared else "failing case")
        if left == broken:
            return f"No pattern sets the {cases} apart from the rest."
        return f"{left:,} of the {cases} {'fits' if left == 1 else 'fit'} no pattern."


class SmallestEdit(Struct):
    """The least of a variant's edits that still breaks its case."""

    scenario: str
    case: str
    variant: str
    edits: list[tuple[str, str]]  # none if it did not break again
    input: str
    calls: int
    is_smallest: bool  # and the calls did not run out first
