"""Targets are what is on trial."""

from copy import copy
from functools import partial
from typing import Any

from seatrial.errors import InputError, located
from seatrial.local.weights import locate as locate_weights
from seatrial.model.suite import Suite
from seatrial.settings.build import (
    as_options,
    build,
    check_keys,
    settings_of,
    typed,
    typed_if_unchanged,
)
from seatrial.settings.locations import locate, map_text
from seatrial.targets.apps.program import ProgramTarget
from seatrial.targets.apps.python import OFFERED, PluginTarget, PythonTarget
from seatrial.targets.apps.replay import ReplayTarget
from seatrial.targets.apps.service import ServiceTarget
from seatrial.targets.base import Target, TargetContext
from seatrial.targets.caller import Caller
from seatrial.targets.local import LocalTarget
from seatrial.targets.providers import Azure, Gemini, Ollama, OpenRouter, Vllm
from seatrial.targets.wire.chat_completions import OpenAITarget
from seatrial.targets.wire.messages import AnthropicTarget
from seatrial.targets.wire.moderation import ModerationTarget
from seatrial.usercode.plugins import plugin
from seatrial.usercode.project import Project
from seatrial.util.wording import quote, suggest

__all__ = [
    "TARGETS",
    "Caller",
    "Target",
    "TargetContext",
    "create_target",
    "identity_of",
    "survey_targets",
]

TARGETS: dict[str, type[Target]] = {
    "python": PythonTarget,
    "exec": ProgramTarget,
    "http": ServiceTarget,
    "https": ServiceTarget,
    "openai": OpenAITarget,
    "anthropic": AnthropicTarget,
    "azure": Azure,
    "gemini": Gemini,
    "openrouter": OpenRouter,
    "ollama": Ollama,
    "vllm": Vllm,
    "moderation": ModerationTarget,
    "hf": LocalTarget,
    "replay": ReplayTarget,
}


def create_target(suite: Suite, wanted: Any, context: TargetContext) -> Target:
    """From a name in the suite, `kind:name`, a mapping or a function. None is the suite's first."""
    if wanted is None and not suite.targets:
        raise InputError("no target. Add `targets` to the suite, or pass -t python:app.py:answer.")
    wanted = next(iter(suite.targets)) if wanted is None else wanted
    if not isinstance(wanted, str) or wanted not in suite.targets:
        if isinstance(wanted, str) and ":" not in wanted:
            cure = suggest(wanted, suite.targets) if suite.targets else "Write it as kind:name."
            raise InputError(f"the suite has no target `{wanted}`. {cure}")
        return _create(None, wanted, context)
    with located(locate(suite.targets, wanted)):
        return _create(wanted, suite.targets[wanted], context)


def _create(name: str | None, written: Any, context: TargetContext) -> Target:
    written = _expanded(as_options(written), context)
    use = written.get("use")
    if callable(use):
        kind, subject = "python", use
        module = getattr(use, "__module__", "builtins")
        use = f"python:{module}:{getattr(use, '__qualname__', type(use).__name__)}"
    else:
        kind, _, subject = str(use).partition(":")
    with located(locate(written, "use")):
        if not subject:
            raise InputError(f"a target is `kind:name`, or has `use: kind:name`, not {quote(use)}.")
        if kind not in TARGETS:
            plugin("target", kind, TARGETS)
    target_type = TARGETS.get(kind, PluginTarget)
    shown = name or context.environment.conceal({"use": str(use)})["use"]
    options = build(target_type.options_type, written, f"target `{shown}`")
    options.use, options.config = str(use), map_text(options.config, typed_if_unchanged)
    return target_type(shown, subject, options, context)


def _expanded(written: dict[str, Any], context: TargetContext) -> dict[str, Any]:
    expanded = copy(written)  # keeps its line numbers
    for key, value in written.items():
        with located(locate(written, key)):
            expand = partial(context.environment.expand, secret=key == "headers")
            expanded[key] = map_text(value, expand)
    return expanded


def identity_of(written: Any, project: Project, *, with_code: bool = False) -> object:
    """What decides a judge's or a scorer's verdicts. Where and how fast it is called does not."""
    options = as_options(written)
    use = options.get("use")
    deciding = [getattr(use, "__name__", use), *map(options.get, ("params", "version", "body"))]
    kind, _, subject = str(use).partition(":")
    if kind == "hf" and "${" not in subject:
        weights = locate_weights(subject, project.folder, options.get("revision"), trust=True)
        deciding[0] = weights.fingerprint
        deciding += map(options.get, ("chat", "labels", "hypothesis"))
    elif with_code and (callable(use) or kind == "python"):
        deciding.append(project.function(use if callable(use) else subject, OFFERED).fingerprint)
    return typed(deciding)


def survey_targets(suite: Suite) -> list[str]:
    """Check the keys of every target, used or not, and list the columns that they replay."""
    replayed = []
    for name, written in (suite.judges | suite.targets).items():
        options = as_options(written)
        kind, _, subject = str(options.get("use")).partition(":")
        if kind in TARGETS:
            check_keys(options, settings_of(TARGETS[kind].options_type), f"target `{name}`")
        if kind == "replay":
            replayed += [
                subject,
                *(str(options.get(k) or subject) for k in ("confidence", "sources", "tool_calls")),
            ]
    return replayed
