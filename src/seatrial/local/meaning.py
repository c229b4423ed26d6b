"""Small models that checks use: how alike two texts are, and whether one follows from another."""

from functools import lru_cache
from typing import Any

import msgspec

from seatrial.local.classifier import longest_input
from seatrial.local.weights import Weights

BATCH = 16


def similarity(weights: Weights, text: str, others: list[str]) -> float:
    """Return the cosine of the text's embedding with that of the nearest other."""
    own = _embedding(weights, weights.fingerprint, text)
    return max(float(own @ _embedding(weights, weights.fingerprint, each)) for each in others)


def entailment(weights: Weights, premises: list[str], claim: str) -> list[float]:
    """Return, for each premise, the probability that the claim follows from it."""
    loader = "AutoModelForSequenceClassification"
    scores = []
    for first in range(0, len(premises), BATCH):
        batch = premises[first : first + BATCH]
        logits = _run(weights, loader, batch, [claim] * len(batch)).logits
        scores += logits.float().softmax(-1)[:, weights.label_like("entail")].tolist()
    return scores


@lru_cache(maxsize=1024)  # a case's variants and repeats are all compared with the same text
def _embedding(weights: Weights, fingerprint: str, text: str) -> Any:
    """Return a text's embedding, of unit length. `fingerprint` only keys the cache."""
    states = _run(weights, "AutoModel", [text]).last_hidden_state[0].float()
    place = _pooled_token(weights)
    pooled = states.mean(0) if place is None else states[place]
    return pooled / pooled.norm()


@lru_cache(maxsize=4)
def _pooled_token(weights: Weights) -> int | None:
    """Return the place of the token that stands for a text, or None for the mean of them all.

    It is read from where sentence-transformers records it.
    """
    file = weights.file("1_Pooling/config.json")
    stated = msgspec.json.decode(file.read_bytes()) if file else {}
    modes = {"cls": "pooling_mode_cls_token", "lasttoken": "pooling_mode_lasttoken"}
    found = [m for m, key in modes.items() if stated.get(key) or stated.get("pooling_mode") == m]
    return {"cls": 0, "lasttoken": -1}[found[0]] if found else None


def _run(weights: Weights, loader: str, *texts: list[str]) -> Any:
    """Run the model on a batch of texts or pairs of texts, each cut to fit."""
    network, tokenizer = _load(weights, weights.fingerprint, loader)
    limit = longest_input(network, tokenizer)
    batch = tokenizer(*texts, truncation=True, max_length=limit, padding=True, return_tensors="pt")
    return network(**batch.to(network.device))


@lru_cache(maxsize=4)
def _load(weights: Weights, fingerprint: str, loader: str) -> tuple[Any, Any]:
    """Load a model and its tokenizer. `fingerprint` only keys the cache."""
    return weights.load_model(loader), weights.load("AutoTokenizer")
