"""Scores and writes one whole sequence at a time, which any architecture can do."""

from collections.abc import Sequence
from threading import Event
from typing import Any, NamedTuple

import torch
import transformers

from seatrial.local.generation import Draft
from seatrial.local.tree import Tokens


class Span(NamedTuple):
    """A sequence, whose tokens from `start` on are to be scored."""

    tokens: Tokens
    start: int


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
                self._heed()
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
            self._heed()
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

    def _heed(self) -> None:
        """Raise InterruptedError if the queue has been told to stop."""
        if self._stop.is_set():
            raise InterruptedError
