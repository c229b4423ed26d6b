"""One trial's calls to models as they are made: answered from the recording, or added to it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial
from os.path import commonprefix
from typing import Any, NamedTuple, Protocol

import msgspec

from seatrial.masking import mask, masked
from seatrial.model.calls import Call, Marks, Miss, Take
from seatrial.model.suite import all_text
from seatrial.model.trial import CheckResult, Trial
from seatrial.recording.stand_ins import StandIns, concealed, restored, with_stand_ins
from seatrial.settings.locations import map_text
from seatrial.util.digest import digest
from seatrial.util.wording import quote

MODEL, SYSTEM, TOOLS = SHOWN = ("model", "system prompt", "tools")  # kept as text, for a diff
PART_DIGITS = 8

_READ_BY_CHECKS = ("state", "context", "sources", "metrics", "metadata", "confidence")

TAPE: ContextVar["Tape | None"] = ContextVar("tape", default=None)

_digest_of_a_setting = lru_cache(64)(digest)  # which most of a run's requests share
_sorted_json = msgspec.json.Encoder(order="sorted", enc_hook=str).encode


class Asked(NamedTuple):
    """A request to a model, in the parts by which two can differ."""

    settings: dict[str, Any]  # by name: all but the messages
    messages: list[Any]
    by: str = ""  # a judge or a simulated user, if not the target
    obstacle: str | None = None  # to its ever being replayed
    shows: bool = False  # its model, system prompt and tools are text, to be kept

    def edited(self, edit: Callable[[str], str]) -> "Asked":
        settings, messages = map_text([self.settings, self.messages], edit)
        return self._replace(settings=settings, messages=messages)

    @property
    def source(self) -> str:
        """The text in which an answer's masked values are looked for."""
        return _sorted_json([self.settings.get(SYSTEM), self.messages]).decode()

    @property
    def parts(self) -> dict[str, Any]:
        numbered = {f"message {at}": each for at, each in enumerate(self.messages, 1)}
        return {k: v for k, v in self.settings.items() if v not in (None, "")} | numbered


@dataclass
class Entry:
    """A call on a tape. It has an `answer` at once if it is replayed."""

    asked: Asked
    call: Call
    answer: Any = None
    is_replayed: bool = False
    is_masked: bool = False


class Whole(Protocol):
    """The recording that a trial's calls are a part of."""

    texts: dict[str, str]

    def embedding(self, key: str) -> Call | None: ...


class Tape:
    """The calls of one trial.

    Given the `recorded` ones, it replays. Unless it `is_kept`, it only notes what befalls them.
    """

    def __init__(
        self,
        recorded: Take | None = None,
        whole: Whole | None = None,
        *,
        is_kept: bool = False,
    ) -> None:
        self.is_kept = is_kept
        self.is_live = False  # some call was sent, or may have been
        self.lacks_key = False
        self.is_open = True
        self.miss: Miss | None = None
        self.entries: list[Entry] = []
        self.stored_responses: dict[str, Any] = {}  # replayed ones, which no server has
        self._recorded = recorded
        self._whole = whole
        self._has_replayed_a_stand_in = False
        self._stand_ins: StandIns = {}
        self._lock = threading.Lock()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = TAPE.set(self)
        try:
            yield
        finally:
            self.is_open = False
            TAPE.reset(token)

    def begin(self, asked: Asked) -> Entry:
        """Note a request, and give it the recorded answer if there is one."""
        with self._lock:
            self._mask_answers()
            if self._stand_ins:
                asked = asked.edited(partial(with_stand_ins, stand_ins=self._stand_ins))
            parts = {
                name: _digest_of_a_setting(part) if type(part) is str else digest(part)
                for name, part in asked.parts.items()
            }
            short = {name: each[:PART_DIGITS] for name, each in parts.items()}
            entry = Entry(asked, Call(digest(parts), short, by=asked.by))
            if self._recorded is not None:
                self._look_up(entry, self._recorded.calls)
            elif asked.obstacle and asked.shows:
                self.miss = self.miss or Miss(asked.obstacle, is_for_good=True)
            self.is_live |= not entry.is_replayed
            self.entries.append(entry)
        return entry

    def _look_up(self, entry: Entry, recorded: list[Call]) -> None:
        left = [each for each in recorded if each.by == entry.call.by]
        for used in (each.call for each in self.entries if each.is_replayed):
            left = [each for each in left if each is not used]
        found = next((e for e in left if e.key == entry.call.key and e.answer is not None), None)
        if (
            found is None
            and self._whole
            and "/embeddings" in str(entry.asked.settings.get("address"))
        ):
            found = self._whole.embedding(entry.call.key)  # any trial may be first to need an index
        if found is None or entry.asked.obstacle:
            self.miss = self.miss or self._miss(entry, left, is_first=not recorded)
            return
        entry.call = found
        entry.answer = restored(found.answer, found.masks, entry.asked.source, self._stand_ins)
        entry.is_replayed = entry.is_masked = True
        self._has_replayed_a_stand_in |= any(isinstance(each, str) for each in found.masks)

    def _miss(self, entry: Entry, left: list[Call], *, is_first: bool) -> Miss:
        """Name the first thing in which a request differs from the likeliest recorded one."""
        asked, new = entry.asked, entry.call.parts
        whose = f"for {asked.by}, " if asked.by else ""
        if asked.obstacle:
            return Miss(whose + asked.obstacle, is_for_good=True)
        if not left:
            return Miss("the recording lacks it" if is_first else f"{whose}there is one more call")
        old = max((each.parts for each in left), key=lambda each: len(each.items() & new.items()))
        name = next((name for name in new | old if new.get(name) != old.get(name)), None)
        if name is None:
            return Miss(f"{whose}its answer could not be recorded")
        part = asked.parts.get(name)
        if name == "address":
            cure = "Set a variable such as OPENAI_BASE_URL as it was for the baseline."
            return Miss(f"{whose}the address differs", cure)
        if name.startswith("message"):
            said = all_text(
                part.get("content") or part.get("output") if isinstance(part, dict) else part
            )
            return Miss(f"{whose}{name} differs", said and f"It is now {quote(mask(said), 120)}.")
        was = self._whole and self._whole.texts.get(old.get(name, ""))
        example = _first_difference(was, mask(part)) if was and isinstance(part, str) else ""
        return Miss(f"{whose}the {name} {'differ' if name == TOOLS else 'differs'}", example)

    def _mask_answers(self) -> None:
        for entry in self.entries:
            if entry.answer is not None and not entry.is_masked:
                call = entry.call
                call.answer, call.masks = concealed(
                    entry.answer, entry.asked.source, self._stand_ins
                )
                entry.is_masked = True

    @property
    def is_replayed(self) -> bool:
        """Whether the target called a model, and every call came from the recording."""
        return not self.is_live and any(not each.call.by for each in self.entries)

    @property
    def is_spoiled(self) -> bool:
        """Whether a stand-in may have led to a live call or a leak, which then means nothing."""
        return self._has_replayed_a_stand_in and self.miss is not None

    def settle(self, trial: Trial, checks: str) -> None:
        """Note in a marked trial what befell its calls. `checks` is their fingerprint."""
        marks = self._recorded.marks if self._recorded else None
        if marks and self.is_replayed and not trial.error:
            is_as_leaky = (trial.leaks, trial.leak_counts) == (marks.leaks, marks.leak_counts)
            if marks.said == self._said(trial, checks):  # only the stand-ins differ
                trial.score, trial.failure, trial.leaks = marks.score, marks.failure, marks.leaks
                trial.leak_counts = marks.leak_counts
                trial.checks = msgspec.convert(marks.checks, list[CheckResult])
            else:  # a stand-in may fail a check that the real value passes
                self.is_live = bool(self._said(trial, checks))
                if self.is_live and trial.leaks and not is_as_leaky:
                    self.miss = Miss("the reply differs")  # the real value may be public
        trial.is_replayed = self.is_replayed
        trial.stand_ins = [value for value, given in self._stand_ins.items() if value == given]
        trial.miss = self.miss

    def take(self, trial: Trial, checks: str, *, is_lazy: bool = False) -> Take | None:
        """Return the calls to keep.

        If it `is_lazy`, a lone call that the trial itself has in full is masked only on `accept`.
        """
        entries = [each for each in self.entries if each.answer is not None or each.asked.shows]
        if not entries:
            return None
        first, *rest = entries
        if is_lazy and first.asked.messages is trial.messages and not (rest or first.is_masked):
            return Take([first.call], is_lazy=True)
        with self._lock:
            self._mask_answers()
        marks = None
        if said := self._said(trial, checks):
            results = masked(msgspec.to_builtins(trial.checks))
            marks = Marks(said, trial.score, trial.failure, trial.leaks, results, trial.leak_counts)
        texts = {
            each.call.parts[name]: each.asked.settings[name]
            for each in entries
            for name in SHOWN
            if each.asked.shows and name in each.call.parts
        }
        return Take([each.call for each in entries], marks, texts)

    def _said(self, trial: Trial, checks: str) -> str:
        """Return a digest of a reply as it is with stand-ins, or nothing if it would have none."""
        if not self._stand_ins:
            return ""
        extras = [getattr(trial.reply, name, None) for name in _READ_BY_CHECKS]
        said = map_text(
            [trial.all_said()[1:], extras], partial(with_stand_ins, stand_ins=self._stand_ins)
        )
        has_any = any(each in all_text(said) for each in self._stand_ins.values())
        return digest([said, checks]) if has_any else ""


def _first_difference(old: str, new: str) -> str:
    if old.split() == new.split():
        return "It has other white space."
    shared = len(commonprefix([old, new]))  # noqa: RUF071
    start = max(old.rfind(" ", 0, max(shared - 15, 0)) + 1, shared - 30)
    return f"It had {quote(old[start:], 60)}, and has {quote(new[start:], 60)}."
