"""Turns promptfoo's providers into targets."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from seatrial.importers.promptfoo import code
from seatrial.importers.promptfoo.files import VARIABLE, as_list
from seatrial.importers.result import HELPERS, Imported, UntranslatableError, variable_name
from seatrial.settings.locations import map_text

_KINDS = {name: name for name in ("openai", "anthropic", "azure", "ollama", "openrouter")}
_KINDS |= {"bedrock": "bedrock", "vertex": "vertex", "azureopenai": "azure", "google": "gemini"}
_OPTIONS = {"apiBaseUrl": "base_url", "apiKeyEnvar": "api_key_env"}
_OF_A_CLOUD = {("bedrock", "region"): "region", ("vertex", "region"): "location"}
_OF_A_CLOUD |= {("vertex", "projectId"): "project"}
_PARAMS = (
    *("temperature", "max_tokens", "max_completion_tokens", "top_p", "top_k", "seed", "stop"),
    *("presence_penalty", "frequency_penalty", "reasoning_effort", "response_format"),
)
_REASONS = re.compile(r"(?:openai/)?(?:o\d|gpt-[5-9](?!.*-chat))")
_APIS = ("chat", "messages", "responses")
_NO_CHAT = re.compile(
    r"(?:completion|assistant|embeddings?|image|moderation|realtime|video|transcription|tts"
    r"|agents|chatkit|foundry-agent)(?::|$)|claude-(?:agent-sdk|code)|codex(?:-sdk|-app-server)?(?::|$)"
)
_OF_A_REQUEST = ("url", "method", "headers", "body", "queryParams")
_OF_A_SERVICE = (*_OF_A_REQUEST, "transformResponse", "responseParser")
_SECRET = re.compile(r"auth|key|token|secret|cookie|password", re.IGNORECASE)
_ENV = re.compile(r"\{\{ *env\.(\w+) *\}\}")


def add_providers(given: Any, folder: Path, result: Imported, where: object) -> None:
    """Add a target for each provider that has a counterpart."""
    for entry in map(_entry, as_list(given)):
        id, config = entry["id"], entry.get("config") or {}
        label = entry.get("label")
        target: Any
        try:
            if re.match(r"https?(?:$|://)", id):
                name, target = _name(label or "service"), _service(id, config, result, where)
                result.gives_objects = True
            elif re.search(r"^(?:file://|python:).*\.py(?::\w+)?$", id):
                name = _name(label or Path(id.partition(".py")[0]).stem.removeprefix("python:"))
                settings = {k: v for k, v in config.items() if not _is_secret(k, v, result, where)}
                target = code.python_provider(id, settings, folder, result)
                result.gives_objects = result.reads_vars = True
            else:
                name, target = _model(entry, result, where)
                result.gives_objects |= "json_schema" in str(config.get("response_format"))
        except UntranslatableError as error:
            result.lose(where, f"the provider {label or _without_secrets(id)} is left out: {error}")
            continue
        for key in sorted(entry.keys() - {"id", "label", "config", "delay"}):
            result.lose(where, f"`{key}` of the provider {name} is not kept")
        targets = result.suite["targets"]
        targets[f"{name}-{len(targets) + 1}" if name in targets else name] = target


def grader_of(given: Any, result: Imported, where: object) -> Any:
    """Return the target for a model that grades."""
    entry = _entry(given.get("text", given) if isinstance(given, dict) else given)
    try:
        return _model(entry, result, where)[1]
    except UntranslatableError:
        raise UntranslatableError(f"{_without_secrets(entry['id'])} has no counterpart") from None


def _entry(written: Any) -> dict[str, Any]:
    if isinstance(written, str) or "id" in written:
        return {"id": written} if isinstance(written, str) else written
    ((id, rest),) = written.items()
    return {"id": id, **rest}


def _name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-")


def _without_secrets(id: str) -> str:
    return id.partition("?")[0].rpartition("@")[2]


def _is_secret(key: str, value: Any, result: Imported, where: object) -> bool:
    if is_secret := isinstance(value, str) and bool(_SECRET.search(key)):
        result.lose(where, f"`{key}` of a provider may be a key, and is not copied")
    return is_secret


def _model(entry: dict[str, Any], result: Imported, where: object) -> tuple[str, Any]:
    """Return a name for a provider, and the target that calls the same model."""
    kind, _, model = entry["id"].partition(":")
    api, _, rest = model.partition(":")
    api, model = (api, rest) if api in _APIS else (None, model)
    name = _name(entry.get("label") or model or kind)
    if kind == "echo":
        return name, f"python:{HELPERS}:echo"
    config = dict(entry.get("config") or {})
    if host := config.pop("apiHost", None):
        path = "" if _KINDS.get(kind) == "azure" else "/v1"
        config["apiBaseUrl"] = f"https://{host.removeprefix('https://')}{path}"
    model = model or config.get("model", "")
    is_out_of_reach = kind == "bedrock" and not re.fullmatch(r"[\w.]*anthropic\.[\w.:-]+", model)
    if kind not in _KINDS or not model or _NO_CHAT.match(model) or is_out_of_reach:
        raise UntranslatableError("write it as a `python:`, `exec:` or `https://` target")
    target: dict[str, Any] = {"use": f"{_KINDS[kind]}:{model}"}
    target |= {"api": api} if api == "responses" else {}
    params = {}
    for key, value in config.items():
        if option := _OPTIONS.get(key) or _OF_A_CLOUD.get((kind, key)):
            target[option] = _address(value, result)
        elif key in _PARAMS and not str(value).startswith("file://"):
            params[key] = value
        elif key == "apiKey":
            result.note("No `apiKey` is copied. Put keys in the environment, or in .env.")
        elif key != "model":
            result.lose(where, f"`{key}` of the provider {name} is not kept")
    if kind in ("openai", "openrouter"):
        params = _as_sent(params, has_reasoning=bool(_REASONS.match(model)))
    elif "temperature" not in params and not _REASONS.match(model):
        result.note(f"{name} has no `temperature`, so it gets the service's and not promptfoo's.")
    if params:
        target["params"] = params
    return name, target if len(target) > 1 else target["use"]


def _as_sent(params: dict[str, Any], *, has_reasoning: bool) -> dict[str, Any]:
    """Return the parameters that promptfoo sends to OpenAI, with its defaults, and one limit."""
    unsent = ("temperature", "max_tokens") if has_reasoning else ("max_completion_tokens",)
    whole = {"temperature": 0, "max_tokens": 1024} | params
    return {key: value for key, value in whole.items() if key not in unsent}


def _address(written: str, result: Imported) -> str:
    """Return an address with its variables, or a variable for it if it may hold a key."""
    address = _ENV.sub(r"${\1}", written)
    query = parse_qsl(address.partition("?")[2])
    if "@" not in address and all("{" in value for _, value in query):
        return address
    variable = result.variable_for(written)
    result.note(f"The address {_without_secrets(written)} may hold a key. Put it in {variable}.")
    return f"${{{variable}}}"


def _service(id: str, config: dict[str, Any], result: Imported, where: object) -> dict[str, Any]:
    """Return the target for an `http` provider."""
    if odd := config.keys() & {"request", "transformRequest", "signatureAuth", "auth", "multipart"}:
        raise UntranslatableError(f"it has `{min(odd)}`; write it as an `https://` target")
    for key in sorted(config.keys() - _OF_A_SERVICE):
        result.lose(where, f"`{key}` of an http provider is not kept")

    def guarded(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: guarded(name, each) for name, each in value.items()}
        if not (isinstance(value, str) and _SECRET.search(key)) or "{{" in value:
            return map_text(value, lambda text: _template(text, result))
        variable = re.sub(r"\W+", "_", f"service {key}").upper()
        result.note(f"The value of `{key}` is not copied. Put it in {variable}.")
        return f"${{{variable}}}"

    address, query = _address(config.get("url") or id, result), config.get("queryParams") or {}
    body = config.get("body")
    target = {"use": address}
    if (method := str(config.get("method") or ("post" if body else "get")).lower()) != "post":
        target["method"] = method
    if method == "get":  # here, its body is sent as the query
        target["use"], _, own = address.partition("?")
        body = dict(parse_qsl(own)) | query
    elif query:
        raise UntranslatableError("it has `queryParams` beside a body; put them in its address")
    if "{{" in target["use"]:
        raise UntranslatableError("its address is a template")
    if isinstance(body, str):
        try:
            body = json.loads(re.sub(r"\{\{ *(\w+) *\| *dump *\}\}", r'"{{\1}}"', body))
        except ValueError:
            raise UntranslatableError("its `body` is not JSON") from None
    parts = {"headers": config.get("headers"), "body": body}
    target |= {key: guarded("", value) for key, value in parts.items() if value}
    transform = config.get("transformResponse") or config.get("responseParser")
    return target | {"output": code.path_in(transform or "json")}


def _template(text: str, result: Imported) -> str:
    """Return a text of a request, if it does no more than fill in variables."""
    text = _ENV.sub(r"${\1}", text)
    if re.search(r"\{[{%]", VARIABLE.sub("", text)):
        raise UntranslatableError("its request has a template with more than variables")
    result.reads_vars |= any(name != "prompt" for name in VARIABLE.findall(text))
    return VARIABLE.sub(lambda found: f"{{{{ {variable_name(found[1])} }}}}", text)
