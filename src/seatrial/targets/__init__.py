"""Targets are what is on trial. This makes one from what the user wrote."""

from copy import copy
from functools import partial
from typing import Any

from seatrial import registry
from seatrial.errors import InputError, located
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
from seatrial.settings.recording import committable_name, learn_secrets, recorded
from seatrial.targets.apps.program import ProgramTarget
from seatrial.targets.apps.python import OFFERED, PluginTarget, PythonTarget
from seatrial.targets.apps.replay import COLUMNS, ReplayTarget
from seatrial.targets.apps.service import ServiceTarget
from seatrial.targets.base import Options, Spec, Target, TargetContext
from seatrial.targets.caller import Caller
from seatrial.targets.providers import PROVIDERS
from seatrial.targets.served import ServedTarget
from seatrial.usercode.project import Project, plugin
from seatrial.usercode.templates import with_templates_read
from seatrial.util.wording import quote, suggest

__all__ = [
    "TARGET_KINDS",
    "Caller",
    "Spec",
    "Target",
    "TargetContext",
    "create_target",
    "is_a_model",
    "options_type_of",
    "survey_targets",
    "written_identity",
]

TARGETS: dict[str, type[Target]] = {
    "python": PythonTarget,
    "exec": ProgramTarget,
    "http": ServiceTarget,
    "https": ServiceTarget,
    **dict.fromkeys(PROVIDERS, ServedTarget),
    "replay": ReplayTarget,
}
TARGET_KINDS = [*TARGETS, "hf"]


def _class_of(kind: str) -> type[Target]:
    """Return the class of a kind of target. An unknown kind is a plugin's."""
    found: type[Target] = TARGETS.get(kind, PluginTarget)
    return registry.part("local target") if kind == "hf" else found


def options_type_of(kind: str) -> type[Options]:
    """Return the options that a kind of target takes. An unknown kind is a plugin's."""
    return (PROVIDERS.get(kind) or _class_of(kind)).options_type


def is_a_model(kind: str) -> bool:
    """Whether every target of this kind is a language model."""
    return kind in PROVIDERS and not PROVIDERS[kind].wire.labels


def create_target(suite: Suite, wanted: Any, context: TargetContext) -> Target:
    """Make a target from a name in the suite, `kind:name`, a mapping or a function.

    None stands for the suite's first.
    """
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


def _create(name: str | None, given: Any, context: TargetContext) -> Target:
    environment = context.environment
    given = with_templates_read(as_options(given), context.project.folder)
    templates = {key: given.pop(key) for key in ("prompt", "system") if key in given}
    written = _expanded(given, context)
    written.update(templates)  # in which ${NAME} is only text, as in a scenario's
    learn_secrets(given, environment)
    spec = Spec.parse(written.get("use"))
    with located(locate(written, "use")):
        if spec.subject == "":
            use = quote(written.get("use"))
            raise InputError(f"a target is `kind:name`, or has `use: kind:name`, not {use}.")
        if spec.kind not in TARGET_KINDS:
            plugin("target", spec.kind, TARGET_KINDS)
    shown = name or committable_name(recorded({"use": spec.use}, given, environment)["use"])
    options = build(options_type_of(spec.kind), written, f"target `{shown}`")
    options.use = spec.use
    options.config = map_text(options.config, typed_if_unchanged)
    target = _class_of(spec.kind)(shown, spec, options, context)
    target.written = given
    return target


def _expanded(written: dict[str, Any], context: TargetContext) -> dict[str, Any]:
    """Return a target's options with each ${NAME} filled in."""
    expanded = copy(written)  # keeps its line numbers
    for key, value in written.items():
        with located(locate(written, key)):
            expand = partial(context.environment.expand, secret=key == "headers")
            expanded[key] = map_text(value, expand)
    return expanded


def written_identity(written: Any, project: Project, *, with_code: bool = False) -> object:
    """Return what the suite's text alone says of a judge, for its checks' fingerprints.

    Baselines hold those, so this recipe is fixed. It needs no variable or key. A run that calls the
    judge records the rest, from `Target.fingerprint`.
    """
    options = as_options(written)
    use = options.get("use")
    spec = Spec.parse(use)
    deciding = [getattr(use, "__name__", use), *map(options.get, ("params", "version", "body"))]
    if model := spec.local_model:
        weights = registry.part("local weights")(
            model, project.folder, options.get("revision"), trust=True
        )
        deciding[0] = weights.fingerprint
        deciding += map(options.get, ("chat", "labels", "hypothesis"))
    elif with_code and spec.kind == "python":
        deciding.append(project.function(spec.subject, OFFERED).fingerprint)
    return typed(deciding)


def survey_targets(suite: Suite) -> list[str]:
    """Check the keys of every target, used or not, and return the columns that they replay."""
    replayed = []
    for name, written in (suite.judges | suite.targets).items():
        options = as_options(written)
        spec = Spec.parse(options.get("use"))
        if spec.kind in TARGET_KINDS:
            check_keys(options, settings_of(options_type_of(spec.kind)), f"target `{name}`")
        if spec.kind == "replay":
            columns = (options.get(key) for key in COLUMNS)
            replayed += [spec.subject, *map(str, filter(None, columns))]
    return replayed
