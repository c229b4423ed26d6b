"""Turns promptfoo's providers into targets."""

import re
from typing import Any

from seatrial.importing.promptfoo.files import as_list
from seatrial.importing.result import HELPERS, Imported, UntranslatableError

_KINDS = {name: name for name in ("openai", "anthropic", "azure", "ollama", "openrouter")}
_KINDS |= {"azureopenai": "azure", "google": "gemini"}
_OPTIONS = {"apiBaseUrl": "base_url", "apiKeyEnvar": "api_key_env"}
_PARAMS = (
    *("temperature", "max_tokens", "max_completion_tokens", "top_p", "top_k", "seed", "stop"),
    *("presence_penalty", "frequency_penalty", "reasoning_effort", "response_format"),
)
_REASONS = re.compile(r"o\d|gpt-[5-9]")


def add_providers(given: Any, result: Imported, where: object) -> None:
    """Add a target for each provider that has a counterpart."""
    for entry in as_list(given):
        try:
            name, target = target_of(entry, result, where)
        except UntranslatableError as error:
            result.lose(where, str(error))
            continue
        targets = result.suite["targets"]
        if name in targets:
            name += f"-{len(targets) + 1}"
        targets[name] = target


def target_of(entry: Any, result: Imported, where: object) -> tuple[str, Any]:
    """Return a name for a provider, and the target that calls the same model."""
    entry = {"id": entry} if isinstance(entry, str) else entry
    if "id" not in entry:
        ((id, rest),) = entry.items()
        entry = {"id": id} | rest
    kind, _, model = re.sub(r":(chat|messages):", ":", entry["id"], count=1).partition(":")
    name = re.sub(r"[^\w.-]+", "-", entry.get("label") or model or kind).strip("-")
    if kind != "echo" and (
        kind not in _KINDS or re.match("(completion|responses|assistant|embedding|image):", model)
    ):
        cure = "write it as a `python:`, `exec:` or `https://` target"
        without_secrets = entry["id"].partition("?")[0].rpartition("@")[2]
        raise UntranslatableError(f"the provider {without_secrets} has no counterpart; {cure}")
    for key in entry.keys() & {"transform", "prompts", "env"}:
        result.lose(where, f"`{key}` of the provider {name} is not kept")
    if kind == "echo":
        return name, f"python:{HELPERS}:echo"
    return name, _model_target(kind, model, entry.get("config") or {}, name, result, where)


def _model_target(
    kind: str, model: str, config: dict[str, Any], name: str, result: Imported, where: object
) -> Any:
    """Return the target for a hosted model, with the settings of its provider's `config`."""
    target: dict[str, Any] = {"use": f"{_KINDS[kind]}:{model}"}
    # What promptfoo sends when it is not told otherwise.
    is_usual = kind in ("openai", "openrouter") and not _REASONS.match(model)
    params: dict[str, Any] = {"temperature": 0, "max_tokens": 1024} if is_usual else {}
    for key, value in config.items():
        if key in _OPTIONS:
            target[_OPTIONS[key]] = re.sub(r"\{\{ *env\.(\w+) *\}\}", r"${\1}", value)
            if re.search("[@?]", value):
                variable = result.variable_for(value)
                target[_OPTIONS[key]] = f"${{{variable}}}"
                result.note(f"The address of {name} may hold a key. Put it in {variable}.")
        elif key in _PARAMS and not str(value).startswith("file://"):
            params[key] = value
        elif key == "apiKey":
            result.note("No `apiKey` is copied. Put keys in the environment, or in .env.")
        else:
            result.lose(where, f"`{key}` of the provider {name} is not kept")
    if "temperature" not in params and not _REASONS.match(model):
        result.note(f"{name} has no `temperature`, so it gets the service's and not promptfoo's.")
    if params:
        target["params"] = params
    return target if len(target) > 1 else target["use"]
