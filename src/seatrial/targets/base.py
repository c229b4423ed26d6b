"""What every target has in common."""

from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
from msgspec import Meta, Struct

from seatrial.core.environment import Environment
from seatrial.core.functions import Project
from seatrial.core.settings import Json
from seatrial.core.suite import Case
from seatrial.core.trial import Reply, Request

Concurrency = Annotated[int, Meta(ge=1, le=4096)]


class Options(Struct, kw_only=True, omit_defaults=True):
    use: Any
    params: Json = {}
    config: dict[str, Any] = {}
    version: str | None = None
    timeout: Annotated[float, Meta(ge=0.001)] = 120.0
    retries: Annotated[int, Meta(ge=0, le=100)] = 5
    concurrency: Concurrency = 8


class Surroundings(NamedTuple):
    """Where a target finds the user's code and variables."""

    project: Project
    environment: Environment


class Target:
    """Something that answers. `subject` is what follows `kind:` in its `use`."""

    options_type: ClassVar[type[Options]] = Options
    is_model = False  # a model gets the standard prompt, an application the input
    is_live = True  # it can answer an input that is not in the case file

    def __init__(
        self, name: str, subject: Any, options: Options, surroundings: Surroundings
    ) -> None:
        self.name = name
        self.options = options
        self.environment = surroundings.environment
        self.adaptations: list[str] = []  # what had to change for the server to answer

    @property
    def replayed(self) -> list[str]:
        """The columns that hold its outputs."""
        return []

    def validate(self, case: Case) -> None:
        """Fail before the first call on a case that it could not answer."""

    def describe(self) -> dict[str, Any]:
        """What decides its replies, for the record."""
        unrecorded = ("timeout", "retries", "concurrency")
        settings = msgspec.to_builtins(self.options, enc_hook=str)
        return {key: value for key, value in settings.items() if key not in unrecorded}

    def cache_key(self, request: Request) -> object | None:
        """Everything that decides the reply, or None if that cannot be known."""
        return None

    async def call(self, request: Request) -> Reply:
        raise NotImplementedError

    async def close(self) -> None:
        pass
