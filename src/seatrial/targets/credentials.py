"""What proves a caller to a server: a key, or a token that a command renews."""

import asyncio
import base64
import math
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from seatrial.errors import FatalError, InputError, TrialError
from seatrial.settings.environment import Environment
from seatrial.usercode.programs import Program

BEARER = "authorization"
COMMAND_SECONDS = 60
# A command may print a token that it has had for a while, so this is far less than their life.
OPAQUE_SECONDS = 180
MARGIN_SECONDS = 300


class Credential:
    """A key that stays as it is, or none, and the headers that carry it."""

    cure = "Check the API key."

    def __init__(self, key: str | None = None, headers: Sequence[str] = (BEARER,)) -> None:
        if key and not (key.isascii() and key.isprintable()):
            raise InputError(
                "the API key holds a line break or a special character. Copy it again."
            )
        self._names = headers
        self.headers = self._carrying(key) if key else {}

    async def keep_fresh(self) -> None:
        """Get a new token, if one is due."""

    async def renew(self, refused: dict[str, str]) -> bool:
        """Replace the token that these `headers` had, and return whether that can be done."""
        return False

    def _carrying(self, key: str) -> dict[str, str]:
        return {name: f"Bearer {key}" if name == BEARER else key for name in self._names}


class CommandToken(Credential):
    """The token that `token_command` prints. The command runs when a call first needs it."""

    cure = "Check the token that `token_command` prints."

    def __init__(
        self, command: str, environment: Environment, headers: Sequence[str] = (BEARER,)
    ) -> None:
        super().__init__(None, headers)
        self._program = Program(command, environment.folder, "token_command")
        self._environment = environment
        self._due = -math.inf
        self._lock = asyncio.Lock()

    async def keep_fresh(self) -> None:
        if time.time() >= self._due:
            await self.renew(self.headers)

    async def renew(self, refused: dict[str, str]) -> bool:
        async with self._lock:
            if self.headers is refused:  # or else another call has seen to it
                token = await self._run()
                self._environment.keep_secret(token)
                self.headers = self._carrying(token)
                self._due = time.time() + _seconds_to_use(token)
        return True

    async def _run(self) -> str:
        try:
            async with asyncio.timeout(COMMAND_SECONDS):
                token = (await self._program.run()).strip().removeprefix("Bearer ")
        except TimeoutError:
            raise FatalError(f"`token_command` did not end within {COMMAND_SECONDS} s.") from None
        except TrialError as error:
            raise FatalError(f"`token_command` failed: {error}") from None
        if len(token.split()) != 1 or not (token.isascii() and token.isprintable()):
            raise FatalError("`token_command` must print a token, and nothing else.")
        return token


def _seconds_to_use(token: str) -> float:
    """Return how long to use a token. A JSON Web Token says when it expires."""
    with suppress(IndexError, KeyError, TypeError, ValueError, OverflowError):
        claims = msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        left = float(claims["exp"]) - time.time()
        return max(left - MARGIN_SECONDS, left / 2, 1)
    return OPAQUE_SECONDS
