"""Imports a promptfoo config, or its tests.csv. Each of its prompts becomes a scenario."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.errors import InputError
from seatrial.importers.chats import messages_of
from seatrial.importers.foreign_file import ForeignFile, document_at
from seatrial.importers.promptfoo.assertions import checks_of
from seatrial.importers.promptfoo.files import VARIABLE, files_at, is_reference, names_in, render
from seatrial.importers.promptfoo.providers import add_providers
from seatrial.importers.promptfoo.tests import Test, tests_of
from seatrial.importers.result import (
    Imported,
    UntranslatableError,
    as_text,
    variable_name,
    variables,
)
from seatrial.model.suite import all_text
from seatrial.settings.locations import map_text
from seatrial.suite.formats.yaml import parse_yaml
from seatrial.util.files import shown
from seatrial.util.reading import read_text
from seatrial.util.wording import shorten

# The last of these say only where results go, or hold what a `$ref` points to.
_KEYS = (
    *("description", "prompts", "providers", "targets", "tests", "scenarios", "defaultTest"),
    *("commandLineOptions", "evaluateOptions", "$schema", "tags", "metadata", "outputPath"),
    *("sharing", "writeLatestResults", "assertionTemplates", "definitions"),
)
_OPTIONS = ("repeat", "maxConcurrency", "showProgressBar", "cache", "delay", "verbose", "share")
_FETCHED = re.compile(r"exec:|(?:langfuse|portkey|helicone|https?)://\S+$")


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
        if test.prompts is None:
            return True
        return any(fnmatchcase(label, each) for label in self.labels for each in test.prompts)

    def main_variable(self, tests: list[Test]) -> str | None:
        """Return the variable that differs most from test to test, which becomes the input.

        Return None if the prompt cannot stay a template.
        """
        texts = self._texts or {}
        is_simple = not re.search(r"\{[{%#]", VARIABLE.sub("", " ".join(texts.values())))
        has_affixes = any(test.options.keys() & {"prefix", "suffix"} for test in tests)
        if not texts or not is_simple or has_affixes:
            return None
        values = {n: {t.text_of(n) for t in tests} for n in VARIABLE.findall(texts["prompt"])}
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


def is_promptfoo(source: ForeignFile) -> bool:
    has_assertions = any(key.startswith("__expected") for key in source.keys)
    return has_assertions or not source.keys.isdisjoint(("prompts", "tests", "assert"))


def translate(source: ForeignFile, result: Imported) -> None:
    """Add the config's providers as targets, and a scenario for each of its prompts."""
    config = source.document
    if not isinstance(config, dict):
        config = {"tests": f"file://{source.path.name}"}
    description = str(config.get("description") or "imported")
    result.suite["name"] = re.sub(r"\W+", "-", description).strip("-")[:60]
    options = (config.get("commandLineOptions") or {}) | (config.get("evaluateOptions") or {})
    for given, known in ((config, _KEYS), (options, _OPTIONS)):
        for key in (key for key in given if given[key] and key not in known):
            result.lose(source.where, f"`{key}` has no counterpart")
    providers = config.get("providers") or config.get("targets")
    add_providers(providers, source.path.parent, result, source.where)
    tests = list(tests_of(config, source.path, result))
    prompts = _prompts_of(config.get("prompts"), tests, source.path, result)
    for test in tests:
        if not any(each.applies_to(test) for each in prompts):
            result.lose(test.place, "it goes with no prompt, and is left out")
    for prompt in prompts:
        _add_scenario(prompt, [test for test in tests if prompt.applies_to(test)], source, result)
        if repeats := options.get("repeat"):
            result.suite["scenarios"].setdefault(prompt.name, {})["repeats"] = repeats
    result.replay("provider_output")
    if any("checks" not in case for cases in result.cases.values() for case in cases):
        result.note("A case with no check passes in promptfoo. Here it has no accuracy.")
    result.note("Here an empty reply fails every check, and no check sees a <think> block.")


def _add_scenario(prompt: Prompt, tests: list[Test], source: ForeignFile, result: Imported) -> None:
    """Add a prompt's scenario, with a case for each of its tests.

    The prompt stays a template if it can, so that it is on trial, and not part of each case.
    """
    main = prompt.main_variable(tests)
    if main:
        result.suite["scenarios"][prompt.name] = prompt.as_settings(main)
    else:
        name = prompt.name
        result.note(f"The prompt `{name}` is no plain template, so it is part of each input.")
    stored = {"_conversation", *(str(t.options.get("storeOutputAs")) for t in tests)}
    for test in tests:
        try:
            used = names_in(all_text([prompt.template, test.vars]))
            if earlier := stored & used - test.vars.keys():
                raise UntranslatableError(f"`{min(earlier)}` holds an earlier test's reply")
            kept: dict[str, Any] = variables(test.metadata) | variables(test.vars)
            if main:
                kept |= {variable_name(name): test.text_of(name) for name in prompt.variables}
                asked = (kept.get if result.reads_vars else kept.pop)(variable_name(main))
            else:
                asked = prompt.rendered(test)
        except UntranslatableError as error:
            result.lose(test.place, f"{error}, so the case is left out")
            continue
        if test.output is not None:
            kept["provider_output"] = as_text(test.output)
        checks, losses = checks_of(test, source.path.parent, result)
        if prompt.stands_in:
            losses.append("its prompt was code")
        case = {"id": test.description, "input": asked, "vars": kept, "checks": checks}
        result.add(case, [*test.losses, *losses], test.place, prompt.name)


def _prompts_of(given: Any, tests: list[Test], path: Path, result: Imported) -> list[Prompt]:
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
            cure = "put it under the scenario's `params`"
            result.lose(shown(path), f"a prompt's `config` is not kept; {cure}")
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
    if _FETCHED.match(written):
        raise UntranslatableError(f"{shorten(written, 60)} is run or fetched")
    looks_like_a_file = re.fullmatch(
        r"\S+\.(txt|md|j2|jsonl?|csv|ya?ml|py|[cm]?[jt]s)(:\w+)?", written
    )
    if not (is_reference(written) or looks_like_a_file):
        yield _as_messages(written) or written
        return
    for file in files_at(written, folder):
        text = read_text(file)
        if file.suffix.lower() in (".yaml", ".yml"):
            yield messages_of(document_at(file))
        elif file.suffix.lower() == ".jsonl":
            yield from (_as_messages(e) or e for e in map(str.strip, text.split("\n")) if e)
        elif file.suffix.lower() == ".csv":
            yield from (_as_messages(each) or each for each in _prompts_in_a_table(text))
        elif file.suffix.lower() == ".txt":
            parts = filter(None, map(str.strip, re.split(r"(?m)^ *--- *$", text)))
            yield from (_as_messages(part) or part for part in parts)
        else:
            yield _as_messages(text) or text


def _prompts_in_a_table(text: str) -> list[str]:
    """Return the column `prompt` of a table or, if it has no comma, its lines."""
    lines = [line for line in text.splitlines() if line.strip()]
    if "," not in text:
        return lines[1:] if lines and lines[0].strip().lower() == "prompt" else lines
    rows = list(csv.DictReader(io.StringIO(text)))
    if not rows or "prompt" not in rows[0]:
        raise UntranslatableError("a table of prompts has no column `prompt`")
    return [row["prompt"] for row in rows if row["prompt"]]


def _as_messages(text: str) -> list[dict[str, Any]] | None:
    """Parse a text that is a list of messages, in JSON or YAML. Return None for any other."""
    if text.lstrip().startswith("- role:"):
        try:
            hidden = parse_yaml(text.replace("{{", "\ue000"), "the prompt")  # or it is a mapping
        except InputError:
            raise UntranslatableError("a prompt is YAML only once it is filled in") from None
        return messages_of(map_text(hidden, lambda each: each.replace("\ue000", "{{")))
    with suppress(ValueError, KeyError, AttributeError, RecursionError):
        if text.lstrip().startswith("[") and (parsed := json.loads(text)):
            return messages_of(parsed)
    return None
