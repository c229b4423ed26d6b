"""Imports a promptfoo config, or its tests.csv. Each prompt becomes a scenario."""

import re
from typing import Any

from seatrial.importers.foreign_file import ForeignFile
from seatrial.importers.promptfoo.assertions import checks_of
from seatrial.importers.promptfoo.prompts import Prompt, prompts_of
from seatrial.importers.promptfoo.providers import add_providers
from seatrial.importers.promptfoo.tests import Test, tests_of
from seatrial.importers.result import (
    Imported,
    UntranslatableError,
    as_text,
    variable_name,
    variables,
)

_WITHOUT_COUNTERPART = ("extensions", "nunjucksFilters", "derivedMetrics", "redteam", "env")


def is_promptfoo(source: ForeignFile) -> bool:
    return any(
        key in ("prompts", "tests", "assert") or key.startswith("__expected") for key in source.keys
    )


def translate(source: ForeignFile, result: Imported) -> None:
    """Add the config's providers as targets, and a scenario for each of its prompts."""
    config = source.document
    if not isinstance(config, dict):
        config = {"tests": f"file://{source.path.name}"}
    description = str(config.get("description") or "imported")
    result.suite["name"] = re.sub(r"\W+", "-", description).strip("-")[:60]
    for key in _WITHOUT_COUNTERPART:
        if config.get(key):
            result.lose(source.where, f"`{key}` has no counterpart")
    providers = config.get("providers") or config.get("targets")
    add_providers(providers, source.path.parent, result, source.where)
    tests = list(tests_of(config, source.path, result))
    prompts = prompts_of(config.get("prompts"), tests, source.path, result)
    for test in tests:
        if not any(each.applies_to(test) for each in prompts):
            result.lose(test.place, "it goes with no prompt, and is left out")
    options = (config.get("commandLineOptions") or {}) | (config.get("evaluateOptions") or {})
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
        result.note(
            f"The prompt `{prompt.name}` is no plain template, so it is part of each input."
        )
    for test in tests:
        try:
            kept: dict[str, Any] = variables(test.metadata) | variables(test.vars)
            if main:
                kept |= {variable_name(name): prompt.shown(test, name) for name in prompt.variables}
                asked = (kept.get if result.reads_vars else kept.pop)(variable_name(main))
            else:
                asked = prompt.rendered(test)
        except UntranslatableError as error:
            result.lose(test.place, f"{error}, so the case is left out")
            continue
        if test.output is not None:
            kept["provider_output"] = as_text(test.output)
        checks, losses = checks_of(test, source.path.parent, result)
        losses += ["its prompt was code"] * prompt.stands_in
        case = {"id": test.description, "input": asked, "vars": kept, "checks": checks}
        result.add(case, [*test.losses, *losses], test.place, prompt.name)
