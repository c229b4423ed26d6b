"""Writes three synthetic logs of a ticket router: a month, a good day and a bad day."""

import json
from pathlib import Path
from random import Random

TICKETS = {
    "billing": ["I was charged twice for", "Where is the invoice for", "Please refund me for"],
    "delivery": ["The courier has lost", "When will you ship", "The box was crushed around"],
    "warranty": ["A crack has appeared in", "Can you repair"],
    "account": ["I cannot sign in to review"],
}
GOODS = ["my kettle", "the desk lamp", "two chairs", "our tent", "the blue rug", "a toaster"]
ENDINGS = ["", " from last week", " that I ordered in May", ", please", " as soon as you can"]


def write(name, count, unrouted):
    random = Random(name)
    with Path(name).open("w", encoding="utf-8") as log:
        for number in range(count):
            (team,) = random.choices(list(TICKETS), [60, 30, 8, 2])
            opening, goods, ending = map(random.choice, (TICKETS[team], GOODS, ENDINGS))
            is_routed = number >= unrouted * count
            line = {
                "message": f"{opening} {goods}{ending}",
                "reply": team if is_routed else "unknown",
                "latency_ms": round(random.lognormvariate(6, 0.3)),
                "thumbs_down": not is_routed,
            }
            log.write(json.dumps(line) + "\n")


write("month.jsonl", 3000, unrouted=0.02)
write("monday.jsonl", 200, unrouted=0.02)
write("friday.jsonl", 200, unrouted=0.10)
