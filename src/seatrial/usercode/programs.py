"""Runs the user's programs, without a shell, and ends them along with their children."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from seatrial.errors import FatalError, InputError, TrialError
from seatrial.model.trial import MAX_REPLY_BYTES
from seatrial.usercode.code import Code
from seatrial.util.digest import digest
from seatrial.util.wording import shorten

IS_WINDOWS = sys.platform == "win32"
CONSOLE_ENCODING = "oem"  # what Windows' own programs print in

# On Windows a backslash is part of a path, and so is an apostrophe unless it encloses a word.
_WINDOWS_WORD = re.compile(r"""'[^']*'(?!\S)|(?:"[^"]*"|[^\s"])+|\"""")

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".php", ".jar")


class Program:
    """A command line, which runs in the suite's folder. `setting` names it in messages."""

    def __init__(self, command: str, folder: Path, setting: str) -> None:
        try:
            program, *arguments = _words_of(command)
        except ValueError:
            raise InputError(f"`{setting}` needs a command, with its quotes closed.") from None
        self._command = [_find(program, folder), *arguments]
        self._folder = folder
        self._variables = {"PYTHONIOENCODING": "utf-8"} | dict(os.environ)

    @property
    def code(self) -> str | None:
        """A hash of the project's scripts that the command names, with all that Python's import."""
        files = [self._folder / word for word in self._command]
        own = [each for each in files if each == files[0] or each.suffix in _SCRIPTS]
        hashes = [
            Code(file, "", self._folder).whole
            if file.suffix == ".py"
            else digest(file.read_bytes())
            for file in own
            if file.is_relative_to(self._folder) and file.is_file() and not file.is_symlink()
        ]
        return digest(hashes, 8) if hashes else None

    async def run(self, given: bytes = b"") -> str:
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
            if not process.is_closed:
                _end_with_children(transport.get_pid())
            transport.close()
            await process.exited.wait()
        if len(process.stdout) > MAX_REPLY_BYTES:
            raise TrialError("the program's output is over the limit of 64 MB.")
        if code := transport.get_returncode():
            last_words = _decoded(process.stderr).strip().rpartition("\n")[2]
            raise TrialError(f"the program exited with {code}: {shorten(last_words, 2000)}")
        return _decoded(process.stdout)


def _words_of(command: str) -> list[str]:
    if not IS_WINDOWS:
        return shlex.split(command)
    words = _WINDOWS_WORD.findall(command)
    if '"' in words:
        raise ValueError("a quote is not closed")
    return [word[1:-1] if re.fullmatch("'.*'", word) else word.replace('"', "") for word in words]


def _find(program: str, folder: Path) -> str:
    """Return the file of a program that is on the PATH, or at a path from the folder."""
    is_path = Path(program).name != program
    name = str(folder / program) if is_path else program
    endings = os.environ.get("PATHEXT", ".EXE").split(";") if IS_WINDOWS and is_path else []
    for ending in (*endings, ""):
        if found := shutil.which(name + ending):
            return found
    raise InputError(f"`{program}` is not a program. Check the path, and that it can be run.")


def _end_with_children(process: int) -> None:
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
