"""What a function, a program and a service share: `record`, `setup`, and how they are cached."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from seatrial.errors import FatalError, TrialError
from seatrial.masking.secrets import learn_variables
from seatrial.model.trial import Reply, Request
from seatrial.recording.tape import TAPE
from seatrial.settings.build import as_text, build, build_short, convert
from seatrial.targets.base import INCIDENTAL, Options, Spec, Target, TargetContext
from seatrial.targets.recorder import SETTING_UP, Recorder, Settings, Watch
from seatrial.usercode.contexts import entered, given

if TYPE_CHECKING:
    from seatrial.targets.recorder.gateway import Gateway


class Setup(Struct, omit_defaults=True):
    """The context managers of `setup`."""

    run: Any = None  # around the whole run
    each: Any = None  # around each trial


class ApplicationOptions(Options, kw_only=True):
    """The options of the user's own code."""

    record: Any = None  # true, or its Settings
    setup: Any = None  # a function, or a Setup


class Application(Target):
    """The user's own code. Not every change to it is seen, so only a `version` has it cached."""

    options_type = ApplicationOptions
    options: ApplicationOptions
    is_another_process = True

    def __init__(
        self, name: str, spec: Spec, options: ApplicationOptions, context: TargetContext
    ) -> None:
        super().__init__(name, spec, options, context)
        if isinstance(options.record, dict):
            options.record = build(Settings, options.record, "`record`")
        elif options.record is not None:
            options.record = convert(options.record, bool, "`record`")
        if options.record:
            self.record_with(options.record if options.record is not True else Settings())
        written = build_short(Setup, options.setup, "`setup`")
        self._around_all, self._around_each = (
            each
            and context.project.find(
                each if callable(each) else as_text(each, "`setup`").removeprefix("python:")
            )
            for each in (written.run, written.each)
        )
        self.has_setup = bool(written.run or written.each)
        self.variables: dict[str, Any] = {}  # that every trial has
        self._gateway: Gateway | None = None
        self._life: asyncio.Task[None] | None = None

    def record_with(self, settings: Settings) -> None:
        self.recorder = Recorder(settings, self.options.version, self.environment, self.counts)
        self.key_variables = self.recorder.key_variables
        if not self.is_another_process:
            from seatrial.targets.recorder import clients

            clients.install()

    def cache_key(self, request: Request) -> object | None:
        # A stored turn would be missing from the session that the next turn goes on with.
        is_a_turn = self.keeps_sessions and request.conversation_id
        if self.options.version is None or is_a_turn or self.recorder or self.has_setup:
            return None
        settings = {key: value for key, value in self.describe().items() if key not in INCIDENTAL}
        variables = request.vars if self.reads_vars else None
        return [settings, request.messages, variables, request.params]

    async def prepare(self) -> None:
        if self._life is None:
            self._ready = asyncio.get_running_loop().create_future()
            self._ending = asyncio.Event()
            context = contextvars.copy_context()
            context.run(TAPE.set, None)  # what it starts outlives the trial that came first
            context.run(SETTING_UP.set, self.recorder)
            self._life = asyncio.create_task(self._live(), context=context)
        if not self._ready.done():
            await asyncio.wait([self._ready, self._life], return_when=asyncio.FIRST_COMPLETED)
        if not self._ready.done():
            await self._life

    async def _live(self) -> None:
        """Hold what the whole run needs, in one task from start to end."""
        try:
            async with AsyncExitStack() as held:
                await self.open(held)
                self._ready.set_result(None)
                await self._ending.wait()
        except TrialError as error:
            raise FatalError(str(error)) from None

    async def open(self, held: AsyncExitStack) -> None:
        """Enter what lasts for the whole run."""
        if self._around_all:
            self.variables |= await held.enter_async_context(self._set_up(self._around_all, {}))
        if self.recorder and self.is_another_process:
            from seatrial.targets.recorder.gateway import Gateway

            self._gateway = Gateway(self.environment, self.recorder.settings.variables)
            await held.enter_async_context(self._gateway.serving())

    @asynccontextmanager
    async def around_a_trial(self, variables: dict[str, Any]) -> AsyncIterator[dict[str, Any]]:
        await self.prepare()
        if not self._around_each:
            yield self.variables
            return
        async with self._set_up(self._around_each, variables | self.variables) as own:
            yield self.variables | own

    @asynccontextmanager
    async def _set_up(
        self, function: Any, variables: dict[str, Any]
    ) -> AsyncIterator[dict[str, Any]]:
        async with entered(given(function, variables), "`setup`", self.options.timeout) as value:
            own = {str(k): v for k, v in value.items()} if isinstance(value, Mapping) else {}
            learn_variables({name: each for name, each in own.items() if isinstance(each, str)})
            yield own

    @contextmanager
    def through_the_gateway(self, watch: Watch | None = None) -> Iterator[dict[str, str]]:
        """Give the variables for a process whose calls are this watch's, or else the open one's."""
        if self._gateway is None:
            yield {}
            return
        with self._gateway.admitting(lambda: watch) as variables:
            yield variables

    async def call(self, request: Request) -> Reply:
        if self.recorder is None:
            return await self.answer(request)
        with self.recorder.watching(request) as watch:
            reply = await self.answer(request)
        return watch.added_to(reply)

    async def answer(self, request: Request) -> Reply:
        raise NotImplementedError

    async def close(self) -> None:
        if life := self._life:
            self._life = None
            self._ending.set()
            if not self._ready.done():
                life.cancel()
            await asyncio.gather(life, return_exceptions=True)
