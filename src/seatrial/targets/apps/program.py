"""A program as a target: the prompt on its stdin, and the answer on its stdout."""

from typing import Any

import msgspec

from seatrial.errors import TrialError
from seatrial.model.trial import Reply, Request
from seatrial.targets.apps.app_reply import KEYS, reply_from
from seatrial.targets.apps.application import Application, ApplicationOptions
from seatrial.targets.base import Spec, TargetContext, conversation_of
from seatrial.targets.recorder import WATCH
from seatrial.usercode.programs import Program
from seatrial.util.wording import quote


class ProgramOptions(ApplicationOptions, kw_only=True):
    """The options of an `exec:` target. With `json`, its input and output are both JSON."""

    json: bool = False


class ProgramTarget(Application):
    """The `exec:` target, which starts the program afresh for each request."""

    options_type = ProgramOptions

    def __init__(
        self, name: str, spec: Spec, options: ProgramOptions, context: TargetContext
    ) -> None:
        super().__init__(name, spec, options, context)
        self.reads_vars = options.json
        self.may_return = KEYS if options.json else ()
        self._program = Program(spec.subject, context.project.folder, "exec:")
        self._code = self._program.code

    def describe(self) -> dict[str, Any]:
        return super().describe() | ({"code": self._code} if self._code else {})

    async def answer(self, request: Request) -> Reply:
        if not self.reads_vars:
            output = await self._run(request.prompt.encode())
            return Reply(output.replace("\r\n", "\n").removesuffix("\n"))
        given = {name: getattr(request, name) for name in ("prompt", "messages", "vars", "params")}
        if request.conversation_id:
            given["conversation_id"] = conversation_of(request)
        output = await self._run(msgspec.json.encode(given, enc_hook=str))
        try:
            return reply_from(msgspec.json.decode(output), is_structured=request.is_structured)
        except (ValueError, RecursionError):
            raise TrialError(f"the program printed {quote(output)}, which is not JSON.") from None

    async def _run(self, given: bytes) -> str:
        with self.through_the_gateway(WATCH.get()) as variables:
            return await self._program.run(given, variables)
