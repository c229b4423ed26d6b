"""The services that serve models, each a row, and the address that each is reached at."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple
from urllib.parse import quote, urlencode, urlsplit, urlunsplit

from seatrial.errors import InputError
from seatrial.targets.base import Concurrency, Options, Seconds
from seatrial.targets.endpoint import BEARER
from seatrial.targets.wire.base import Wire
from seatrial.targets.wire.chat_completions import ChatCompletions, OllamaChat, VertexChat
from seatrial.targets.wire.messages import BedrockMessages, Messages, VertexMessages
from seatrial.targets.wire.moderation import Moderation
from seatrial.targets.wire.responses import Responses


def as_given(address: str, model: str, options: Any) -> str:
    return address


def anthropic(address: str, model: str, options: Any) -> str:
    return address.rstrip("/").removesuffix("/v1")


def azure(address: str, deployment: str, options: Any) -> str:
    """Take a resource's address, or any longer one that Azure's portal shows."""
    if not address:
        raise InputError("set `base_url`, or AZURE_OPENAI_ENDPOINT, to your resource's address.")
    is_chat = options.api != "responses"
    if is_chat and "/deployments/" in address:
        return address
    scheme, host, path, query, _ = urlsplit(address)
    path = re.sub(r"(/openai(/.*)?|/v1)$", "", path.rstrip("/"))
    asked = [each for each in query.split("&") if each and not each.startswith("api-version=")]
    if version := options.api_version:
        path += f"/openai/deployments/{quote(deployment)}" if is_chat else "/openai"
        asked.append(urlencode({"api-version": version}))
    else:
        path += "/openai/v1"
    return urlunsplit((scheme, host, path, "&".join(asked), ""))


def ollama(address: str, model: str, options: Any) -> str:
    """Read OLLAMA_HOST as Ollama does. It is also the address that the server listens on."""
    scheme, has_scheme, rest = address.strip("\"'").rpartition("://")
    host, slash, path = rest.partition("/")
    if not has_scheme:
        scheme = "https" if host == "ollama.com" else "http"
        if host.count(":") > 1 and "[" not in host:
            host = f"[{host}]"
        if scheme == "http" and not re.search(r":\d+$", host):
            host += ":11434"
    host = re.sub(r"^(0\.0\.0\.0|\[::\]|)(?=:|$)", "127.0.0.1", host)
    return f"{scheme}://{host}{slash}{path}".rstrip("/").removesuffix("/v1") + "/v1"


def bedrock(address: str, model: str, options: Any) -> str:
    if not address and re.search(r"amazon\.(nova|titan)|cohere\.|ai21\.", model):
        raise InputError(
            f"Bedrock serves {model} only by Invoke and Converse, which seatrial does not speak. "
            "Call it from a `python:` function, or set `base_url` to a gateway."
        )
    host = _bedrock_host(address, options)
    return host if host.endswith("/v1") else f"{host}/openai/v1"


def bedrock_claude(address: str, model: str, options: Any) -> str:
    host = re.sub(r"(/openai|/anthropic)?(/v1)?$", "", _bedrock_host(address, options))
    return f"{host}/anthropic"


def _bedrock_host(address: str, options: Any) -> str:
    if not (address or options.region):
        raise InputError("set `region`, or AWS_REGION, as in `region: us-east-1`.")
    return address.rstrip("/") or f"https://bedrock-runtime.{_label(options.region)}.amazonaws.com"


def vertex(address: str, model: str, options: Any) -> str:
    return f"{vertex_location(address, model, options)}/endpoints/openapi"


def vertex_openai(address: str, model: str, options: Any) -> str:
    return f"{vertex_location(address, model, options)}/publishers/openai/v1"


def vertex_location(address: str, model: str, options: Any) -> str:
    """Return the address of a project in a location, which all of Vertex's routes start with."""
    if match := re.match(r".*/projects/[^/]+/locations/[^/]+", address):
        return match[0]
    if not options.project:
        raise InputError("set `project`, or GOOGLE_CLOUD_PROJECT, to your Google Cloud project.")
    location = _label(options.location or "global")
    hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    host = hosts.get(location, f"{location}-aiplatform")
    root = address.rstrip("/").removesuffix("/v1") or f"https://{host}.googleapis.com"
    return f"{root}/v1/projects/{quote(options.project, safe=':')}/locations/{location}"


def _label(region: str) -> str:
    """Refuse a region that would make the address another host's."""
    if not re.fullmatch(r"[a-z0-9-]+", region):
        raise InputError("a region has only lower-case letters, digits and hyphens.")
    return region


class ServedOptions(Options, kw_only=True):
    """The options of any model behind a server."""

    timeout: Seconds = 600.0  # a model may reason for minutes
    base_url: str | None = None
    api: Literal["chat", "responses"] | None = None
    stream: bool = False
    api_key_env: str | None = None
    api_key: str | None = None
    token_command: str | None = None
    auth: str | None = None  # `bearer`, or the header that takes the key
    headers: dict[str, str] = {}


class AzureOptions(ServedOptions, kw_only=True):
    """With an `api_version`, Azure is called by its older route."""

    api_version: str | None = None


class OllamaOptions(ServedOptions, kw_only=True):
    """Ollama answers one call at a time, so more would only wait in line."""

    concurrency: Concurrency = 1


class BedrockOptions(ServedOptions, kw_only=True):
    """Bedrock has a host in each region."""

    region: str | None = None


class VertexOptions(ServedOptions, kw_only=True):
    """Vertex is called within a project, and in a location that is by default `global`."""

    project: str | None = None
    location: str | None = None


class Provider(NamedTuple):
    """Where a service is, and how it differs from others that speak its format."""

    url: str  # empty if each customer has their own
    url_variable: str
    key_variable: str
    wire: type[Wire] = ChatCompletions
    options_type: type[ServedOptions] = ServedOptions
    base_url: Callable[[str, str, Any], str] = as_given  # address, model, options
    key_headers: Mapping[str, tuple[str, ...]] = {}  # by part of the address; by default, Bearer
    token_variable: str | None = None  # holds a Bearer token, for want of a key
    tokens_are_keys: bool = False  # and so go in the same header
    defaults: Mapping[str, tuple[str, ...]] = {}  # variables that options fall back on
    families: Mapping[str, Mapping[str, Any]] = {}  # how the row differs, by a model's name
    reports_cost: bool = False

    def for_model(self, model: str) -> "Provider":
        """Return the row as it is for one model."""
        found = (row for name, row in self.families.items() if re.search(name, model))
        return self._replace(**next(found, {}))

    def headers_for_a_key(self, url: str) -> tuple[str, ...]:
        return next((names for part, names in self.key_headers.items() if part in url), (BEARER,))


_OPENAI = Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY")

PROVIDERS = {
    "openai": _OPENAI,
    "anthropic": Provider(
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_API_KEY",
        Messages,
        base_url=anthropic,
        # A gateway may want either.
        key_headers={
            "//api.anthropic.com": (BEARER,),
            ".azure.com": ("x-api-key",),
            "": (BEARER, "x-api-key"),
        },
        token_variable="ANTHROPIC_AUTH_TOKEN",
    ),
    "azure": Provider(
        "",
        "AZURE_OPENAI_ENDPOINT",
        "AZURE_OPENAI_API_KEY",
        options_type=AzureOptions,
        base_url=azure,
        key_headers={"": ("api-key",)},
        token_variable="AZURE_OPENAI_AD_TOKEN",
    ),
    "bedrock": Provider(
        "",
        "BEDROCK_BASE_URL",
        "AWS_BEARER_TOKEN_BEDROCK",
        options_type=BedrockOptions,
        base_url=bedrock,
        tokens_are_keys=True,
        defaults={"region": ("AWS_REGION", "AWS_DEFAULT_REGION")},
        families={
            "anthropic|claude": {
                "wire": BedrockMessages,
                "base_url": bedrock_claude,
                "key_headers": {"bedrock-mantle": (BEARER,), "": ("x-api-key",)},
            }
        },
    ),
    "vertex": Provider(
        "",
        "VERTEX_BASE_URL",
        "VERTEX_ACCESS_TOKEN",
        VertexChat,
        VertexOptions,
        vertex,
        defaults={
            "project": ("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"),
            "location": ("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"),
        },
        families={
            "claude": {"wire": VertexMessages, "base_url": vertex_location},
            r"^gpt-\d": {"wire": Responses, "base_url": vertex_openai},
        },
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
        ollama,
    ),
    "vllm": Provider("http://localhost:8000/v1", "VLLM_BASE_URL", "VLLM_API_KEY"),
    "moderation": _OPENAI._replace(wire=Moderation),
}


_KNOWN_HOST = re.compile(
    r"api\.(anthropic|groq|deepseek|cohere)\.com|api\.(mistral|x|fireworks|cerebras|perplexity)\.ai"
    r"|(\w+\.)?api\.openai\.com|api\.together\.(xyz|ai)|openrouter\.ai"
    r"|[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com"
    r"|bedrock-\w+\.[\w-]+\.(amazonaws\.com|api\.aws)"
    r"|(generativelanguage|([\w-]+-)?aiplatform(\.\w+\.rep)?)\.googleapis\.com"
)


def obstacle_to_replay(url: str, version: str | None) -> str | None:
    """Return why calls to an address are not replayed: what is behind it may have changed."""
    if version is not None or _KNOWN_HOST.fullmatch(urlsplit(url).hostname or ""):
        return None
    return "the address is no known provider's, and the target has no `version`"
