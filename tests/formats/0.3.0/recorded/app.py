import json
import urllib.request


def answer(text):
    messages = [{"role": "system", "content": "Say yes or no."}, {"role": "user", "content": text}]
    request = urllib.request.Request(
        "http://127.0.0.1:18099/0/3/v1/chat/completions",
        json.dumps({"model": "mock", "messages": messages}).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]["content"]
