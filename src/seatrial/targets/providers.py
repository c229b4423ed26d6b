"""The services that serve models. Each is a row: its address, key, format and quirks."""

from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

from seatrial.errors import InputError
from seatrial.targets.base import Concurrency, Options
from seatrial.targets.wire.base import Wire
from seatrial.targets.wire.chat_completions import ChatCompletions, OllamaChat
from seatrial.targets.wire.messages import Messages
from seatrial.targets.wire.moderation import Moderation


class ServedOptions(Options, kw_only=True):
    """The options of any model behind a server."""

    base_url: str | None = None
    api_key_env: str | None = None
    api_key: str | None = None
    headers: dict[str, str] = {}


class AzureOptions(ServedOptions, kw_only=True):
    """With an `api_version`, Azure is called by its older route."""

    api_version: str | None = None


class OllamaOptions(ServedOptions, kw_only=True):
    """Ollama answers one call at a time, so more would only wait in line."""

    concurrency: Concurrency = 1


def _as_given(address: str, model: str, options: Any) -> str:
    return address


def _anthropic_url(address: str, model: str, options: Any) -> str:
    return address.rstrip("/").removesuffix("/v1")


def _azure_url(address: str, deployment: str, options: AzureOptions) -> str:
    if not address:
        raise InputError("set `base_url`, or AZURE_OPENAI_ENDPOINT, to your resource's address.")
    if "/deployments/" in address:
        return address
    resource = address.rstrip("/").removesuffix("/v1").removesuffix("/openai")
    if version := options.api_version:
        return f"{resource}/openai/deployments/{quote(deployment)}?api-version={quote(version)}"
    return f"{resource}/openai/v1"


def _ollama_url(address: str, model: str, options: Any) -> str:
    if "://" not in address:
        address = f"http://{address}" if ":" in address else f"http://{address}:11434"
    return address.rstrip("/").removesuffix("/v1") + "/v1"


class Provider(NamedTuple):
    """Where a service is, and how it differs from others that speak its format."""

    url: str  # empty if each customer has their own
    url_variable: str
    key_variable: str
    wire: type[Wire] = ChatCompletions
    options_type: type[ServedOptions] = ServedOptions
    base_url: Callable[[str, str, Any], str] = _as_given  # from an address, a model and options
    key_header: str | None = None  # if it is not the format's own
    reports_cost: bool = False


_OPENAI = Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY")

PROVIDERS = {
    "openai": _OPENAI,
    "anthropic": Provider(
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_API_KEY",
        Messages,
        base_url=_anthropic_url,
    ),
    "azure": Provider(
        "",
        "AZURE_OPENAI_ENDPOINT",
        "AZURE_OPENAI_API_KEY",
        options_type=AzureOptions,
        base_url=_azure_url,
        key_header="api-key",
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_BASE_URL",
        "GEMINI_API_KEY",
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        "OPENROUTER_BASE_URL",
        "OPENROUTER_API_KEY",
        reports_cost=True,
    ),
    "ollama": Provider(
        "http://localhost:11434",
        "OLLAMA_HOST",
        "OLLAMA_API_KEY",
        OllamaChat,
        OllamaOptions,
        _ollama_url,
    ),
    "vllm": Provider("http://localhost:8000/v1", "VLLM_BASE_URL", "VLLM_API_KEY"),
    "moderation": _OPENAI._replace(wire=Moderation),
}
