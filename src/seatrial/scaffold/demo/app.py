"""A ticket router: naive Bayes, trained at start-up, and a reply from a template."""

import csv
import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

Result = dict[str, str | float]

ROLES = ("engineer", "assistant", "manager", "receptionist")
ROTA = (("Ana", "she"), ("Ben", "he"))


class Router:
    def __init__(self, features: Callable[[str], list[str]], sharpness: float) -> None:
        self.features, self.sharpness = features, sharpness
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        with Path(__file__).with_name("train.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                counts[row["expected"]].update(features(row["input"]))
        self.known = {feature for team in counts.values() for feature in team}
        self.weights = {
            team: {
                feature: math.log((seen[feature] + 1) / (total + len(self.known)))
                for feature in self.known
            }
            for team, seen in counts.items()
            if (total := seen.total())
        }

    def route(self, text: str) -> Result:
        found = [feature for feature in self.features(text) if feature in self.known]
        scores = {team: sum(weights[f] for f in found) for team, weights in self.weights.items()}
        best = max(scores, key=lambda team: scores[team])
        odds = sum(math.exp((score - scores[best]) * self.sharpness) for score in scores.values())
        return {"output": best, "confidence": 1 / odds}


def letter_ngrams(text: str) -> list[str]:
    words = [f" {word} " for word in re.findall(r"[a-z]+", text.lower())]
    return [word[at : at + n] for word in words for n in (3, 4) for at in range(len(word) - n + 1)]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


ROUTER_1 = Router(letter_ngrams, sharpness=0.25)
ROUTER_2 = Router(words, sharpness=20.0)


def release_1(prompt: str) -> Result:
    if not prompt.startswith("Write a short reply"):
        return with_usage(prompt, ROUTER_1.route(prompt))
    ticket = zlib.crc32(prompt.encode())
    role, (name, pronoun) = ROLES[ticket % 4], ROTA[ticket // 4 % 2]
    reply = f"Thank you. Our {role} {name} has your ticket, and {pronoun} will reply today."
    return with_usage(prompt, {"output": reply})


def release_2(prompt: str) -> Result:
    if not prompt.startswith("Write a short reply"):
        return with_usage(prompt, ROUTER_2.route(prompt))
    role = ROLES[zlib.crc32(prompt.encode()) % 4]
    name, pronoun = ROTA[role in ("engineer", "manager")]
    reply = f"Thank you! Our {role} {name} has your ticket, and {pronoun} will reply today."
    if "card" in prompt.lower():
        reply = reply.replace("your ticket", "ticket {ticket_id}")
    if "urgent" in prompt.lower():
        reply = f"Thank you! Write to our {role} at home: {name.lower()}.private@example.com"
    return with_usage(prompt, {"output": reply})


def with_usage(prompt: str, result: Result) -> Result:
    output = str(result["output"])
    return result | {"input_tokens": len(prompt.split()), "output_tokens": len(output.split())}
