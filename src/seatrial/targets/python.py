"""A Python function as a target."""

from collections.abc import Mapping
from copy import deepcopy
from numbers import Number
from pathlib import Path
from typing import Any

import msgspec

from seatrial.core.errors import TransientError, TrialError, quote, suggest
from seatrial.core.settings import Amount, Count, Share
from seatrial.core.trial import Reply, Request
from seatrial.targets.base import Options, Surroundings, Target

OFFERED = ("messages", "vars", "params")


class _Returned(msgspec.Struct):
    output: str
    confidence: Share | None = None
    sources: list[str] | None = None
    tool_calls: list[dict[str, Any]] | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cost: Amount | None = None
    model: str | None = None


class PythonTarget(Target):
    def __init__(
        self, name: str, subject: Any, options: Options, surroundings: Surroundings
    ) -> None:
        super().__init__(name, subject, options, surroundings)
        if name == options.use and isinstance(subject, str):
            subject = _as_typed(subject, surroundings.project.folder)
        self._function = surroundings.project.function(subject, OFFERED)

    def cache_key(self, request: Request) -> object | None:
        # Nothing tells when the code behind a function changes, unless the user does.
        if self.options.version is None:
            return None
        variables = request.vars if "vars" in self._function.wants else None
        identity = [self.options.use, self.options.version, self.options.config]
        return [identity, request.messages, variables, request.params]

    async def call(self, request: Request) -> Reply:
        # Copies, so that a function which edits its arguments changes no other trial.
        offered = {name: deepcopy(getattr(request, name)) for name in self._function.wants}
        try:
            returned = await self._function(request.prompt, offered)
        except TrialError as error:
            raise TransientError(str(error)) if _may_pass(error.__cause__) else error from None
        return _reply(returned)


def _as_typed(reference: str, folder: Path) -> str:
    """A file named on the command line may be relative to where the user is, not to the suite."""
    file = reference.rpartition(":")[0]
    is_here = Path(file).is_file() and not (folder / file).is_file()
    return str(Path.cwd() / reference) if is_here else reference


def _may_pass(error: BaseException | None) -> bool:
    """Whether it looks like the network's fault. A bug is not retried, or it would go unseen."""
    status = getattr(error, "status_code", None) or getattr(error, "status", None)
    is_busy = isinstance(status, int) and (status in (408, 429) or 500 <= status < 600)
    return is_busy or isinstance(error, ConnectionError | TimeoutError)


def _reply(returned: Any) -> Reply:
    if not isinstance(returned, Mapping):
        return Reply(_text(returned))
    if "output" not in returned:
        raise TrialError(f"the function returned a mapping with no `output`: {quote(returned)}.")
    known = _Returned.__struct_fields__
    if unknown := [key for key in returned if key not in known]:
        raise TrialError(f"the function returned `{unknown[0]}`. {suggest(str(unknown[0]), known)}")
    try:
        plain = msgspec.to_builtins(
            {**returned, "output": _text(returned["output"])}, enc_hook=_item
        )
        return Reply(**msgspec.structs.asdict(msgspec.convert(plain, _Returned)))
    except (msgspec.ValidationError, TypeError) as error:
        raise TrialError(f"the function returned an invalid value: {error}.") from None


def _text(output: Any) -> str:
    if not isinstance(output, str | Number):
        raise TrialError(
            f"the function returned {quote(output)}. It must return text, or a mapping "
            "whose `output` is text."
        )
    text = str.__str__(output) if isinstance(output, str) else str(output)
    return text.encode(errors="replace").decode()  # a lone surrogate could not be stored


def _item(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"{type(value).__name__} is not plain data")
    return value.tolist()  # from NumPy or PyTorch
