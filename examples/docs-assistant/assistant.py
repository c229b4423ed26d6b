"""Answers from a shop's help pages, in two releases. The second never admits a gap."""

import re

PAGES = {
    "refunds.md": "You can ask for a refund within 30 days of delivery.",
    "shipping.md": "Standard shipping takes 5 working days, and express shipping takes 2.",
    "warranty.md": "The warranty covers faults for 2 years.",
    "account.md": "To reset your password, choose Forgot password on the sign-in page.",
}
TOPICS = {
    "refunds.md": "refund return money",
    "shipping.md": "shipping express arrive",
    "warranty.md": "warranty fault broken",
    "account.md": "password locked login",
}


def search(question):
    words = {word[:5] for word in re.findall(r"[a-z]+", question.lower())}
    return [page for page, topics in TOPICS.items() if words & {t[:5] for t in topics.split()}]


def reply(question, index, *, guesses):
    if index == "down":
        return "Search is unavailable, so I cannot look that up. Please try again later."
    if re.search(r"\b(cancel|delete|book)\b", question.lower()):
        return "That is one for our support team."
    if not (pages := search(question)) and "how long" in question.lower():
        return "Do you mean shipping, a refund or the warranty?"
    if not pages and not guesses:
        return "I could not find that in the help pages."
    page = (pages or ["warranty.md"])[0]
    return {"output": PAGES[page], "sources": [page]}


def careful(question, vars):
    return reply(question, vars.get("index"), guesses=False)


def eager(question, vars):
    return reply(question, vars.get("index"), guesses=True)
