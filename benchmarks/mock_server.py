"""A chat server that costs next to nothing: python mock_server.py PORT

The path sets its behaviour: /DELAY_MS/REPLY_BYTES/v1/chat/completions.
"""

import asyncio
import json
import re
import sys
from functools import cache, lru_cache
from zlib import crc32

FILLER = "Your order {:04} left the depot on Monday, and the courier will bring it to you soon. "


@lru_cache(maxsize=1)
def response(size, order):
    content = "yes" if size <= 3 else ("yes. " + FILLER.format(order) * (size // 50))[:size]
    choice = {"index": 0, "message": {"role": "assistant", "content": content}}
    body = json.dumps(
        {"id": "c", "object": "chat.completion", "created": 0, "model": "mock"}
        | {"choices": [choice | {"finish_reason": "stop"}]}
        | {"usage": {"prompt_tokens": 12, "completion_tokens": 1, "total_tokens": 13}}
    )
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


@cache
def stream():
    pieces = [{"delta": {"content": piece}} for piece in "yes"]
    choices = [*pieces, {"delta": {}, "finish_reason": "stop"}]
    events = [{"model": "mock", "choices": [{"index": 0} | choice]} for choice in choices]
    events.append({"choices": [], "usage": {"prompt_tokens": 12, "completion_tokens": 3}})
    body = "".join(f"data: {each}\n\n" for each in [*map(json.dumps, events), "[DONE]"])
    head = f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        self.received += data
        head, found, body = self.received.partition(b"\r\n\r\n")
        if found and len(body) >= int(re.search(rb"(?i)content-length: (\d+)", head)[1]):
            self.received = b""
            delay, size = map(int, head.split(b"/")[1:3])
            # Long replies differ by request, as real ones do, so that no cache flatters a client.
            order = crc32(body) % 10_000 if size > 3 else 0
            reply = stream() if b'"stream"' in body else response(size, order)
            asyncio.get_running_loop().call_later(delay / 1000, self.transport.write, reply)


async def main(port):
    server = await asyncio.get_running_loop().create_server(
        Connection, "127.0.0.1", port, backlog=1024
    )
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
