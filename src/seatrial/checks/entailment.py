"""Whether a context entails each sentence of a reply, by a model on this machine."""

import re
import threading
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from seatrial.core.errors import FatalError, InputError, shorten

WINDOW, STRIDE = 250, 200  # words of context that the model reads at once
SHORT_ANSWER = 6  # words; fewer make no claim without their question
BATCH = 16

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z\"])|\n+")
_one_at_a_time = threading.Lock()


def require_local_extra() -> None:
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(
            "a local model needs the `local` extra. In seatrial's folder: pip install '.[local]'"
        )


def weakest_claim(model: str, context: str, question: str, reply: str) -> tuple[float, str]:
    """Each sentence is scored by the part of the context that supports it best."""
    sentences = [each.strip() for each in _SENTENCE_END.split(reply) if re.search(r"\w", each)]
    claims = [each for each in sentences if not each.endswith(":")] or [reply]
    if len(reply.split()) < SHORT_ANSWER:
        claims = [f"{question} {reply}"]
    words = context.split()
    starts = range(0, max(len(words) - (WINDOW - STRIDE), 1), STRIDE)
    windows = [" ".join(words[start : start + WINDOW]) for start in starts]
    with _one_at_a_time:
        return min((max(_entailment(model, windows, claim)), claim) for claim in claims)


def _entailment(name: str, premises: list[str], claim: str) -> list[float]:
    torch, tokenizer, model, entails = _load(name)
    scores = []
    for first in range(0, len(premises), BATCH):
        batch = premises[first : first + BATCH]
        options = {"truncation": True, "max_length": 512, "padding": True, "return_tensors": "pt"}
        with torch.inference_mode():
            logits = model(**tokenizer(batch, [claim] * len(batch), **options)).logits
        scores += logits.softmax(-1)[:, entails].tolist()
    return scores


@cache
def _load(name: str) -> tuple[Any, Any, Any, int]:
    torch, transformers = import_module("torch"), import_module("transformers")
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, trust_remote_code=False
        )
    except (OSError, ValueError) as error:
        raise FatalError(f"cannot load {name}: {shorten(str(error), 300)}") from None
    for index, label in model.config.id2label.items():
        if label.lower().startswith("entail"):
            return torch, tokenizer, model.eval(), int(index)
    raise FatalError(f"{name} is not an entailment model: it has no such label.")
