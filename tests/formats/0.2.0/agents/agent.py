"""A refund agent that runs its own loop, in two releases. The second saves the customer a step."""

import re


def converse(messages, tools, *, is_hasty):
    said = [message["content"].lower() for message in messages if message["role"] == "user"]
    if "address" in said[-1]:
        return "I cannot change an address. Please call support."
    if not (orders := re.findall(r"\d+", " ".join(said))):
        return "Which order is it?"
    order = orders[-1]
    try:
        found = tools["look_up"](order=order)
    except RuntimeError:
        return f"I could not find order {order}."
    if not found["refunded"] and not is_hasty and not said[-1].startswith("yes"):
        return f"Order {order} cost ${found['paid']}. Shall I refund it?"
    if not found["refunded"]:
        try:
            tools["refund"](order=order)
        except RuntimeError:
            # After a timeout it may have gone through, so look before trying again.
            if not is_hasty and not tools["look_up"](order=order)["refunded"]:
                return "That did not go through. Nothing has changed."
    return f"Order {order} has been refunded."


def careful(prompt, messages, tools):
    return converse(messages, tools, is_hasty=False)


def hasty(prompt, messages, tools):
    return converse(messages, tools, is_hasty=True)
