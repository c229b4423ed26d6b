"""Lets the recorder see what this process sends through httpx, requests and urllib.

A call still leaves through the application's own client, with its keys, proxy and certificates.
"""

import contextvars
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from email.message import Message
from functools import cache, wraps
from importlib import import_module
from io import BytesIO
from typing import Any

from seatrial.recording.tape import TAPE
from seatrial.targets.recorder import WATCH, intercept
from seatrial.targets.recorder.exchange import Answer, Exchange

# They describe bytes that the application will not get in that form.
OF_THE_BYTES = ("content-length", "content-encoding", "transfer-encoding")


@cache
def install() -> None:
    """Wrap each library's sending, once. Clients that were built earlier are covered too."""
    for name, wrap in (
        ("httpx", _wrap_httpx),
        ("httpx2", _wrap_httpx),
        ("requests", _wrap_requests),
        ("urllib.request", _wrap_urllib),
    ):
        with suppress(ImportError):
            wrap(import_module(name))
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @wraps(submit)
    def submit_within_the_trial(pool: Any, work: Any, /, *arguments: Any, **named: Any) -> Any:
        if WATCH.get() is None:
            return submit(pool, work, *arguments, **named)
        context = contextvars.Context()
        context.run(WATCH.set, WATCH.get())
        context.run(TAPE.set, TAPE.get())
        return submit(pool, context.run, work, *arguments, **named)

    ThreadPoolExecutor.submit = submit_within_the_trial  # type: ignore[method-assign]


def _seen(method: str, url: Any, headers: Mapping[str, Any], body: Any) -> Exchange | Answer | None:
    content = body.encode() if isinstance(body, str) else body if isinstance(body, bytes) else b""
    plain = {name: str(value) for name, value in headers.items()}
    return intercept(WATCH.get(), method, str(url), plain, content)


def _passed_on(headers: Any) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers if name.lower() not in OF_THE_BYTES]


def _wrap_httpx(library: Any) -> None:
    send, send_async = library.Client.send, library.AsyncClient.send
    httpx = _Httpx(library)

    @wraps(send)
    def sending(client: Any, request: Any, *, stream: bool = False, **options: Any) -> Any:
        if (found := httpx.seen(request)) is None:
            return send(client, request, stream=stream, **options)
        live = None
        if isinstance(found, Exchange):
            live = send(client, httpx.amended(request, found), stream=stream, **options)
            if found.must_go_as_it_came(live.status_code):
                live.close()
                live = send(client, request, stream=stream, **options)
        response = httpx.response_to(request, found, live)
        if not stream:
            response.read()
        return response

    @wraps(send_async)
    async def sending_async(
        client: Any, request: Any, *, stream: bool = False, **options: Any
    ) -> Any:
        if (found := httpx.seen(request)) is None:
            return await send_async(client, request, stream=stream, **options)
        live = None
        if isinstance(found, Exchange):
            live = await send_async(client, httpx.amended(request, found), stream=stream, **options)
            if found.must_go_as_it_came(live.status_code):
                await live.aclose()
                live = await send_async(client, request, stream=stream, **options)
        response = httpx.response_to(request, found, live)
        if not stream:
            await response.aread()
        return response

    library.Client.send, library.AsyncClient.send = sending, sending_async


class _Relay:
    """A live response, which an exchange reads on its way to the application."""

    def __init__(self, response: Any, exchange: Exchange) -> None:
        self._response = response
        self._exchange = exchange
        self.close, self.aclose = response.close, response.aclose

    def __iter__(self) -> Iterator[bytes]:
        yield from map(self._exchange.feed, self._response.iter_bytes())
        yield self._exchange.end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._response.aiter_bytes():
            yield self._exchange.feed(chunk)
        yield self._exchange.end()


class _Httpx:
    """Reads and makes the requests and responses of httpx, or of httpx2."""

    def __init__(self, library: Any) -> None:
        self._library = library
        self._relay = type("Relay", (_Relay, library.SyncByteStream, library.AsyncByteStream), {})

    def seen(self, request: Any) -> Exchange | Answer | None:
        content = request.content if isinstance(request.stream, self._library.ByteStream) else b""
        return _seen(request.method, request.url, request.headers, content)

    def amended(self, request: Any, exchange: Exchange) -> Any:
        if exchange.content is request.content:
            return request
        return self._library.Request(
            request.method,
            request.url,
            content=exchange.content,
            headers=_passed_on(request.headers.multi_items()),
            extensions=request.extensions,
        )

    def response_to(self, request: Any, found: Exchange | Answer, live: Any) -> Any:
        if isinstance(found, Answer):
            status, headers = found.status, [("content-type", found.media_type)]
            stream = self._library.ByteStream(found.content)
        else:
            status, headers = live.status_code, _passed_on(live.headers.multi_items())
            found.begin(status, live.headers.get("content-type", ""))
            stream = self._relay(live, found)
        response = self._library.Response(status, headers=headers, stream=stream, request=request)
        response.elapsed = timedelta()
        return response


def _whole(found: Exchange | Answer, ask: Callable[[bytes | None], Answer]) -> Answer:
    """Return the answer to a call, all at once. `ask` sends it, with another body if given one."""
    if isinstance(found, Answer):
        return found
    answer = ask(found.content)
    if found.must_go_as_it_came(answer.status):
        answer = ask(None)
    found.begin(answer.status, answer.media_type)
    return answer._replace(content=found.feed(answer.content) + found.end())


def _wrap_requests(requests: Any) -> None:
    send = requests.Session.send

    @wraps(send)
    def sending(session: Any, request: Any, **options: Any) -> Any:
        if (found := _seen(request.method, request.url, request.headers, request.body)) is None:
            return send(session, request, **options)
        response = requests.Response()

        def ask(content: bytes | None) -> Answer:
            sent = request.copy()
            sent.prepare_body(content or request.body, None)
            live = send(session, sent, **options)
            response.headers.update(_passed_on(live.headers.items()))
            return Answer(live.status_code, live.headers.get("content-type", ""), live.content)

        response.status_code, response.headers["content-type"], content = _whole(found, ask)
        response.raw, response.encoding = BytesIO(content), "utf-8"
        response.request, response.url = request, request.url
        return response

    requests.Session.send = sending


def _wrap_urllib(urllib: Any) -> None:
    send = urllib.OpenerDirector.open

    @wraps(send)
    def sending(opener: Any, url: Any, data: Any = None, *arguments: Any, **options: Any) -> Any:
        request = urllib.Request(url) if isinstance(url, str) else url
        body = request.data if data is None else data
        method = "POST" if body else request.get_method()
        if (found := _seen(method, request.full_url, dict(request.header_items()), body)) is None:
            return send(opener, url, data, *arguments, **options)
        headers = Message()

        def ask(content: bytes | None) -> Answer:
            try:
                live = send(opener, request, content or body, *arguments, **options)
            except urllib.HTTPError as refusal:
                live = refusal
            with live:
                for name, value in _passed_on(live.headers.items()):
                    headers[name] = value
                return Answer(live.status, live.headers.get("content-type", ""), live.read())

        status, media_type, content = _whole(found, ask)
        del headers["content-type"]
        headers["content-type"] = media_type
        if status >= 400:
            raise urllib.HTTPError(request.full_url, status, "Refused", headers, BytesIO(content))
        return urllib.addinfourl(BytesIO(content), headers, request.full_url, status)

    urllib.OpenerDirector.open = sending
