"""One reply of a local language model, as it is written."""

from collections.abc import Collection
from typing import Any

import torch

from seatrial.local.decoding import Decoding
from seatrial.local.tree import Tokens
from seatrial.util.digest import digest


class Draft:
    """A reply in progress. It picks its own tokens, so its batch has no say in them."""

    def __init__(
        self,
        prompt: Tokens,
        room: int,
        decoding: Decoding,
        repeat: int,
        tokenizer: Any,
        end_tokens: Collection[int],
    ) -> None:
        self.prompt = prompt
        self.room = room
        self._decoding = decoding
        self._tokenizer = tokenizer
        self._end_tokens = end_tokens
        self._stops = [stop for stop in decoding.stop if stop]
        self._random = torch.Generator().manual_seed(
            int(digest([decoding.seed, repeat, prompt]), 16)
        )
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
        token = self._sample(logprobs.cpu()) if self._decoding.temperature else logprobs.argmax()
        self.tokens.append(int(token))
        self._logprobs.append(float(logprobs[self.last]))
        self.has_ended = self.last in self._end_tokens or self._has_stop()

    def _sample(self, logprobs: Any) -> Any:
        """Draw a token at the set temperature, from those that `top_k` and `top_p` leave."""
        decoding = self._decoding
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
        return bool(torch.tensor(self._logprobs).isfinite().all())

    @property
    def _said(self) -> Tokens:
        """The reply's tokens, without a closing end token."""
        return self.tokens[:-1] if self.last in self._end_tokens else self.tokens

    def _decode(self, tokens: Tokens) -> str:
        return str(self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False))
