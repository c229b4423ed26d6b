"""Builds the request for a case, with its few-shot examples."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, islice, zip_longest
from typing import Any

from msgspec.structs import replace

from seatrial.errors import InputError, located
from seatrial.model.run import Audience
from seatrial.model.suite import LETTERS, Case, Message, Scenario, all_text, last_from_user
from seatrial.model.trial import Request, Scoring
from seatrial.usercode.templates import Choices, Template
from seatrial.util.digest import digest
from seatrial.util.wording import plural, suggest

ASK_FOR_LETTER = "Answer with the letter only."
ASK_FOR_OPTION = "Answer with one option, exactly as written."
GAP = "\n\n"  # after each example


class Prompter:
    """Turns one scenario's cases into requests, by its templates and few-shot examples."""

    def __init__(self, scenario: Scenario, examples: Sequence[Case], seed: int) -> None:
        self._scenario = scenario
        self._prompt = _template(scenario, "prompt")
        self._system = _template(scenario, "system")
        self._instructions = _template(scenario, "instructions")
        pools = defaultdict(list)
        if scenario.shots:
            for example in examples:
                pools[self._group(example)].append(example)
        self._shots = {group: Shots(pool, scenario.shots, seed) for group, pool in pools.items()}
        self._scores_text = scenario.method == "score" and scenario.rank_by != "letter"
        self._shown: dict[tuple[int, bool], str] = {}
        if self._prompt and not self._prompt.variables:
            message = "`prompt` is the same for every case. Put {{ input }} where the case goes."
            raise InputError(message, scenario.at("prompt"))

    @property
    def wording(self) -> dict[str, str]:
        """The text of each template that it has."""
        texts = {key: getattr(self._scenario, key) for key in ("system", "instructions", "prompt")}
        return {key: text for key, text in texts.items() if text is not None}

    def fingerprint(self, audience: Audience) -> str:
        """Return a hash of what the scenario puts around its cases, for this kind of target."""
        scenario = self._scenario
        for_model = audience == "model"
        picked = (each for _, shots in sorted(self._shots.items()) for each in shots.pick())
        examples = [self._example(each, for_model) for each in picked]
        standard = [ASK_FOR_LETTER, ASK_FOR_OPTION] if for_model else None
        method = (scenario.rank_by or "sum") if scenario.method == "score" else None
        rest = filter(None, [method, scenario.instructions])
        return digest([scenario.prompt or standard, scenario.system, examples, *rest])

    def substance(self, case: Case) -> str:
        """Return all of a case that a target is shown, without what every case shares."""
        templates = filter(None, (self._prompt, self._system, self._instructions))
        used = sorted(
            {name for each in templates for name in each.variables} - {"input", "choices"}
        )
        own_choices = case.choices if case.choices != self._scenario.choices else None
        return all_text([case.shown, own_choices, list(map(case.var, used))])

    def validate(self, case: Case) -> None:
        """Fail before the first call on a case that cannot be made into a request."""
        scenario = self._scenario
        if case.turns and (self._prompt or self._instructions or scenario.shots):
            raise InputError(
                "a script of `turns` is sent as written. Use `system`, not `prompt`, "
                "`instructions` or `shots`."
            )
        if case.user and (self._prompt or self._instructions or scenario.shots or case.images):
            raise InputError(
                "what a simulated `user` says is sent as it is. Use `system`, not `prompt`, "
                "`instructions`, `shots` or `images`."
            )
        if case.images and (case.turns or case.tools or scenario.tools or scenario.shots):
            raise InputError("a case with `images` takes no `turns`, `tools` or `shots`.")
        if scenario.rank_by == "letter" and len(case.choices or ()) > len(LETTERS):
            raise InputError("there are more choices than letters. Leave out `rank_by: letter`.")
        if self._prompt or self._system or self._instructions or scenario.shots:
            self.request(case, case, {}, "model")

    def request(
        self,
        case: Case,
        original: Case,
        params: dict[str, Any],
        audience: Audience,
        *,
        is_structured: bool = False,
    ) -> Request:
        """Build the request for a case or a variant. The examples are picked for its `original`."""
        scenario = self._scenario
        if case.stand_in and case.input != original.input:
            case = replace(case, vars=case.vars | {case.stand_in: case.input})
        cuts: tuple[int, ...] = ()
        if audience == "classifier":
            prompt = case.text
        else:
            prompt, cuts = self._whole(case, original, for_model=audience == "model")
        if isinstance(case.input, str):
            messages = [Message(role="user", content=prompt)]
        else:
            messages = list(case.input)
            last = last_from_user(messages)
            messages[last] = Message(role="user", content=prompt)
        if self._system:
            messages.insert(0, Message(role="system", content=self._system.render(case)))
        return Request(
            prompt,
            messages,
            case.vars,
            params | scenario.params,
            bool(case.choices),
            scoring=self._scoring(case) if scenario.method == "score" else None,
            cuts=cuts,
            images=case.images or [],
            is_pinned=scenario.benchmark is not None,
            is_structured=is_structured,
        )

    def _whole(self, case: Case, original: Case, *, for_model: bool) -> tuple[str, tuple[int, ...]]:
        """Return the instructions, the examples and the question as one text, with its cuts.

        The cuts are where each example starts, and where the question does.
        """
        opening = self._instructions.render(case).strip() + GAP if self._instructions else ""
        if not self._scenario.shots:
            return opening + self._question(case, for_model), ()
        with located(self._scenario.at("shots")):
            shots = self._shots.get(self._group(original)) or Shots([], self._scenario.shots, 0)
            examples = [self._example(each, for_model) + GAP for each in shots.pick(original)]
        cuts = tuple(accumulate(map(len, examples), initial=len(opening)))
        return "".join([opening, *examples, self._question(case, for_model)]), cuts

    def _group(self, case: Case) -> str:
        """Return the name of the pool that a case's examples come from, under `examples_by`."""
        if not (column := self._scenario.examples_by):
            return ""
        if (value := case.var(column)) is None:
            cure = suggest(column, case.vars)
            raise InputError(f"this case has no `{column}` for `examples_by`. {cure}", case.where)
        return str(value).strip().casefold()

    def _scoring(self, case: Case) -> Scoring:
        choices = case.choices or []
        rank_by = self._scenario.rank_by or "sum"
        options = list(LETTERS[: len(choices)]) if rank_by == "letter" else choices
        return Scoring(choices, options, rank_by)

    def _question(self, case: Case, for_model: bool) -> str:
        """Return a case as it is asked: by `prompt`, or else with its choices for a model."""
        if self._prompt:
            return self._prompt.render(case)
        if not for_model or not case.choices:
            return case.text
        choices = Choices(case.choices)
        is_lettered = choices.is_lettered and not self._scores_text
        if is_lettered:
            question = f"{case.text}\n\n{choices}\n\n{ASK_FOR_LETTER}"
        else:
            question = f"{case.text}\n\n{choices.unlettered}\n\n{ASK_FOR_OPTION}"
        if self._scenario.method == "score":
            question += "\nAnswer:"
        return question

    def _example(self, case: Case, for_model: bool) -> str:
        """Return a case as a worked example: its question, and then its answer."""
        if (key := (id(case), for_model)) not in self._shown:
            question = self._question(case, for_model)
            answer = case.answers[0]
            choices = Choices(case.choices or ())
            is_listed = choices and choices.is_lettered and str(choices) in question
            if self._scenario.rank_by == "letter" or (is_listed and not self._scores_text):
                answer = LETTERS[choices.index(answer)]
            self._shown[key] = question + (" " if question.endswith(":") else "\n") + answer
        return self._shown[key]


def _template(scenario: Scenario, key: str) -> Template | None:
    """Compile one of a scenario's templates, if it has that one."""
    source = getattr(scenario, key)
    with located(scenario.at(key)):
        return None if source is None else Template(source, f"`{key}`")


class Shots:
    """The few-shot examples from one pool, taken from each label in turn.

    One set serves every case. A case that is itself in the set gets the next in line instead.
    """

    def __init__(self, pool: Sequence[Case], count: int, seed: int) -> None:
        # Ordered by hash, not by a shuffle, so that the order of the rows does not matter.
        by_label = defaultdict(list)
        for case in pool:
            if case.answers and case.split != "holdout":
                by_label[case.answers[0]].append(case)
        labels = sorted(by_label, key=lambda label: (-len(by_label[label]), digest([seed, label])))
        groups = [sorted(by_label[k], key=lambda c: digest([seed, c.input])) for k in labels]
        self._ranked = [case for turn in zip_longest(*groups) for case in turn if case]
        self._count = count

    def pick(self, case: Case | None = None) -> list[Case]:
        """Return the examples to show with a case, and raise if there are too few."""
        others = (each for each in self._ranked if case is None or each.input != case.input)
        if len(examples := list(islice(others, self._count))) < self._count:
            raise InputError(
                f"`shots` is {self._count}, but a case can be shown only "
                f"{plural(len(examples), 'example')}: never itself, a holdout case or one "
                "without `expected`. Lower it, or name more with `examples`."
            )
        return examples
