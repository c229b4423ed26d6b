"""Builds the request for a case."""

from typing import Any

from seatrial.core.digest import digest
from seatrial.core.errors import InputError, located
from seatrial.core.suite import LETTERS, Case, Message, Scenario
from seatrial.core.trial import Request
from seatrial.runner.shots import Shots
from seatrial.runner.templates import Choices, Template

ASK_FOR_LETTER = "Answer with the letter only."
ASK_FOR_OPTION = "Answer with one option, exactly as written."


class Prompter:
    def __init__(self, scenario: Scenario, examples: list[Case], seed: int) -> None:
        self._scenario = scenario
        self._prompt, self._system = (_template(scenario, key) for key in ("prompt", "system"))
        self._shots = Shots(examples, scenario.shots, seed)
        self._shown: dict[tuple[int, bool], str] = {}
        if self._prompt and not self._prompt.variables:
            message = "`prompt` is the same for every case. Put {{ input }} where the case goes."
            raise InputError(message, scenario.at("prompt"))

    def fingerprint(self, for_model: bool) -> str:
        examples = [self._example(each, for_model) for each in self._shots.pick()]
        standard = [ASK_FOR_LETTER, ASK_FOR_OPTION] if for_model else None
        return digest([self._scenario.prompt or standard, self._scenario.system, examples])

    def validate(self, case: Case) -> None:
        if case.turns and (self._prompt or self._scenario.shots):
            raise InputError(
                "a script of `turns` is sent as written. Use `system`, not `prompt` or `shots`."
            )
        if self._prompt or self._system or self._scenario.shots:
            self.request(case, case, {}, for_model=True)

    def request(
        self, case: Case, original: Case, params: dict[str, Any], *, for_model: bool
    ) -> Request:
        prompt = self._question(case, for_model)
        if self._scenario.shots:
            with located(self._scenario.at("shots")):
                examples = [self._example(each, for_model) for each in self._shots.pick(original)]
            prompt = "\n\n".join([*examples, prompt])
        if isinstance(case.input, str):
            messages = [Message(role="user", content=prompt)]
        else:
            messages = list(case.input)
            last = max(place for place, each in enumerate(messages) if each["role"] == "user")
            messages[last] = Message(role="user", content=prompt)
        if self._system:
            messages.insert(0, Message(role="system", content=self._system.render(case)))
        params = params | self._scenario.params
        return Request(prompt, messages, case.vars, params, bool(case.choices))

    def _question(self, case: Case, for_model: bool) -> str:
        if self._prompt:
            return self._prompt.render(case)
        if not for_model or not case.choices:
            return case.text
        choices = Choices(case.choices)
        ask = ASK_FOR_LETTER if choices.is_lettered else ASK_FOR_OPTION
        return f"{case.text}\n\n{choices}\n\n{ask}"

    def _example(self, case: Case, for_model: bool) -> str:
        if (key := (id(case), for_model)) not in self._shown:
            question, answer = self._question(case, for_model), case.answers[0]
            choices = Choices(case.choices or ())
            if choices and choices.is_lettered and str(choices) in question:
                answer = LETTERS[choices.index(answer)]
            self._shown[key] = question + (" " if question.endswith(":") else "\n") + answer
        return self._shown[key]


def _template(scenario: Scenario, key: str) -> Template | None:
    source = getattr(scenario, key)
    with located(scenario.at(key)):
        return None if source is None else Template(source, f"`{key}`", scenario.fields)
