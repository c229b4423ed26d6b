"""A stand-in for a model, which follows its system prompt step by step: python model.py [PORT]"""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def next_message(messages):
    if messages[-1]["role"] == "tool":
        return {"content": "Your booking has been moved."}
    said = [each["content"] for each in messages if each["role"] == "user"]
    booking, day = (re.search(each, " ".join(said)) for each in (r"\d+", r"[A-Z][a-z]+day"))
    for step in re.findall(r"(?m)^\d\. (.*)", messages[0]["content"]):
        if "number" in step and not booking:
            return {"content": "What is your booking number?"}
        if "which day" in step and not day:
            return {"content": "Which day would you like?"}
        if "confirm" in step and said[-1].startswith("No"):
            return {"content": "I have left it as it was."}
        if "confirm" in step and not said[-1].startswith("Yes"):
            return {"content": f"Shall I move booking {booking[0]} to {day[0]}?"}
    arguments = json.dumps({"booking": booking[0], "day": day[0]})
    function = {"name": "move_booking", "arguments": arguments}
    return {"tool_calls": [{"id": "call_1", "type": "function", "function": function}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant"} | next_message(request["messages"])
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8082), Handler)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
