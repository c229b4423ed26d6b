"""`start`: runs the user's service for as long as a command needs it, and always ends it."""

import asyncio
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
import weakref
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from msgspec import Struct

from seatrial.errors import FatalError, InputError
from seatrial.targets.base import Seconds
from seatrial.usercode.programs import IS_WINDOWS, Program, end_with_children
from seatrial.util.network import is_this_machine

PORT = re.compile(r"\{\{\s*port\s*\}\}")
GRACE_SECONDS = 3
LOG_LINES = 20


class Start(Struct, omit_defaults=True):
    """The settings of `start`."""

    run: str
    ready: str | None = None  # a path that answers once it is; by default, any connection shows it
    timeout: Seconds = 60.0
    folder: str = "."


class Started:
    """A service that is to listen at an address, on a port of its own unless that names one."""

    def __init__(self, start: Start, address: str, folder: Path) -> None:
        parts = urlsplit(PORT.sub("0", address))
        self._host = parts.hostname or ""
        if not is_this_machine(self._host):
            raise InputError(
                "`start` runs a service on this machine, so its address is like "
                "http://127.0.0.1:{{ port }}/chat."
            )
        holder = socket.socket()  # which keeps a free port until the service is to take it
        self._let_go = weakref.finalize(self, holder.close)
        holder.bind(("127.0.0.1", 0))
        self.port: int = holder.getsockname()[1] if PORT.search(address) else parts.port or 80
        self._start = start
        self._folder = folder / start.folder
        if not self._folder.is_dir():
            raise InputError(f"`start` has no folder {start.folder}. It is relative to the suite.")
        self._program = Program(PORT.sub(str(self.port), start.run), self._folder, "start")
        self._root = (
            f"{parts.scheme}://{parts.netloc.rpartition('@')[2].rsplit(':', 1)[0]}:{self.port}"
        )

    @asynccontextmanager
    async def running(self, variables: Mapping[str, str]) -> AsyncIterator[None]:
        if await self._is_listening():
            raise FatalError(
                f"port {self.port} is in use, so another service would answer. End that, or write "
                "{{ port }} in the address."
            )
        with ExitStack() as resources:
            self._log = resources.enter_context(tempfile.TemporaryFile())
            own = {"PYTHONUNBUFFERED": "1", **os.environ, **variables, "PORT": str(self.port)}
            self._let_go()
            try:
                self._process = process = subprocess.Popen(
                    self._program.command,
                    cwd=self._folder,
                    env=own,
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except OSError as error:
                raise FatalError(f"`start` cannot run its command: {error.strerror}.") from None
            resources.callback(_end, process)
            if not IS_WINDOWS:  # its stdin closes even if seatrial is killed outright
                watch = ["sh", "-c", 'read _ || kill -9 "-$0"', str(process.pid)]
                watcher = subprocess.Popen(watch, stdin=subprocess.PIPE, start_new_session=True)
                resources.callback(watcher.communicate, b"\n")
            await self._wait_until_ready()
            yield

    async def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + self._start.timeout
        while not (await self._is_listening() and await self._is_ready()):
            if problem := self.death():
                raise FatalError(problem)
            if time.monotonic() > deadline:
                wanted = f"answer {self._start.ready}" if self._start.ready else "listen"
                raise FatalError(
                    f"the service did not {wanted} on port {self.port} within "
                    f"{self._start.timeout:g} s. It is given the port as PORT, and the limit is "
                    f"`start.timeout`. {self._last_lines()}"
                )
            await asyncio.sleep(0.05)

    def death(self) -> str | None:
        """Say how the service ended, if it has."""
        if (code := self._process.poll()) is None:
            return None
        return f"the service exited with {code}. {self._last_lines()}"

    def _last_lines(self) -> str:
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 3000, 0))
        lines = self._log.read().decode(errors="replace").strip().splitlines()[-LOG_LINES:]
        return "Its log ends:\n" + "\n".join(lines) if lines else "Its log is empty."

    async def _is_listening(self) -> bool:
        with suppress(OSError):
            _, writer = await asyncio.open_connection(self._host, self.port)
            writer.close()
            return True
        return False

    async def _is_ready(self) -> bool:
        import aiohttp

        if self._start.ready is None:
            return True
        url = urljoin(self._root, urlsplit(self._start.ready).path)
        limit = aiohttp.ClientTimeout(total=5)
        with suppress(aiohttp.ClientError, OSError):
            async with aiohttp.request(
                "GET", url, allow_redirects=False, timeout=limit
            ) as response:
                return response.status < 400
        return False


def _end(process: subprocess.Popen[bytes]) -> None:
    """Ask a service to end, and then end whatever is left of it."""
    if not IS_WINDOWS:
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(GRACE_SECONDS)
    end_with_children(process.pid)
    process.wait()
