"""The calls to models behind a trial: as they are recorded, and as a run counts them."""

from typing import Any

from msgspec import Struct

NEEDS_A_KEY = (
    "this request is not in the baseline's recording, and there is no key to send it with."
)

# Where in its request a masked value stands or, if it is not there, how it was laid out.
Mask = tuple[int, int] | str


class Call(Struct, omit_defaults=True):
    """A request to a model, as digests alone, and the answer to it, masked."""

    key: str
    parts: dict[str, str]  # by which a later request that misses is told from it
    answer: Any = None
    masks: list[Mask] = []
    by: str = ""  # a judge or a simulated user, if not the target
    status: int = 200


class Marks(Struct, omit_defaults=True):
    """How a reply was marked that held data which the recording cannot give back."""

    said: str  # a digest of it with stand-ins, and of its checks
    score: float | None = None
    failure: str | None = None
    leaks: list[str] = []
    checks: list[Any] = []
    leak_counts: dict[str, int] = {}


class Take(Struct, omit_defaults=True):
    """All the calls of one trial."""

    calls: list[Call]
    marks: Marks | None = None
    texts: dict[str, str] = {}  # an application's models, system prompts and tools, by digest
    is_lazy: bool = False  # the answer is the trial's own reply, which `accept` has yet to mask


class Miss(Struct, frozen=True):
    """Why a request was not answered from the recording."""

    what: str  # a clause that quotes no case
    example: str = ""
    is_for_good: bool = False  # so a new recording would not help


class Traffic(Struct, omit_defaults=True):
    """A run's calls to models, those of judges and simulated users included."""

    live: int = 0
    replayed: int = 0
    is_a_replay: bool = False  # the gate had --replay
    can_be_recorded: bool = False  # some trial has a Take
    cases_replayed: int = 0  # wholly
    untimed: list[str] = []  # the scenarios in which the target had some call replayed
    misses: list[tuple[Miss, int]] = []  # the commonest, with their trials
    keyless: int = 0  # trials that missed, and had no key to ask with
    unplaced: int = 0  # calls that could not be given to a trial
    refusals: dict[int, int] = {}  # by HTTP status: answers given though a model's call had failed
    key_variables: list[str] = []  # the names of those that were in use

    @property
    def can_be_mended(self) -> bool:
        """Whether some request missed that would be replayed once this run is accepted."""
        return any(not miss.is_for_good for miss, _ in self.misses)
