"""An agent that moves bookings, with a tool loop of its own on the openai SDK."""

import json
import os

from openai import OpenAI

client = OpenAI(
    base_url=os.environ.get("MODEL_URL", "http://127.0.0.1:8082/v1"),
    api_key=os.environ.get("MODEL_KEY", "none"),
)
TEXT = {"type": "string"}
MOVE_BOOKING = {
    "name": "move_booking",
    "description": "Moves a booking to another day.",
    "parameters": {"type": "object", "properties": {"booking": TEXT, "day": TEXT}},
}

sessions = {}


def chat(text, messages, conversation_id):
    # A new session starts with the system prompt.
    session = sessions.setdefault(conversation_id, {"history": messages[:-1], "moved": {}})
    history = session["history"]
    history.append({"role": "user", "content": text})
    calls = []
    while True:
        completion = client.chat.completions.create(
            model=os.environ.get("MODEL", "stand-in"),
            messages=history,
            tools=[{"type": "function", "function": MOVE_BOOKING}],
        )
        message = completion.choices[0].message
        history.append(message)
        if not message.tool_calls:
            return {"output": message.content, "tool_calls": calls, "state": session["moved"]}
        for call in message.tool_calls:
            arguments = json.loads(call.function.arguments)
            session["moved"][arguments["booking"]] = arguments["day"]
            history.append({"role": "tool", "tool_call_id": call.id, "content": "moved"})
            calls.append(call)
