"""Small models that checks use: how alike two texts are, and whether one follows from another."""

from functools import cached_property, lru_cache
from typing import Any, cast

import msgspec

from seatrial.local.classifier import longest_input
from seatrial.local.queue import on_model_thread
from seatrial.local.weights import Weights
from seatrial.model.trial import Reply, Request, Scoring
from seatrial.targets import Target
from seatrial.targets.base import Options, Spec, TargetContext

BATCH = 16


class MeaningTarget(Target):
    """Scores a request's prompt against each of its options, by similarity or by entailment."""

    def __init__(self, weights: Weights, context: TargetContext) -> None:
        spec = Spec.parse(f"hf:{weights.name}")
        # Most of the time is a download, or the wait for the models' one thread.
        super().__init__(spec.use, spec, Options(use=spec.use, timeout=86_400.0), context)
        self._weights = weights
        self._loaded: dict[str, tuple[Any, Any]] = {}
        # A case's variants and repeats are all compared with the same text.
        self._embedding = lru_cache(maxsize=1024)(self._embed)

    async def call(self, request: Request) -> Reply:
        scoring = cast(Scoring, request.scoring)
        measure = self._similarity if scoring.rank_by == "similarity" else self._entailment
        scores = await on_model_thread(measure, request.prompt, scoring.options)
        return Reply("", labels={str(place): score for place, score in enumerate(scores)})

    def _similarity(self, text: str, others: list[str]) -> list[float]:
        return [float(self._embedding(text) @ self._embedding(each)) for each in others]

    def _entailment(self, claim: str, premises: list[str]) -> list[float]:
        """Return, for each premise, the probability that the claim follows from it."""
        scores = []
        for first in range(0, len(premises), BATCH):
            batch = premises[first : first + BATCH]
            logits = self._run(
                "AutoModelForSequenceClassification", batch, [claim] * len(batch)
            ).logits
            scores += logits.float().softmax(-1)[:, self._weights.label_like("entail")].tolist()
        return scores

    def _embed(self, text: str) -> Any:
        """Return a text's embedding, of unit length."""
        states = self._run("AutoModel", [text]).last_hidden_state[0].float()
        pooled = states.mean(0) if self._pooled_token is None else states[self._pooled_token]
        return pooled / pooled.norm()

    @cached_property
    def _pooled_token(self) -> int | None:
        """The place of the token that stands for a text, or None for the mean of them all.

        It is read from where sentence-transformers records it.
        """
        file = self._weights.file("1_Pooling/config.json")
        stated = msgspec.json.decode(file.read_bytes()) if file else {}
        for mode, key, place in (("cls", "cls_token", 0), ("lasttoken", "lasttoken", -1)):
            if stated.get(f"pooling_mode_{key}") or stated.get("pooling_mode") == mode:
                return place
        return None

    def _run(self, loader: str, *texts: list[str]) -> Any:
        """Run the model on a batch of texts or pairs of texts, each cut to fit."""
        if loader not in self._loaded:
            self._loaded[loader] = (
                self._weights.load_model(loader),
                self._weights.load("AutoTokenizer"),
            )
        network, tokenizer = self._loaded[loader]
        limit = longest_input(network, tokenizer)
        batch = tokenizer(
            *texts, truncation=True, max_length=limit, padding=True, return_tensors="pt"
        )
        return network(**batch.to(network.device))
