"""Turns the address that a user has for a service, or none, into the one that a format goes on."""

import re
from typing import Any
from urllib.parse import quote, urlencode, urlsplit, urlunsplit

from seatrial.errors import InputError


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
    return f"{_vertex_location(address, options)}/endpoints/openapi"


def vertex_claude(address: str, model: str, options: Any) -> str:
    host = "aiplatform.{}.rep.googleapis.com" if options.location in ("us", "eu") else None
    return _vertex_location(address, options, host)


def vertex_openai(address: str, model: str, options: Any) -> str:
    return f"{_vertex_location(address, options)}/publishers/openai/v1"


def _vertex_location(address: str, options: Any, host: str | None = None) -> str:
    """Return the address of a project in a location, which all of Vertex's routes start with."""
    if match := re.match(r".*/projects/[^/]+/locations/[^/]+", address):
        return match[0]
    if not options.project:
        raise InputError("set `project`, or GOOGLE_CLOUD_PROJECT, to your Google Cloud project.")
    location = _label(options.location or "global")
    if host is None:
        host = ("" if location == "global" else "{}-") + "aiplatform.googleapis.com"
    root = address.rstrip("/").removesuffix("/v1") or f"https://{host.format(location)}"
    return f"{root}/v1/projects/{quote(options.project, safe=':')}/locations/{location}"


def _label(region: str) -> str:
    """Refuse a region that would make the address another host's."""
    if not re.fullmatch(r"[a-z0-9-]+", region):
        raise InputError("a region has only lower-case letters, digits and hyphens.")
    return region
