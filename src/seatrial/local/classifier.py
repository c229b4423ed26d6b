"""Models that give each of their labels a probability, for a text or an image."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from seatrial.local.queue import Answer, Model, Running
from seatrial.local.weights import Weights
from seatrial.model.images import pixels
from seatrial.model.trial import Reply, Request

LONGEST = 512  # tokens, for a model that states no limit


def longest_input(network: Any, tokenizer: Any) -> int:
    """Return the most tokens that an encoder model can take."""
    stated = getattr(network.config, "max_position_embeddings", LONGEST + 2)
    # RoBERTa's kin keep two positions for themselves, and say so only through the tokenizer.
    return int(tokenizer.model_max_length if tokenizer.model_max_length <= stated else stated - 2)


class TextClassifier(Model[dict[str, Any]]):
    """A model that labels a text.

    With a `hypothesis`, it is an entailment model, and says yes or no to that.
    """

    def __init__(
        self, weights: Weights, running: Running, labels: Sequence[str], hypothesis: str | None
    ) -> None:
        loader = "AutoModelForSequenceClassification"
        self.network = weights.load_model(loader, running.device, running.dtype)
        self._tokenizer = weights.load("AutoTokenizer")
        self._window = min(longest_input(self.network, self._tokenizer), running.window or 10**9)
        self._labels = labels
        self._hypothesis = hypothesis
        self._sides = [weights.label_like("entail"), _opposite(weights)] if hypothesis else None
        self._is_multi = is_multi_label(weights)

    def prepare(self, request: Request) -> dict[str, Any]:
        texts = request.prompt, self._hypothesis
        encoded = self._tokenizer(*texts)
        if is_cut := len(encoded["input_ids"]) > self._window:
            encoded = self._tokenizer(*texts, truncation="only_first", max_length=self._window)
        return {"encoded": dict(encoded), "size": len(encoded["input_ids"]), "is_cut": is_cut}

    def arrange(self, jobs: Sequence[dict[str, Any]]) -> Iterator[list[int]]:
        ordered = sorted(range(len(jobs)), key=lambda at: jobs[at]["size"])
        while ordered:  # lengths within a half of each other, or padding would be most of the work
            most = jobs[ordered[0]]["size"] * 1.5 if self._tokenizer.pad_token else 0
            count = max(sum(jobs[at]["size"] <= most for at in ordered), 1)
            yield ordered[:count]
            ordered = ordered[count:]

    def answer(self, jobs: Sequence[dict[str, Any]]) -> list[Answer]:
        encoded = [job["encoded"] for job in jobs]
        batch = self._tokenizer.pad(encoded, padding=len(jobs) > 1, return_tensors="pt")
        logits = self.network(**batch.to(self.network.device)).logits.float()
        if self._sides:
            logits = logits[:, self._sides]
        replies = labelled(logits, self._labels, is_multi=self._is_multi)
        for reply, job in zip(replies, jobs, strict=True):
            reply.input_tokens = job["size"]
            reply.output_tokens = 0
            reply.input_cut = job["is_cut"]
        return list(replies)


class ImageClassifier(Model[Any]):
    """A model that labels a request's first image, and reports its five likeliest labels."""

    def __init__(self, weights: Weights, running: Running, labels: Sequence[str]) -> None:
        loader = "AutoModelForImageClassification"
        self.network = weights.load_model(loader, running.device, running.dtype)
        self._processor = weights.load("AutoImageProcessor")
        self._labels = labels
        self._is_multi = is_multi_label(weights)

    def prepare(self, request: Request) -> Any:
        image = pixels(request.images[0].content())
        return self._processor(images=image, return_tensors="pt")["pixel_values"]

    def arrange(self, jobs: Sequence[Any]) -> Iterator[list[int]]:
        for shape in {job.shape for job in jobs}:
            yield [at for at, job in enumerate(jobs) if job.shape == shape]

    def answer(self, jobs: Sequence[Any]) -> list[Answer]:
        import torch

        batch = torch.cat(list(jobs)).to(self.network.device, self.network.dtype)
        replies = labelled(
            self.network(batch).logits.float(), self._labels, is_multi=self._is_multi
        )
        for reply in replies:
            reply.labels = dict(Counter(reply.labels).most_common(5))  # of a thousand, often
        return list(replies)


def is_multi_label(weights: Weights) -> bool:
    """Return whether the model's labels are independent, rather than exclusive."""
    stated = weights.config.get("problem_type")
    return stated == "multi_label_classification" or len(weights.labels) == 1


def _opposite(weights: Weights) -> int | None:
    """Return the index of the label that denies entailment."""
    contradicts = weights.label_like("contra")
    return weights.label_like("not") if contradicts is None else contradicts


def labelled(logits: Any, labels: Sequence[str], *, is_multi: bool) -> list[Reply]:
    """Turn each row of logits into a reply that names the likeliest label.

    Labels that were given the same name are added up or, if they are independent, maximised.
    """
    replies = []
    for shares in (logits.sigmoid() if is_multi else logits.softmax(-1)).tolist():
        found: dict[str, float] = {}
        for label, share in zip(labels, shares, strict=True):
            so_far = found.get(label, 0)
            found[label] = max(so_far, share) if is_multi else min(so_far + share, 1.0)
        best = max(found, key=found.__getitem__)
        replies.append(Reply(best, found[best], labels=found))
    return replies
