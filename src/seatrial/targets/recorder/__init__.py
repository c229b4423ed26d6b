"""`record`: sees each call that an application makes to a model, and gives it to its trial."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from seatrial.errors import TransientError, TrialError
from seatrial.masking.secrets import NO_KEY
from seatrial.model.calls import NEEDS_A_KEY
from seatrial.model.suite import all_text
from seatrial.model.tools import ToolCall
from seatrial.model.trial import TOKEN_LIMIT, Reply, Request
from seatrial.recording.keys import usual_keys, variables_behind
from seatrial.recording.tape import TAPE, Tape
from seatrial.settings.environment import Environment
from seatrial.targets.recorder import formats
from seatrial.targets.recorder.exchange import REFUSAL, Answer, Exchange, Sent
from seatrial.targets.recorder.formats import Results
from seatrial.text.objects import structure_of
from seatrial.usercode.patterns import compile_pattern
from seatrial.util.digest import digest

UNPLACED = "some of its calls to a model could not be given to a trial. Set `concurrency: 1`"

WATCH: ContextVar["Watch | None"] = ContextVar("watch", default=None)
SETTING_UP: ContextVar["Recorder | None"] = ContextVar("setting_up", default=None)

_ANSWER_TOOL = re.compile(r"final_result(_\w+)?")  # by which pydantic-ai's agents give an object
# How the three frameworks, and most loops, tell a model that its call failed.
_FAILURE = re.compile(
    r"(?s)An error occurred while (running|parsing).*|Error invoking tool .*"
    r'|\{\s*"error": ?("[^"]|\{).*|(Error|ERROR): .*'
    r"|.*(Fix the errors and try again|Please fix your mistakes)\.?\s*"
)
_CARRY_KEYS = ("authorization", "x-api-key", "api-key")
_open: list["Watch"] = []


class Settings(Struct, omit_defaults=True):
    """The settings of `record`."""

    ignore: list[str] = []  # patterns for what may differ in a request that is still the same
    not_tools: list[str] = []  # names by which a model only gives its answer
    variables: list[str] = []  # the application's own, from which it takes a model's address


class Recorder:
    """Watches one application. `counts` has its live, replayed and unplaced calls."""

    def __init__(
        self,
        settings: Settings,
        version: str | None,
        environment: Environment,
        counts: Counter[str],
    ) -> None:
        self.settings = settings
        self.counts = counts
        self.refusals = Counter[int]()  # by status: answers given after a model's call had failed
        self.is_serial = False  # it has one trial at a time, whose every call must be
        self.by = ""  # its name, if it is a judge
        self.key_variables = usual_keys(environment)
        self._version = version
        self._environment = environment
        self._prompts = deque[str](maxlen=4)
        self._credentials: set[str] = set()
        self._ignored = {
            f"[ignored {digest(each, 8)}]": compile_pattern(each, "`record.ignore`")
            for each in settings.ignore
        }

    @contextmanager
    def watching(self, request: Request) -> Iterator["Watch"]:
        """Give the calls that are made within this to the current trial, which asks this."""
        self._prompts.append(request.prompt)
        tape = TAPE.get() or Tape()
        watch = Watch(self, tape, request.waiting)
        made_before = len(tape.entries)
        _open.append(watch)
        token = WATCH.set(watch)
        try:
            yield watch
        except TrialError as error:
            if isinstance(error, TransientError):  # it will start again
                del tape.entries[made_before:]
            if not tape.lacks_key:
                # A service hides the cause behind a 500 of its own.
                cause = watch.exchanges[-1].complaint if watch.exchanges else None
                if cause and str(error).startswith("HTTP 5"):
                    error.args = (f"its model answered {cause} It then gave {error}",)
                raise
        finally:
            WATCH.reset(token)
            _open.remove(watch)
        if tape.lacks_key:  # even if the application has made up for it
            raise TrialError(NEEDS_A_KEY)

    def exchange(self, sent: Sent, content: bytes, tape: Tape) -> Exchange:
        ignoring = self._without_the_ignored if self._ignored else None
        asked = sent.asked(self._version, ignoring, self.by) if tape.is_kept else None
        exchange = Exchange(sent, content, tape, asked and tape.begin(asked))
        keys = {value for name, value in sent.headers.items() if name.lower() in _CARRY_KEYS}
        if not keys <= self._credentials:
            self._credentials |= keys
            self.key_variables |= variables_behind(keys, self._environment)
            for key in keys:
                self._environment.keep_secret(key.rpartition(" ")[2])
        return exchange

    def is_late(self, body: Any) -> bool:
        """Whether a request is about what an earlier trial asked, and not the current one."""
        *earlier, current = self._prompts
        text = all_text(body)
        return current not in text and any(len(e) > 10 and e in text for e in earlier)

    def _without_the_ignored(self, text: str) -> str:
        for mark, pattern in self._ignored.items():
            text = pattern.replace(text, mark)
        return text


class Watch:
    """The calls that an application makes while it answers once."""

    def __init__(self, recorder: Recorder, tape: Tape, waiting: list[ToolCall]) -> None:
        self.recorder = recorder
        self.tape = tape
        self.exchanges: list[Exchange] = []
        self.is_paused = False  # its agent has stopped to have a call approved
        self.results: Results = {}  # those that its agent has, which no model may have seen
        self._waiting = waiting
        self._unseen: str | None = None

    def lose(self, why: str) -> None:
        """Note that there was a call which will not be among these."""
        self._unseen = why
        self.tape.is_live = True

    def added_to(self, reply: Reply) -> Reply:
        """Return an application's reply with its calls to models, and their calls to tools."""
        for each in self.exchanges:
            each.end()
            if not (each.reply or each.has_failed):
                self.lose("one of its calls to a model did not finish")
        # A 400 is about the one request, as from a filter, and is the application's to handle.
        if self.exchanges and self.exchanges[-1].status not in (0, 200, 400):
            self.recorder.refusals[self.exchanges[-1].status] += 1
        if self._unseen:
            return replace(reply, unseen=self._unseen)
        calls = [each.reply for each in self.exchanges if each.reply]
        if not (calls or self._waiting):
            return replace(reply, model_calls=[])
        seen = list(self._tool_calls())
        made = [(call.name, call.arguments) for call in seen]
        own = [call for call in reply.tool_calls or () if (call.name, call.arguments) not in made]
        last = calls[-1] if calls else Reply("")
        was_cut = last.cut_short == TOKEN_LIMIT and last.text.strip() in reply.output
        cut_short = reply.cut_short or (TOKEN_LIMIT if was_cut else None)
        return replace(reply, model_calls=calls, tool_calls=seen + own, cut_short=cut_short)

    def _tool_calls(self) -> Iterator[ToolCall]:
        """Yield each call that a model asked for, with the result that a later request gave it."""
        requests = [formats.messages_in(e.sent.body, e.sent.format) for e in self.exchanges]
        results = [*map(formats.results_in, requests), self.results]
        for call in self._waiting:
            if not (resumed := self._with_result(call, results)).is_waiting:
                yield replace(resumed, was_paused=True)
        not_tools = self.recorder.settings.not_tools
        for at, exchange in enumerate(self.exchanges):
            for call in (exchange.reply.tool_calls if exchange.reply else None) or ():
                if not (call.name in not_tools or _ANSWER_TOOL.fullmatch(call.name)):
                    yield self._with_result(call, results[at + 1 :])

    def _with_result(self, call: ToolCall, later: list[Results]) -> ToolCall:
        if (found := next((each[call.id] for each in later if call.id in each), None)) is None:
            return replace(call, outcome="not approved") if self.is_paused else call
        text, is_an_error = found
        result = text if (parsed := structure_of(text)) is None else parsed
        has_failed = is_an_error or _FAILURE.fullmatch(text)
        return replace(call, result=result, outcome="failed" if has_failed else "done")


def intercept(
    watch: Watch | None, method: str, url: str, headers: Mapping[str, str], content: bytes
) -> Exchange | Answer | None:
    """Return a request's answer, or the exchange to feed it to. None means that it is to go on."""
    path = urlsplit(url).path
    body: Any = None
    if method.upper() == "POST" and content.lstrip()[:1] == b"{":
        with suppress(ValueError, RecursionError):
            body = msgspec.json.decode(content)
    format = formats.format_of(path, body)
    lacks_key = NO_KEY in url or any(NO_KEY in value for value in headers.values())
    if not (format or (method.upper() == "POST" and formats.is_another_call(path))):
        return REFUSAL if lacks_key else None
    is_named = watch is not None
    if (watch := _owner(watch)) is None:
        if tape := TAPE.get():
            tape.is_live = True
            tape.lacks_key |= lacks_key
        return REFUSAL if lacks_key else None
    if not is_named and watch.recorder.is_late(body):
        watch.recorder.counts.update(["live", "unplaced"])
        return REFUSAL if lacks_key else None
    exchange = format and watch.recorder.exchange(
        Sent(url, headers, body, format), content, watch.tape
    )
    if exchange:
        watch.exchanges.append(exchange)
    else:
        watch.lose("it called a model in a format that seatrial does not read")
    if exchange and exchange.answer:
        watch.recorder.counts["replayed"] += 1
        return exchange.answer
    watch.tape.is_live = True
    watch.tape.lacks_key |= lacks_key
    watch.recorder.counts["live"] += not lacks_key
    return REFUSAL if lacks_key else exchange


def _owner(named: Watch | None) -> Watch | None:
    """Return the watch that a call belongs to. If it could be any, all of them lose it."""
    if named in (watches := list(_open)):
        return named
    if named is None and (tape := TAPE.get()) and tape.is_open:
        return None  # a check's, and not the application's
    if len(watches) == 1 and watches[0].recorder.is_serial:
        return watches[0]
    if not watches and (recorder := SETTING_UP.get()):
        recorder.counts["live"] += 1
    for each in watches:
        each.lose(UNPLACED)
    for each in watches[:1]:
        each.recorder.counts.update(["live", "unplaced"])
    return None
