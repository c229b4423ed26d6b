"""A transformers model on this machine: one that writes and scores, or a classifier."""

from functools import cached_property
from threading import Event
from typing import Annotated, Any, Literal

from msgspec import Meta

from seatrial.errors import InputError, located
from seatrial.local.prompts import decoding_from
from seatrial.local.queue import Model, Queue, Running
from seatrial.local.weights import locate
from seatrial.model.suite import Case, Scenario
from seatrial.model.trial import Reply, Request
from seatrial.recording.tape import Asked
from seatrial.settings.build import Amount, Positive
from seatrial.targets.base import (
    INCIDENTAL,
    Concurrency,
    Options,
    Seconds,
    Spec,
    Target,
    TargetContext,
)
from seatrial.targets.pinned import PinnedDecoding
from seatrial.targets.scoring import Ranker
from seatrial.text.options import option_labelled
from seatrial.util.digest import further
from seatrial.util.wording import listing, suggest

_NO_TOOLS = "`hf:` cannot call tools. Serve the model with vLLM or llama-server, and use that."
# The weights stand for the first three, and the cache's key has the others by name.
_KEYED_ALREADY = (
    *("use", "revision", "trust_remote_code"),
    *("params", "version", "labels", "hypothesis", *Running._fields, *INCIDENTAL),
)


class LocalOptions(Options, kw_only=True):
    """The options of an `hf:` target."""

    timeout: Seconds = 86_400.0  # most of it is the wait for a batch
    concurrency: Concurrency = 128  # several batches, to sort by length
    revision: str | None = None
    trust_remote_code: bool = False
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    batch_size: Positive = 32
    window: Annotated[int, Meta(ge=8)] | None = None
    chat: bool = True
    share: bool = True
    watts: Amount | None = None
    labels: dict[str, str] = {}
    hypothesis: str | None = None


class LocalTarget(Target):
    """The `hf:` target, which queues requests for a model that it loads when first needed."""

    options_type = LocalOptions
    options: LocalOptions
    may_report_cost = False

    def __init__(
        self, name: str, spec: Spec, options: LocalOptions, context: TargetContext
    ) -> None:
        super().__init__(name, spec, options, context)
        self.subject: str = spec.subject
        trust = options.trust_remote_code
        self.weights = locate(self.subject, context.project.folder, options.revision, trust=trust)
        if self.weights.kind == "other":
            raise InputError(
                f"{self.subject} is a {self.weights.config['architectures'][0]}. `hf:` takes "
                "causal language models and classifiers; call any other from a `python:` function."
            )
        self.is_model = self.can_score = self.weights.kind == "language"
        self.takes_images = self.weights.kind == "image classifier"
        self.labels = [] if self.is_model else self._named_labels()
        self._matched: list[str] = []
        self._running = Running(*(getattr(options, field) for field in Running._fields))
        self._queue = Queue(self._load, self._running)
        self._ask = PinnedDecoding(Ranker(self._queue), options.params, may_hide_thought=False)
        self.adaptations = self._queue.adaptations
        if self.is_model:
            decoding_from(options.params)

    def _named_labels(self) -> list[str]:
        """Return a classifier's labels, renamed as the option `labels` asks."""
        labels = self.weights.labels
        renamed = self.options.labels
        if self.options.hypothesis:
            if self.weights.label_like("entail") is None:
                raise InputError(f"`hypothesis` needs an entailment model, and not {self.subject}.")
            labels = ["yes", "no"]
        for label in renamed:
            if label not in labels:
                raise InputError(f"{self.subject} has no label `{label}`. {suggest(label, labels)}")
        return [renamed.get(label, label) for label in labels]

    def admit(self, scenario: Scenario) -> None:
        super().admit(scenario)
        if scenario.tools:
            raise InputError(_NO_TOOLS, scenario.at("tools"))
        if self.is_model and scenario.method == "ask":
            with located(scenario.at("params")):
                decoding_from(scenario.params)

    def validate(self, case: Case) -> None:
        if case.tools:
            raise InputError(_NO_TOOLS)
        if self.takes_images and len(case.images or ()) != 1:
            raise InputError(f"{self.subject} classifies images, so a case needs one in `images`.")
        choices = case.choices
        if self.labels and choices and choices != self._matched:
            self._matched = choices
            if any(option_labelled(label, choices) is not None for label in self.labels):
                return
            raise InputError(
                f"none of the labels of {self.subject} ({listing(self.labels)}) is a choice. "
                f"Rename them on the target, as in `labels: {{{self.labels[0]}: CHOICE}}`."
            )

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"weights": self.weights.fingerprint}

    @property
    def substance(self) -> object:
        return self.weights.fingerprint

    def cache_key(self, request: Request) -> object:
        options = self.options
        settings = self._running._replace(batch_size=0)
        model = [self.weights.fingerprint, options.version, self.labels, options.hypothesis]
        asked = [request.messages, request.cuts, request.scoring, request.has_choices]
        return [model, list(settings), asked, request.params, *further(options, _KEYED_ALREADY)]

    @cached_property
    def replay_identity(self) -> Asked:
        settings = self.cache_key(Request.of(""))
        return Asked({"weights": self.weights.fingerprint, "model's settings": settings}, [])

    async def call(self, request: Request) -> Reply:
        reply = await self._ask(request)
        reply.model = f"{self.weights.name}@{self.weights.fingerprint}"
        return reply

    def _load(self, stop: Event) -> Model[Any]:
        """Load the model. The imports are here because they bring in PyTorch."""
        if self.is_model:
            from seatrial.local.language import LanguageModel

            return LanguageModel(self.weights, self._running, stop)
        from seatrial.local.classifier import ImageClassifier, TextClassifier

        if self.takes_images:
            return ImageClassifier(self.weights, self._running, self.labels)
        return TextClassifier(self.weights, self._running, self.labels, self.options.hypothesis)

    async def close(self) -> None:
        await self._queue.close()
