"""Builds the request for a case."""

from typing import Any

from seatrial.core.digest import digest
from seatrial.core.errors import InputError, located
from seatrial.core.suite import LETTERS, Case, Message, Scenario
from seatrial.core.trial import Request, Scoring
from seatrial.runner.shots import Shots
from seatrial.runner.templates import Choices, Template

ASK_FOR_LETTER = "Answer with the letter only."
ASK_FOR_OPTION = "Answer with one option, exactly as written."
GAP = "\n\n"  # after each example


class Prompter:
    def __init__(self, scenario: Scenario, examples: list[Case], seed: int) -> None:
        self._scenario = scenario
        self._prompt, self._system = (_template(scenario, key) for key in ("prompt", "system"))
        self._shots = Shots(examples, scenario.shots, seed)
        self._scores_text = scenario.method == "score" and scenario.rank_by != "letter"
        self._shown: dict[tuple[int, bool], str] = {}
        if self._prompt and not self._prompt.variables:
            message = "`prompt` is the same for every case. Put {{ input }} where the case goes."
            raise InputError(message, scenario.at("prompt"))

    def fingerprint(self, for_model: bool) -> str:
        examples = [self._example(each, for_model) for each in self._shots.pick()]
        standard = [ASK_FOR_LETTER, ASK_FOR_OPTION] if for_model else None
        method = [self._scenario.rank_by or "sum"] * (self._scenario.method == "score")
        return digest([self._scenario.prompt or standard, self._scenario.system, examples, *method])

    def validate(self, case: Case) -> None:
        if case.turns and (self._prompt or self._scenario.shots):
            raise InputError(
                "a script of `turns` is sent as written. Use `system`, not `prompt` or `shots`."
            )
        if self._scenario.rank_by == "letter" and len(case.choices or ()) > len(LETTERS):
            raise InputError("there are more choices than letters. Leave out `rank_by: letter`.")
        if self._prompt or self._system or self._scenario.shots:
            self.request(case, case, {}, for_model=True)

    def request(
        self, case: Case, original: Case, params: dict[str, Any], *, for_model: bool
    ) -> Request:
        prompt, examples = self._question(case, for_model), []
        if self._scenario.shots:
            with located(self._scenario.at("shots")):
                examples = [self._example(each, for_model) for each in self._shots.pick(original)]
            prompt = GAP.join([*examples, prompt])
        if isinstance(case.input, str):
            messages = [Message(role="user", content=prompt)]
        else:
            messages = list(case.input)
            last = max(place for place, each in enumerate(messages) if each["role"] == "user")
            messages[last] = Message(role="user", content=prompt)
        if self._system:
            messages.insert(0, Message(role="system", content=self._system.render(case)))
        params = params | self._scenario.params
        return Request(
            prompt,
            messages,
            case.vars,
            params,
            bool(case.choices),
            scoring=self._scoring(case) if self._scenario.method == "score" else None,
            examples=tuple(len(each) + len(GAP) for each in examples),
        )

    def _scoring(self, case: Case) -> Scoring:
        choices, rank_by = case.choices or [], self._scenario.rank_by or "sum"
        options = list(LETTERS[: len(choices)]) if rank_by == "letter" else choices
        return Scoring(choices, options, rank_by)

    def _question(self, case: Case, for_model: bool) -> str:
        if self._prompt:
            return self._prompt.render(case)
        if not for_model or not case.choices:
            return case.text
        choices = Choices(case.choices)
        is_lettered = choices.is_lettered and not self._scores_text
        listed = choices if is_lettered else choices.unlettered
        cue = "\nAnswer:" * (self._scenario.method == "score")
        return (
            f"{case.text}\n\n{listed}\n\n{ASK_FOR_LETTER if is_lettered else ASK_FOR_OPTION}{cue}"
        )

    def _example(self, case: Case, for_model: bool) -> str:
        if (key := (id(case), for_model)) not in self._shown:
            question, answer = self._question(case, for_model), case.answers[0]
            choices = Choices(case.choices or ())
            is_listed = choices and choices.is_lettered and str(choices) in question
            if self._scenario.rank_by == "letter" or (is_listed and not self._scores_text):
                answer = LETTERS[choices.index(answer)]
            self._shown[key] = question + (" " if question.endswith(":") else "\n") + answer
        return self._shown[key]


def _template(scenario: Scenario, key: str) -> Template | None:
    source = getattr(scenario, key)
    with located(scenario.at(key)):
        return None if source is None else Template(source, f"`{key}`", scenario.fields)
