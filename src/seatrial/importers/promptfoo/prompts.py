"""Reads promptfoo's prompts: text or chat messages, inline or in files."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.importers.foreign_file import document_at
from seatrial.importers.promptfoo.files import (
    VARIABLE,
    as_javascript,
    files_at,
    is_reference,
    render,
)
from seatrial.importers.promptfoo.tests import Test
from seatrial.importers.result import Imported, UntranslatableError, variable_name
from seatrial.logs.chats import messages_of
from seatrial.settings.locations import map_text
from seatrial.util.files import read_text, shown


class Prompt(NamedTuple):
    """One of a config's prompts, with the labels by which tests select it."""

    name: str
    labels: list[str]
    template: Any  # text, or messages
    stands_in: bool = False  # for one that is code

    @property
    def _texts(self) -> dict[str, str] | None:
        """The scenario's `system` and `prompt`, if it is no more than those."""
        if isinstance(self.template, str):
            return {"prompt": self.template}
        keys = {("user",): ["prompt"], ("system", "user"): ["system", "prompt"]}
        names = keys.get(tuple(message["role"] for message in self.template))
        if names is None:
            return None
        return {name: each["content"] for name, each in zip(names, self.template, strict=True)}

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(VARIABLE.findall(" ".join((self._texts or {}).values()))))

    def applies_to(self, test: Test) -> bool:
        wanted = test.prompts
        return wanted is None or any(
            fnmatchcase(label, each) for label in self.labels for each in wanted
        )

    def shown(self, test: Test, name: str) -> str:
        return as_javascript(test.vars.get(name))

    def main_variable(self, tests: list[Test]) -> str | None:
        """Return the variable that differs most from test to test, which becomes the input.

        Return None if the prompt cannot stay a template.
        """
        texts = self._texts or {}
        is_simple = not re.search(r"\{[{%#]", VARIABLE.sub("", " ".join(texts.values())))
        if (
            not texts
            or not is_simple
            or any(t.options.keys() & {"prefix", "suffix"} for t in tests)
        ):
            return None
        values = {n: {self.shown(t, n) for t in tests} for n in VARIABLE.findall(texts["prompt"])}
        filled = [name for name, each in values.items() if all(map(str.strip, each))]
        return max(filled, key=lambda n: (len(values[n]), sum(map(len, values[n]))), default=None)

    def as_settings(self, main: str) -> dict[str, str]:
        """Return the scenario's templates, with the main variable renamed to `input`."""

        def renamed(match: re.Match[str]) -> str:
            return f"{{{{ {'input' if match[1] == main else variable_name(match[1])} }}}}"

        settings = {}
        for key, text in (self._texts or {}).items():
            settings[key] = VARIABLE.sub(renamed, text)
            if text.endswith("\n"):  # Jinja drops one line break at the end, and Nunjucks none
                settings[key] += "\n"
        return settings

    def rendered(self, test: Test) -> Any:
        """Return the text or the messages that promptfoo would send for a test."""
        if not isinstance(self.template, str):
            return map_text(self.template, lambda text: render(text, test.vars))
        text = render(self.template, test.vars)
        text = f"{test.options.get('prefix', '')}{text}{test.options.get('suffix', '')}"
        return _as_messages(text) or text


def prompts_of(given: Any, tests: list[Test], path: Path, result: Imported) -> list[Prompt]:
    """Read a config's `prompts`. With none, one is made of the tests' variables."""
    if given is None:
        result.note("There is no prompt, so the variables are sent one after another.")
        return [Prompt("main", [], _of_variables(tests))]
    if isinstance(given, dict):
        given = [{"id": key, "label": label} for key, label in given.items()]
    prompts: dict[str, Prompt] = {}
    lost = []
    entries = given if isinstance(given, list) else [given]
    for entry in entries:
        entry = entry if isinstance(entry, dict) else {"raw": entry}
        if entry.get("config"):
            result.lose(
                shown(path), "a prompt's `config` is not kept; put it under the scenario's `params`"
            )
        labels = [entry[key] for key in ("label", "id") if key in entry]
        try:
            for template in _templates(entry.get("raw") or entry["id"], path.parent):
                name = re.sub(r"\W+", "_", entry.get("label", "")).strip("_").lower()[:40]
                if not name or name in prompts:
                    name = f"prompt_{len(prompts) + 1}"
                prompts[name] = Prompt(name, labels, template)
        except UntranslatableError as error:
            result.lose(shown(path), f"{error}, so that prompt is left out")
            lost.append(labels)
    found = list(prompts.values())
    if lost and (orphans := [t for t in tests if not any(each.applies_to(t) for each in found)]):
        labels = [label for each in lost for label in each]
        found.append(Prompt("stand_in", labels, _of_variables(orphans), stands_in=True))
        result.note("The scenario `stand_in` sends only the variables. Give it your real `prompt`.")
    return found


def _of_variables(tests: list[Test]) -> str:
    names = dict.fromkeys(name for test in tests for name in test.vars)
    return "\n\n".join(f"{{{{ {name} }}}}" for name in names)


def _templates(written: str, folder: Path) -> Iterator[Any]:
    """Yield the templates of one entry: its own text, or those in the files that it names."""
    if not (
        is_reference(written) or re.fullmatch(r"\S+\.(txt|md|j2|json|ya?ml|py|js)(:\w+)?", written)
    ):
        yield _as_messages(written) or written
        return
    for file in files_at(written, folder):
        text = read_text(file)
        if file.suffix.lower() in (".yaml", ".yml"):
            yield messages_of(document_at(file))
        elif file.suffix.lower() == ".txt":
            parts = filter(None, map(str.strip, re.split(r"(?m)^ *--- *$", text)))
            yield from (_as_messages(part) or part for part in parts)
        else:
            yield _as_messages(text) or text


def _as_messages(text: str) -> list[dict[str, Any]] | None:
    """Parse a text that is a JSON list of messages. Return None for any other."""
    with suppress(ValueError, KeyError, AttributeError, RecursionError):
        if text.lstrip().startswith("[") and (parsed := json.loads(text)):
            return messages_of(parsed)
    return None
