"""A program as a target: the prompt on its stdin, and the answer on its stdout."""

import asyncio
import os
import shlex
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from seatrial.errors import FatalError, InputError, TrialError
from seatrial.model.trial import MAX_REPLY_BYTES, Reply, Request
from seatrial.targets.apps.app_reply import reply_from
from seatrial.targets.base import Application, Options, TargetContext
from seatrial.targets.spec import Spec
from seatrial.util.wording import quote, shorten


class ProgramOptions(Options, kw_only=True):
    """The options of an `exec:` target. With `json`, its input and output are both JSON."""

    json: bool = False


class ProgramTarget(Application):
    """The `exec:` target, which starts the program afresh for each request."""

    options_type = ProgramOptions

    def __init__(
        self, name: str, spec: Spec, options: ProgramOptions, context: TargetContext
    ) -> None:
        super().__init__(name, spec, options, context)
        self._folder = context.project.folder
        self.reads_vars = options.json
        command = spec.subject
        if sys.platform == "win32":
            command = command.replace("\\", "\\\\")  # there it is part of a path, and no escape
        try:
            program, *arguments = shlex.split(command)
        except ValueError:
            raise InputError("`exec:` needs a command, with its quotes closed.") from None
        is_path = Path(program).name != program
        if not (found := shutil.which(self._folder / program if is_path else program)):
            raise InputError(
                f"`{program}` is not a program. Check the path, and that it can be run."
            )
        self._command = [found, *arguments]
        self._variables = {"PYTHONIOENCODING": "utf-8"} | dict(os.environ)

    async def call(self, request: Request) -> Reply:
        if not self.reads_vars:
            output = await self._run(request.prompt.encode())
            return Reply(output.replace("\r\n", "\n").removesuffix("\n"))
        given = {name: getattr(request, name) for name in ("prompt", "messages", "vars", "params")}
        output = await self._run(msgspec.json.encode(given))
        try:
            return reply_from(msgspec.json.decode(output))
        except (ValueError, RecursionError):
            raise TrialError(f"the program printed {quote(output)}, which is not JSON.") from None

    async def _run(self, given: bytes) -> str:
        """Run the program on this input and return its stdout, or kill it if it is cut off."""
        loop = asyncio.get_running_loop()
        try:
            # In a session of its own, so that its children can be ended along with it.
            transport, process = await loop.subprocess_exec(
                _Process,
                *self._command,
                cwd=self._folder,
                env=self._variables,
                start_new_session=True,
            )
        except OSError as error:
            raise FatalError(f"cannot start {self._command[0]}: {error.strerror}.") from None
        try:
            if isinstance(stdin := transport.get_pipe_transport(0), asyncio.WriteTransport):
                stdin.write(given)
                stdin.write_eof()
            await process.finished.wait()
        finally:
            if not process.is_closed and sys.platform != "win32":
                with suppress(OSError):
                    os.killpg(transport.get_pid(), signal.SIGKILL)
            transport.close()
            await process.exited.wait()
        if len(process.stdout) > MAX_REPLY_BYTES:
            raise TrialError("the program's output is over the limit of 64 MB.")
        if code := transport.get_returncode():
            last_words = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise TrialError(f"the program exited with {code}: {shorten(last_words, 2000)}")
        return process.stdout.decode(errors="replace")


class _Process(asyncio.SubprocessProtocol):
    """Collects a running program's stdout and the end of its stderr, and says when it is done."""

    def __init__(self) -> None:
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.is_closed = False
        self._open = {1, 2}
        self.exited = asyncio.Event()
        self.finished = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-8000:]
            return
        self.stdout += data
        if len(self.stdout) > MAX_REPLY_BYTES:
            self.finished.set()

    def process_exited(self) -> None:
        self.exited.set()
        self._finish_if_done()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open.discard(fd)
        self._finish_if_done()

    def _finish_if_done(self) -> None:
        """Finish once the program has exited and its stdout is closed."""
        if self.exited.is_set() and 1 not in self._open:
            self.is_closed = True
            # A child that it left running may keep stderr open, so that gets only a moment.
            delay = 0.1 if 2 in self._open else 0.0
            asyncio.get_running_loop().call_later(delay, self.finished.set)
