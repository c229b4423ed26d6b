"""A reply as it is written, and the plain decoder, which any architecture can use."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any

import torch
import transformers

from seatrial.local.prompts import Decoding, Span, Tokens
from seatrial.util.digest import digest


@dataclass(eq=False)
class Draft:
    """A reply in progress. It picks its own tokens, so its batch has no say in them."""

    prompt: Tokens
    room: int  # the most tokens that it may have
    decoding: Decoding
    repeat: int
    tokenizer: Any
    end_tokens: Collection[int]

    def __post_init__(self) -> None:
        seed = int(digest([self.decoding.seed, self.repeat, self.prompt]), 16)
        self._random = torch.Generator().manual_seed(seed)
        self._stops = [stop for stop in self.decoding.stop if stop]
        self.tokens: Tokens = []
        self._logprobs: list[float] = []
        self.has_ended = False  # by itself, and not for lack of room

    def __len__(self) -> int:
        return len(self.prompt) + len(self.tokens)

    @property
    def last(self) -> int:
        return self.tokens[-1]

    @property
    def is_done(self) -> bool:
        return self.has_ended or len(self.tokens) == self.room

    def extend(self, logprobs: Any) -> None:
        """Pick the next token from the model's log-probabilities, and append it."""
        token = self._sample(logprobs.cpu()) if self.decoding.temperature else logprobs.argmax()
        self.tokens.append(int(token))
        self._logprobs.append(float(logprobs[self.last]))
        self.has_ended = self.last in self.end_tokens or self._has_stop()

    def _sample(self, logprobs: Any) -> Any:
        """Draw a token at the set temperature, from those that `top_k` and `top_p` leave."""
        decoding = self.decoding
        # The Gumbel trick: rounding can then change the token only in a near tie.
        noise = -torch.empty_like(logprobs).exponential_(generator=self._random).log()
        scores = logprobs / decoding.temperature
        if decoding.top_k or decoding.top_p < 1:
            best = scores.topk(min(decoding.top_k or len(scores), len(scores))).values
            kept = int((best.softmax(-1).cumsum(-1)[:-1] < decoding.top_p).sum())
            scores = scores.masked_fill(scores < best[kept], -torch.inf)
        return (scores + noise).argmax()

    def _has_stop(self) -> bool:
        if not self._stops:
            return False
        longest = max(len(stop.encode()) for stop in self._stops)  # a token is a byte or more
        tail = self._decode(self.tokens[-longest - 1 :])
        return any(stop in tail for stop in self._stops)

    @property
    def text(self) -> str:
        """The reply so far, up to its first stop sequence."""
        text = self._decode(self._said)
        return text[: min((text.find(stop) for stop in self._stops if stop in text), default=None)]

    @property
    def logprobs(self) -> list[tuple[str, float]]:
        """Each token's part of `text`, with its log-probability."""
        text = self.text
        pieces = []
        done = 0
        for count, logprob in enumerate(self._logprobs[: len(self._said)], 1):
            end = len(self._decode(self.tokens[:count]))
            if done < len(text):
                pieces.append((text[done:end], logprob))
            done = end
        return pieces

    @property
    def is_finite(self) -> bool:
        return all(map(math.isfinite, self._logprobs))

    @property
    def _said(self) -> Tokens:
        """The reply's tokens, without a closing end token."""
        return self.tokens[:-1] if self.last in self.end_tokens else self.tokens

    def _decode(self, tokens: Tokens) -> str:
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))


class PlainDecoder:
    """Runs each sequence through the model on its own, with the model's own attention."""

    def __init__(self, model: Any, stop: Event) -> None:
        self._model = model
        self._stop = stop

    def score(self, spans: Sequence[Span]) -> list[float]:
        """Return the total log-probability of each span's scored tokens."""
        totals = []
        read = None
        logprobs = None
        for tokens, start in spans:
            if read != (tokens[:-1], start):  # options of one token share a pass
                read = (tokens[:-1], start)
                raise_if_stopped(self._stop)
                logits = self._model(self._tensor(tokens[:-1]), use_cache=False).logits
                logprobs = logits[0, start - 1 :].float().log_softmax(-1)
            totals.append(float(torch.gather(logprobs, 1, self._tensor(tokens[start:]).T).sum()))
        return totals

    def write(self, drafts: Sequence[Draft]) -> None:
        """Write the drafts to their ends, one after another."""
        for draft in drafts:
            self._write(draft)

    def _write(self, draft: Draft) -> None:
        # Only `generate` knows each architecture's cache. The draft makes every choice for it.
        def choose(_: object, logits: Any) -> Any:
            raise_if_stopped(self._stop)
            draft.extend(logits[0].float().log_softmax(-1))
            return torch.full_like(logits, -torch.inf).index_fill(1, self._tensor(draft.last), 0)

        prompt = self._tensor(draft.prompt)
        self._model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            generation_config=transformers.GenerationConfig(max_new_tokens=draft.room),
            logits_processor=[choose],
            stopping_criteria=[lambda *_, **__: self._tensor(draft.is_done)],
        )

    def _tensor(self, values: Tokens | int) -> Any:
        return torch.tensor([values], device=self._model.device)


def raise_if_stopped(stop: Event) -> None:
    """Raise InterruptedError if the queue has been told to stop."""
    if stop.is_set():
        raise InterruptedError
