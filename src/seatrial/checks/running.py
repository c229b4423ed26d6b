"""The checks that run a reply: as a query on a database, or as code under the user's tests."""

import asyncio
import os
import re
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path, PurePath
from typing import Annotated, Any, Self
from weakref import WeakKeyDictionary

from msgspec import Meta
from msgspec.structs import replace

from seatrial.checks.base import Check, CheckContext, Grade, Render
from seatrial.errors import InputError, TrialError
from seatrial.model.suite import Case
from seatrial.settings.build import Positive, build_short
from seatrial.usercode.programs import IS_WINDOWS, Program, refuse_a_shell, run_to_its_end
from seatrial.usercode.project import Project
from seatrial.util.digest import settings_but
from seatrial.util.files import shown
from seatrial.util.wording import plural, quote

Seconds = Annotated[float, Meta(ge=0.001, le=3600)]
Row = tuple[Any, ...]

MOST_ROWS = 100_000
MOST_BYTES = 100 * 1024**2  # of a query's result
MOST_PAIRINGS = 10_000  # of columns, that are tried
MOST_PRINTED = 1024**2
GUARDS = Path(__file__).with_name("guards")

_FENCED = re.compile(r"(?ms)^([ \t]*)(`{3,}|~{3,})[ \t]*([\w+#-]*)[^\n`]*\n(.*?)(?:\2|\Z)")
_NO_CODE = ("bash", "sh", "shell", "console", "text", "output", "plaintext", "json")
_READS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_NESTED = re.compile(r"""'[^']*'|"[^"]*"|--.*|\([^()]*\)""")
_HARMLESS_VARIABLES = ("PATH", "LANG", "LC_ALL", "TZ", "SYSTEMROOT", "PATHEXT", "VIRTUAL_ENV")
_cores = WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore]()


def code_in(reply: str, suffix: str) -> str:
    """Return the first fenced block of a reply that is code for such a file, or else all of it."""
    blocks = [(each[3].lower(), each[1], each[4]) for each in _FENCED.finditer(reply)]
    own = [each for each in blocks if each[0] not in _NO_CODE or each[0] in (suffix, f"ba{suffix}")]
    if not (own or blocks):
        inline = re.fullmatch(r"(?s)\s*`+(?:sql\s)?(.*?)`+\s*", reply)
        return inline[1] if inline else reply
    _, indent, code = (own or blocks)[0]
    return re.sub(f"(?m)^{indent}", "", code)


def _a_core() -> asyncio.Semaphore:
    """Return the line for a core. With more at once, a time limit would measure the crowd."""
    return _cores.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(os.cpu_count() or 1))


class _Runs(Check, frozen=True):
    """A check whose paths start from the suite's folder, which is no part of its identity."""

    is_self_contained = False
    knows_the_answer = True

    @classmethod
    def create(cls, argument: Any, project: Project) -> list[Self]:
        return [build_short(cls, argument, f"`{cls.name}`", folder=project.folder)]

    @property
    def identity(self) -> object:
        return settings_but(self, ("folder",))


class Sql(_Runs, frozen=True, kw_only=True):
    """Passes a query whose result is that of the expected one, in any order of columns."""

    name = "sql"
    reads_expected = True
    database: str
    timeout: Seconds = 10.0
    folder: Path

    def filled_in(self, render: Render) -> Self:
        return replace(self, database=render(self.database, str))

    def validate(self, case: Case) -> None:
        super().validate(case)
        if not (self.folder / self.database).is_file():
            name = shown(self.folder / self.database)
            raise InputError(f"there is no database {name}. Paths are relative to the suite.")
        for query in case.answers:
            try:
                self._rows(f"EXPLAIN {query}")
            except sqlite3.Error as error:
                raise InputError(
                    f"the expected query does not run on {self.database}: {error}."
                ) from None

    async def examine(self, ctx: CheckContext) -> Grade:
        async with _a_core():
            return await asyncio.to_thread(self._grade, code_in(ctx.final, "sql"), ctx.case.answers)

    def _grade(self, query: str, references: list[str]) -> Grade:
        try:
            wanted = [(self._rows(each), _is_ordered(each)) for each in references]
        except sqlite3.Error as error:
            raise TrialError(f"the expected query failed: {error}.") from None
        try:
            rows = self._rows(query)
        except (sqlite3.Error, ValueError) as error:
            return Grade(0, f"the query fails: {error}", readable=False)
        if any(_are_alike(rows, *each) for each in wanted):
            return Grade(1, f"gives the expected {plural(len(rows), 'row')}")
        first = wanted[0][0]
        if _are_alike(rows, first, is_ordered=False):
            return Grade(0, "gives the expected rows in another order")
        return Grade(0, f"gives {_some_of(rows)}, and not {_some_of(first)}")

    def _rows(self, query: str) -> list[Row]:
        """Return the result of a query, which can read this database and nothing else."""
        address = f"{(self.folder / self.database).resolve().as_uri()}?mode=ro"
        deadline = time.monotonic() + self.timeout
        with closing(sqlite3.connect(address, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_BYTES // 10)
            with suppress(sqlite3.Error):  # their first use declares a table, which is no read
                database.execute("SELECT 1 FROM json_each('1'), json_tree('1')").fetchall()
            database.set_authorizer(lambda action, *_: int(action not in _READS))
            database.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
            rows = []
            size = 0
            try:
                for row in (cursor := database.execute(query.strip().rstrip("; \n"))):
                    rows.append(tuple(float(f"{e:.12g}") if type(e) is float else e for e in row))
                    size += sum(len(each) for each in row if isinstance(each, str | bytes))
                    if len(rows) > MOST_ROWS or size > MOST_BYTES:
                        raise sqlite3.Error(f"it gives over {MOST_ROWS:,} rows or 100 MB")
            except sqlite3.OperationalError:
                if time.monotonic() > deadline:
                    raise sqlite3.Error(f"it takes over {self.timeout:g} s") from None
                raise
            if cursor.description is None:
                raise sqlite3.Error("it selects nothing")
        return rows


def _is_ordered(query: str) -> bool:
    """Whether a query orders its own rows, and not only those of a subquery or a window."""
    while (outer := _NESTED.sub(" ", query)) != query:
        query = outer
    return bool(re.search(r"(?i)\border\s+by\b", query))


def _are_alike(rows: list[Row], wanted: list[Row], is_ordered: bool) -> bool:
    """Whether some order of its columns makes one result the other. Repeated rows count."""
    if len(rows) != len(wanted) or not rows or len(rows[0]) != len(wanted[0]):
        return rows == wanted
    form: Any = list if is_ordered else Counter
    columns, targets = (list(zip(*each, strict=True)) for each in (rows, wanted))

    def pairings(chosen: list[int]) -> Iterator[bool]:
        so_far = form(zip(*(columns[at] for at in chosen), strict=True))
        fits = so_far == form(zip(*targets[: len(chosen)], strict=True))
        yield fits and len(chosen) == len(columns)
        free = {columns[at]: at for at in range(len(columns)) if fits and at not in chosen}
        for at in free.values():
            yield from pairings([*chosen, at])

    return any(islice(pairings([]), MOST_PAIRINGS))


def _some_of(rows: list[Row]) -> str:
    return f"{plural(len(rows), 'row')} ({quote(rows[:3], 80)[1:].removesuffix(']')})"


class Code(_Runs, frozen=True, kw_only=True):
    """Writes the reply's code into a fresh folder, and passes if a command then exits with 0."""

    name = "program"
    write: str
    run: str
    files: dict[str, str] = {}
    before: str = ""  # code to put in front of the reply's
    prints: str = ""  # what the command must print, to show that it ran to its end
    timeout: Seconds = 10.0
    memory: Positive = 1024  # MB
    folder: Path

    def __post_init__(self) -> None:
        for name in (self.write, *self.files):
            if PurePath(name).anchor or ".." in PurePath(name).parts or not PurePath(name).name:
                raise InputError(f"`program` writes only inside its own folder, and not {name}.")
        if self.write in self.files:
            raise InputError(f"{self.write} is for the reply, so it cannot be among `files` too.")

    def filled_in(self, render: Render) -> Self:
        files = {name: render(text, str) for name, text in self.files.items()}
        return replace(self, files=files, before=render(self.before, str))

    def validate(self, case: Case) -> None:
        if "{{" in self.run:
            raise InputError("`run` takes no variables. Put them in one of `files`.")
        self._command()

    def _command(self) -> list[str]:
        refuse_a_shell(self.run, "run")
        is_written = self.run.partition(" ")[0].removeprefix("./") in (self.write, *self.files)
        command = self.run.split() if is_written else Program(self.run, self.folder, "run").command
        limits = f'{{ ulimit -d {self.memory * 1024}; ulimit -f 204800; }} 2>/dev/null; exec "$@"'
        return command if IS_WINDOWS else ["sh", "-c", limits, "sh", *command]

    async def examine(self, ctx: CheckContext) -> Grade:
        code = code_in(ctx.final, PurePath(self.write).suffix[1:])
        files = self.files | {self.write: f"{self.before}\n{code}" if self.before else code}
        async with _a_core():
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
                folder = Path(name).resolve()
                for file, text in files.items():
                    (folder / file).parent.mkdir(parents=True, exist_ok=True)
                    (folder / file).write_text(text, "utf-8")
                    (folder / file).chmod(0o700)
                return await self._run_in(folder)

    async def _run_in(self, folder: Path) -> Grade:
        variables = {name: os.environ[name] for name in _HARMLESS_VARIABLES if name in os.environ}
        variables |= dict.fromkeys(("HOME", "TMPDIR", "TEMP"), str(folder))
        variables |= {
            "PYTHONHASHSEED": "0",
            "PYTHONUTF8": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONPATH": str(GUARDS),
            "NODE_OPTIONS": f'--require "{(GUARDS / "early_exit.cjs").as_posix()}"',
            "SEATRIAL_REPLY": str(folder / self.write),
        }
        try:
            async with asyncio.timeout(self.timeout):
                ended = await run_to_its_end(
                    self._command(), folder, variables, b"", MOST_PRINTED, leaves_nothing=True
                )
        except TimeoutError:
            return Grade(0, f"does not finish within {self.timeout:g} s")
        if ended.code is None:
            return Grade(0, "prints over 1 MB")
        if ended.code:
            said = ended.last_words or ended.stdout.strip().rpartition("\n")[2]
            return Grade(0, f"exits with {ended.code}: {said.replace(str(folder), '.')[:300]}")
        if self.prints not in ended.stdout + ended.stderr:
            return Grade(0, f"ends before it prints {quote(self.prints)}")
        return Grade(1, "the command passes")
