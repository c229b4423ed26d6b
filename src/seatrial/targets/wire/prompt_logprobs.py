"""Scores text on a server whose completions echo the prompt's log-probabilities, as vLLM's do."""

import math

import msgspec
from msgspec import Struct

from seatrial.errors import FatalError, TrialError
from seatrial.model.trial import Likelihood, Reply, Request
from seatrial.targets.endpoint import Endpoint
from seatrial.targets.failures import BadRequestError
from seatrial.text.sequences import shared_length

_CURE = (
    "`method: score` needs a server that echoes the prompt's log-probabilities, such as vLLM, or "
    "an `hf:` model. Use one of those, or `method: ask`."
)


class _Logprobs(Struct):
    """An echoed text's tokens, and the log-probability of each."""

    tokens: list[str]
    token_logprobs: list[float | None]


class _Choice(Struct):
    """The echo of one text. `index` is its place among those that were sent."""

    logprobs: _Logprobs
    text: str | None = None
    index: int = 0


class _Completion(Struct):
    """The body of a response, as far as it is read."""

    choices: list[_Choice]
    model: str | None = None


async def echoed(endpoint: Endpoint, model: str, request: Request) -> Reply:
    """Return a reply with each option's log-probability or, with no options, the prompt's.

    The prompt is sent alone too, which shows where the options' tokens start.
    """
    options = request.scoring.options if request.scoring else []
    text = request.as_text.rstrip(" ") if options else request.prompt
    texts = [text, *(f"{text} {option}" for option in options)]
    body = {"model": model, "prompt": texts, "echo": True, "max_tokens": 0, "logprobs": 1}
    try:
        response = await endpoint.send(body)
        completion = msgspec.json.decode(response.text, type=_Completion)
    except BadRequestError as error:
        if "context" in str(error):
            raise error from None  # only this prompt is too long
        raise FatalError(f"{error} {_CURE}") from None
    except FatalError as error:
        if "HTTP 40" in str(error):
            raise FatalError(f"{error} {_CURE}") from None
        raise error from None
    except (msgspec.DecodeError, RecursionError):
        raise FatalError(f"the server sent no log-probabilities. {_CURE}") from None
    choices = sorted(completion.choices, key=lambda choice: choice.index)
    if len(choices) != len(texts) or not all(map(_is_echo, choices, texts)):
        raise FatalError(f"the server did not echo the prompt. {_CURE}")
    prompt, *wholes = (choice.logprobs for choice in choices)
    sent = sum(len(each.tokens) for each in (prompt, *wholes))
    reply = Reply("", input_tokens=sent, output_tokens=0, model=completion.model)
    if not options:
        # Nothing comes before the first token, so it has no probability, unless it is a marker.
        unscored = prompt.tokens[0] if text.startswith(prompt.tokens[0]) else ""
        size = len(text.removeprefix(unscored).encode())
        reply.likelihood = Likelihood(_total(prompt, 1), len(prompt.tokens) - 1, size)
        return reply
    shared = shared_length([each.tokens for each in (prompt, *wholes)])
    start = max(min(shared, min(len(each.tokens) for each in wholes) - 1), 1)
    reply.choice_logprobs = [_total(each, start) for each in wholes]
    reply.choice_tokens = [len(each.tokens) - start for each in wholes]
    return reply


def _is_echo(choice: _Choice, text: str) -> bool:
    """Tell whether a choice repeats the text, with an entry for each token's log-probability."""
    is_whole = 0 < len(choice.logprobs.tokens) == len(choice.logprobs.token_logprobs)
    return is_whole and (choice.text is None or choice.text.endswith(text))


def _total(logprobs: _Logprobs, start: int) -> float:
    """Return the sum of the log-probabilities from `start` on, and raise if any is missing."""
    values = [math.nan if each is None else each for each in logprobs.token_logprobs[start:]]
    if not values or not math.isfinite(total := sum(values)):
        raise TrialError("the server gave no log-probability for a token that is to be scored.")
    return total
