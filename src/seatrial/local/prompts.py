"""A request as a language model takes it: its `params`, and its tokens, alone or in a tree."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from jinja2 import TemplateError
from msgspec import Meta, Struct

from seatrial.errors import TrialError
from seatrial.model.trial import Request
from seatrial.settings.build import Amount, Count, Positive, build
from seatrial.text.sequences import shared_length
from seatrial.util.wording import shorten

Tokens = list[int]

_ALIASES = dict.fromkeys(("max_new_tokens", "max_completion_tokens"), "max_tokens")
# Templates that state today's date would otherwise give another prompt every day.
_NO_CLOCK = {"date_string": "1 Jan 2025", "strftime_now": lambda _: "1 Jan 2025"}


class Decoding(Struct, frozen=True):
    """How a reply's tokens are picked, and when it ends."""

    max_tokens: Positive | None = None
    temperature: Amount = 0.0
    top_p: Annotated[float, Meta(ge=0.001, le=1)] = 1.0
    top_k: Count = 0
    seed: int = 0
    stop: list[str] = []
    logprobs: bool | None = None  # by default, where there are choices


def decoding_from(params: dict[str, Any]) -> Decoding:
    """Validate a target's `params`, accepting the other names for `max_tokens`."""
    named = {_ALIASES.get(key, key): value for key, value in params.items()}
    return build(Decoding, named, "a local model's `params`")


class Span(NamedTuple):
    """A sequence, whose tokens from `start` on are to be scored."""

    tokens: Tokens
    start: int


class Prompt(NamedTuple):
    """A request as tokens, fitted to the window."""

    tokens: Tokens
    spans: list[Span]  # to score; none if a reply is to be written
    dropped: int = 0  # examples


class Encoder:
    """Encodes requests for one tokenizer, through its chat template if `chat` and it has one."""

    def __init__(self, tokenizer: Any, window: int, *, chat: bool) -> None:
        self._tokenizer = tokenizer
        self._window = window
        self._is_chat = chat and bool(tokenizer.chat_template)
        start = tokenizer.bos_token_id
        self._opening = [start] if tokenizer.encode("a")[:1] == [start] else []
        self._start = tokenizer.eos_token_id if start is None else start

    def fit(self, request: Request, room: int) -> Prompt:
        """Encode a request with as many of its examples as leave `room` for the reply.

        The case is never cut: if it does not fit alone, this raises TrialError.
        """
        if request.is_plain_text:
            return self._plain_text(request.prompt)
        for dropped in range(len(request.cuts) or 1):
            prompt = self._encode(request.without_examples(dropped))
            longest = max((len(span.tokens) - 1 for span in prompt.spans), default=0)
            if max(longest, len(prompt.tokens) + room) <= self._window:
                return prompt._replace(dropped=dropped)
        takes = f"{len(prompt.tokens):,} tokens"
        if dropped:
            takes += " with no examples"
        if room:
            needs = f"{room:,} more for the reply"
            cure = "Shorten it, or lower `max_tokens`."
        else:
            needs = f"{longest + 1:,} with a choice"
            cure = "Shorten it."
        window = f"the model's window is {self._window:,}"
        raise TrialError(f"the prompt takes {takes}, and {needs}, but {window}. {cure}")

    def _encode(self, request: Request) -> Prompt:
        """Encode a request as it stands, with a span for each option that is to be scored."""
        text = self._rendered(request) if self._is_chat else request.as_text
        if not request.scoring:
            return Prompt(self._tokens([text])[0], [])
        # A template's own line break is the gap before a reply, as the model was trained on it.
        gap = "" if self._is_chat and text.endswith("\n") else " "
        text = text.rstrip(" ")
        tokens, *wholes = self._tokens([text, *(text + gap + o for o in request.scoring.options)])
        # Tokens can merge across the boundary, so the options start where the tokens differ.
        start = min(shared_length([tokens, *wholes]), min(map(len, wholes)) - 1)
        if start == 0:
            wholes = [[self._start, *whole] for whole in wholes]
            start = 1
        return Prompt(tokens[:start], [Span(whole, start) for whole in wholes])

    def _plain_text(self, text: str) -> Prompt:
        """Split a text to score into one span a window.

        The last span reaches back, so that it too has a full window.
        """
        tokens = [self._start, *self._tokenizer.encode(text, add_special_tokens=False)]
        spans = []
        for first in range(1, len(tokens), self._window):
            end = min(first + self._window, len(tokens))
            begin = max(end - self._window - 1, 0)
            spans.append(Span(tokens[begin:end], first - begin))
        return Prompt([], spans)

    def _rendered(self, request: Request) -> str:
        """Return the request's messages as the chat template writes them."""
        options = {"tokenize": False, "add_generation_prompt": True} | _NO_CLOCK
        try:
            return str(self._tokenizer.apply_chat_template(request.messages, **options))
        except TemplateError as error:
            reason = shorten(str(error), 200)
            cure = "Change them, or set `chat: false`."
            raise TrialError(f"the chat template refuses the messages: {reason}. {cure}") from None

    def _tokens(self, texts: list[str]) -> list[Tokens]:
        """Encode each text, with exactly one start token if the tokenizer adds one.

        A template may have written that token already.
        """
        encoded = self._tokenizer(texts, add_special_tokens=False, return_attention_mask=False)
        opening = self._opening
        return [
            (each if each[:1] == opening else opening + each) or [self._start]
            for each in encoded["input_ids"]
        ]


class Tree:
    """A prefix tree of token sequences, with a node for each token.

    Nodes are numbered depth first, so `a` is an ancestor of `b` when `a <= b < ends[a]`.
    """

    def __init__(self, sequences: Sequence[Tokens]) -> None:
        self.tokens: Tokens = []
        self.depths: list[int] = []
        self.ends: list[int] = []
        self.paths: list[list[int]] = [[] for _ in sequences]  # each sequence's nodes
        self.first = min(sequences)
        previous: Tokens = []
        path: list[int] = []
        for index in sorted(range(len(sequences)), key=sequences.__getitem__):
            sequence = sequences[index]
            size = len(self.tokens)
            shared = shared_length([previous, sequence])
            self._close(path[shared:])
            self.tokens += sequence[shared:]
            self.depths += range(shared, len(sequence))
            self.ends += [0] * (len(sequence) - shared)
            path = self.paths[index] = [*path[:shared], *range(size, len(self.tokens))]
            previous = sequence
        self._close(path)

    def __len__(self) -> int:
        return len(self.tokens)

    def _close(self, nodes: list[int]) -> None:
        """Record that these nodes will get no more descendants."""
        for node in nodes:
            self.ends[node] = len(self.tokens)
