"""A language model: it writes replies, and says how likely a text is."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from threading import Event
from typing import Any, NamedTuple

import transformers

from seatrial.errors import TrialError
from seatrial.local.generation import Draft, PlainDecoder
from seatrial.local.prefix_decoder import SharedDecoder
from seatrial.local.prompts import Decoding, Encoder, Prompt, Span, decoding_from
from seatrial.local.queue import Answer, Model, Running
from seatrial.local.weights import Weights
from seatrial.model.trial import Likelihood, Reply, Request

USUAL_REPLY = 256  # tokens, where `max_tokens` is not set
# Prompts are written together if at least FEWEST_ALIKE open with the same OPENING tokens.
OPENING = 32
FEWEST_ALIKE = 4

_WINDOWS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
_NOT_FINITE = "the model's numbers overflowed. Set `dtype: float32`."


class _Job(NamedTuple):
    """A request as tokens, with `room` for its reply. One with no room is to be scored."""

    request: Request
    prompt: Prompt
    decoding: Decoding
    room: int


class LanguageModel(Model[_Job]):
    """A causal language model, which computes a batch's shared prefixes once where it can."""

    def __init__(self, weights: Weights, running: Running, stop: Event) -> None:
        self.network = weights.load_model("AutoModelForCausalLM", running.device, running.dtype)
        self._tokenizer = weights.load("AutoTokenizer")
        config = self.network.config.get_text_config()
        stated = (getattr(config, name, None) for name in _WINDOWS)
        self._window: int = min(filter(None, [running.window, *stated]), default=2048)
        self._encoder = Encoder(self._tokenizer, self._window, chat=running.chat)
        ends = self.network.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id}
        self.network.generation_config = transformers.GenerationConfig()  # only `params` decide
        self._plain = PlainDecoder(self.network, stop)
        self._shared = SharedDecoder(self.network, stop)
        self._reach = _reach(config) if running.share and self._can_share() else 0

    def _can_share(self) -> bool:
        """Return whether the prefix-sharing decoder scores as the plain one does on this model.

        This is tried, not looked up: recurrent layers and other kinds of attention give other sums.
        """
        spans = [Span([11, 12, 13, *end], 2) for end in ([14, 15, 16], [17, 18, 19], [17, 20, 21])]
        try:
            pairs = zip(self._shared.score(spans), self._plain.score(spans), strict=True)
            exact = self.network.dtype.itemsize >= 4
            is_alike = all(math.isclose(*pair, rel_tol=1e-4 if exact else 0.02) for pair in pairs)
        except Exception:
            return False
        return is_alike and self._shared.holds_every_layer

    def prepare(self, request: Request) -> _Job:
        if request.scoring:
            decoding = decoding_from({})
            room = 0
        else:
            decoding = decoding_from(request.params)
            room = decoding.max_tokens or min(USUAL_REPLY, self._window // 4)
        return _Job(request, self._encoder.fit(request, room), decoding, room)

    def arrange(self, jobs: Sequence[_Job]) -> Iterator[list[int]]:
        """Group the jobs: those to score by tokens, and those to write by opening and length."""
        openings = [tuple(job.prompt.tokens[:OPENING]) for job in jobs]
        counts = Counter(openings)

        def place(at: int) -> tuple[tuple[Any, ...], object]:
            _, prompt, _, room = jobs[at]
            if not room:
                return (room, self._is_beyond_reach(jobs[at])), prompt.tokens
            opening = openings[at] if counts[openings[at]] >= FEWEST_ALIKE else ()
            return (room, self._is_beyond_reach(jobs[at]), opening), len(prompt.tokens)

        ordered = sorted(range(len(jobs)), key=place)
        return (list(alike) for _, alike in groupby(ordered, lambda at: place(at)[0]))

    def _is_beyond_reach(self, job: _Job) -> bool:
        """Return whether the job is too long for the prefix-sharing decoder."""
        lengths = (len(span.tokens) for span in job.prompt.spans)
        return max(lengths, default=len(job.prompt.tokens) + job.room) > self._reach

    def answer(self, jobs: Sequence[_Job]) -> list[Answer]:
        decoder = self._plain if self._is_beyond_reach(jobs[0]) else self._shared
        if not jobs[0].room:
            totals = iter(decoder.score([span for job in jobs for span in job.prompt.spans]))
            return [_scored(job, list(islice(totals, len(job.prompt.spans)))) for job in jobs]
        drafts = [
            Draft(prompt.tokens, room, decoding, request.repeat, self._tokenizer, self._ends)
            for request, prompt, decoding, room in jobs
        ]
        decoder.write(drafts)
        return list(map(_written, jobs, drafts))

    def economise(self) -> bool:
        before = self._shared.pass_size
        self._shared.pass_size = max(before // 2, 32)
        return self._shared.pass_size < before


def _reach(config: Any) -> float:
    """Return the longest sequence for which prefixes can be shared.

    Up to this length, each token sees all before it, and at a position that does not move.
    """
    limits = [getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size")]
    rope = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
    if rope.get("rope_type", rope.get("type")) == "longrope":
        name = "original_max_position_embeddings"
        limits.append(rope.get(name) or getattr(config, name, 1))
    return min(filter(None, limits), default=math.inf)


def _scored(job: _Job, totals: list[float]) -> Answer:
    """Build the reply to a scoring job from the log-probability of each of its spans."""
    if not all(map(math.isfinite, totals)):
        return TrialError(_NOT_FINITE)
    counts = [len(tokens) - start for tokens, start in job.prompt.spans]
    read = len(job.prompt.tokens) + sum(counts)
    reply = Reply("", input_tokens=read, output_tokens=0, examples_dropped=job.prompt.dropped)
    if job.request.is_plain_text:
        reply.likelihood = Likelihood(sum(totals), sum(counts), len(job.request.prompt.encode()))
    else:
        reply.choice_logprobs = totals
        reply.choice_tokens = counts
    return reply


def _written(job: _Job, draft: Draft) -> Answer:
    """Build the reply to a writing job from its finished draft."""
    if not draft.is_finite:
        return TrialError(_NOT_FINITE)
    wants_logprobs = job.decoding.logprobs
    if wants_logprobs is None:
        wants_logprobs = job.request.has_choices
    return Reply(
        draft.text,
        logprobs=draft.logprobs if wants_logprobs else None,
        input_tokens=len(draft.prompt),
        output_tokens=len(draft.tokens),
        cut_short=None if draft.has_ended else "token limit",
        examples_dropped=job.prompt.dropped,
    )
