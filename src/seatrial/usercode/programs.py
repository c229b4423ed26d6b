"""Runs the user's programs, without a shell, and ends them along with their children."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from seatrial.errors import FatalError, InputError, TrialError
from seatrial.model.trial import MAX_REPLY_BYTES
from seatrial.usercode.code import Code
from seatrial.util.digest import digest
from seatrial.util.wording import shorten

IS_WINDOWS = sys.platform == "win32"
CONSOLE_ENCODING = "oem"  # what Windows' own programs print in

# On Windows a backslash is part of a path, and so is an apostrophe unless it encloses a word.
_WINDOWS_WORD = re.compile(r"""'[^']*'(?!\S)|(?:"[^"]*"|[^\s"])+|\"""")

_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*\"""")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".php", ".jar")


class Program:
    """A command line, which runs in the suite's folder. `setting` names it in messages."""

    def __init__(self, command: str, folder: Path, setting: str) -> None:
        try:
            program, *arguments = words_of(command)
        except ValueError:
            raise InputError(f"`{setting}` needs a command, with its quotes closed.") from None
        refuse_a_shell(command, setting)
        self.command = [find_program(program, folder), *arguments]
        self._folder = folder
        self._variables = {"PYTHONIOENCODING": "utf-8"} | dict(os.environ)

    @property
    def code(self) -> str | None:
        """A hash of the project's scripts that the command names, with all that Python's import."""
        files = [self._folder / word for word in self.command]
        own = [each for each in files if each == files[0] or each.suffix in _SCRIPTS]
        hashes = [
            Code(file, "", self._folder).whole
            if file.suffix == ".py"
            else digest(file.read_bytes())
            for file in own
            if file.is_relative_to(self._folder) and file.is_file() and not file.is_symlink()
        ]
        return digest(hashes, 8) if hashes else None

    async def run(self, given: bytes = b"", variables: Mapping[str, str] = {}) -> str:
        """Run the program on this input and return its stdout. Any exit code but 0 is an error."""
        ended = await run_to_its_end(
            self.command, self._folder, {**self._variables, **variables}, given
        )
        if ended.code is None:
            raise TrialError("the program's output is over the limit of 64 MB.")
        if ended.code:
            raise TrialError(f"the program exited with {ended.code}: {ended.last_words}")
        return ended.stdout


class Ended(NamedTuple):
    """How a program ended. It has no `code` if it was stopped for printing too much."""

    code: int | None
    stdout: str
    stderr: str  # its end

    @property
    def last_words(self) -> str:
        return shorten(self.stderr.strip().rpartition("\n")[2], 2000)


async def run_to_its_end(
    command: list[str],
    folder: Path,
    variables: Mapping[str, str],
    given: bytes = b"",
    most_bytes: int = MAX_REPLY_BYTES,
    *,
    leaves_nothing: bool = False,
) -> Ended:
    """Run a command, and kill it if it is cut off. `leaves_nothing` always ends its children."""
    loop = asyncio.get_running_loop()
    try:
        # In a session of its own, so that its children can be ended along with it.
        transport, process = await loop.subprocess_exec(
            lambda: _Process(most_bytes),
            *command,
            cwd=folder,
            env=variables,
            start_new_session=True,
        )
    except OSError as error:
        raise FatalError(f"cannot start {command[0]}: {error.strerror}.") from None
    try:
        if isinstance(stdin := transport.get_pipe_transport(0), asyncio.WriteTransport):
            stdin.write(given)
            stdin.write_eof()
        await process.finished.wait()
    finally:
        if leaves_nothing or not process.is_closed:
            end_with_children(transport.get_pid())
        transport.close()
        await process.exited.wait()
    code = None if process.printed > most_bytes else transport.get_returncode()
    return Ended(code, _decoded(process.stdout), _decoded(process.stderr))


def refuse_a_shell(command: str, setting: str) -> None:
    """Refuse such as `a && b`, in which b would only be an argument."""
    if sign := re.search(r"(?:\s(?:&&|\|\|?|2?>>?|<)|(?<!\\);)\s", _QUOTED.sub("_", command)):
        cure = "Put it in a script, or write sh -c '...'."
        raise InputError(
            f"`{setting}` runs with no shell, so {sign[0].strip()} cannot work. {cure}"
        )


def words_of(command: str) -> list[str]:
    if not IS_WINDOWS:
        return shlex.split(command)
    words = _WINDOWS_WORD.findall(command)
    if '"' in words:
        raise ValueError("a quote is not closed")
    return [word[1:-1] if re.fullmatch("'.*'", word) else word.replace('"', "") for word in words]


def find_program(program: str, folder: Path) -> str:
    """Return the file of a program that is on the PATH, or at a path from the folder."""
    is_path = Path(program).name != program
    name = str(folder / program) if is_path else program
    endings = os.environ.get("PATHEXT", ".EXE").split(";") if IS_WINDOWS and is_path else []
    for ending in (*endings, ""):
        if found := shutil.which(name + ending):
            return found
    raise InputError(f"`{program}` is not a program. Check the path, and that it can be run.")


def end_with_children(process: int) -> None:
    with suppress(OSError, subprocess.TimeoutExpired):
        if IS_WINDOWS:
            command = ["taskkill", "/T", "/F", "/PID", str(process)]
            subprocess.run(command, capture_output=True, timeout=10)
        else:
            os.killpg(process, signal.SIGKILL)


def _decoded(printed: bytearray) -> str:
    try:
        return printed.decode()
    except UnicodeDecodeError:
        return printed.decode(CONSOLE_ENCODING if IS_WINDOWS else "utf-8", errors="replace")


class _Process(asyncio.SubprocessProtocol):
    """Collects a running program's stdout and the end of its stderr, and says when it is done."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self.printed = 0
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.is_closed = False
        self._open = {1, 2}
        self.exited = asyncio.Event()
        self.finished = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-8000:]
        else:
            self.stdout += data
        self.printed += len(data)
        if self.printed > self._most_bytes:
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
