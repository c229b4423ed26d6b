"""Short names for services that speak OpenAI's format, each with its differences."""

from urllib.parse import quote

from msgspec.structs import replace

from seatrial.errors import InputError, TrialError
from seatrial.model.trial import Reply, Request
from seatrial.targets.base import Concurrency
from seatrial.targets.served import ChatOptions, renamed
from seatrial.targets.wire.chat_completions import OpenAITarget


class Gemini(OpenAITarget):
    usual_url = "https://generativelanguage.googleapis.com/v1beta/openai"
    url_variable, key_variable = "GEMINI_BASE_URL", "GEMINI_API_KEY"


class OpenRouter(OpenAITarget):
    usual_url = "https://openrouter.ai/api/v1"
    url_variable, key_variable = "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY"
    may_report_cost = True


class Vllm(OpenAITarget):
    usual_url = "http://localhost:8000/v1"
    url_variable, key_variable = "VLLM_BASE_URL", "VLLM_API_KEY"


class AzureOptions(ChatOptions, kw_only=True):
    api_version: str | None = None


class Azure(OpenAITarget):
    """The model is a deployment's name."""

    options_type = AzureOptions
    options: AzureOptions
    usual_url = ""
    url_variable, key_variable = "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"

    def api_url(self, base_url: str) -> str:
        if not base_url:
            raise InputError(f"set `base_url`, or {self.url_variable}, to your resource's address.")
        self.find_key(self.key_variable, required=not self.options.headers)
        resource = base_url.rstrip("/").removesuffix("/v1").removesuffix("/openai")
        if "/deployments/" in base_url:
            return base_url
        if version := self.options.api_version:
            return f"{resource}/openai/deployments/{quote(self.model)}?api-version={quote(version)}"
        return f"{resource}/openai/v1"

    def authorise(self, key: str) -> dict[str, str]:
        return {"api-key": key}


class OllamaOptions(ChatOptions, kw_only=True):
    concurrency: Concurrency = 1  # it answers one at a time, so more would only wait in line


class Ollama(OpenAITarget):
    options_type = OllamaOptions
    usual_url = "http://localhost:11434"
    url_variable, key_variable = "OLLAMA_HOST", "OLLAMA_API_KEY"

    def api_url(self, base_url: str) -> str:
        if "://" not in base_url:
            base_url = f"http://{base_url}" + ":11434" * (":" not in base_url)
        return base_url.rstrip("/").removesuffix("/v1") + "/v1"

    async def complete(self, request: Request) -> Reply:
        params = renamed(request.params, "max_completion_tokens", "max_tokens")  # it ignores that
        reply = await super().complete(replace(request, params=params))
        # A prompt that overflows is cut, in silence, to half of a window of 4,096 tokens or more.
        length = sum(len(message["content"] or "") for message in request.messages)
        if length > 8000 and length > 7 * (reply.input_tokens or length):
            raise TrialError(
                f"Ollama read only {reply.input_tokens:,} tokens of a prompt of {length:,} "
                "characters. Start it with a larger OLLAMA_CONTEXT_LENGTH."
            )
        return reply
