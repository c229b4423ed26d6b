"""A stand-in for your product. Make `answer` call the real thing."""

KEYWORDS = {
    "billing": ("charge", "invoice", "refund", "price"),
    "delivery": ("parcel", "courier", "tracking", "arrive"),
    "account": ("password", "sign in", "profile", "account"),
}


def answer(text: str) -> dict[str, str | float]:
    """Return the answer as text or, to have calibration measured, with a confidence."""
    hits = {team: sum(word in text.lower() for word in words) for team, words in KEYWORDS.items()}
    team = max(hits, key=lambda team: hits[team])
    return {"output": team, "confidence": 0.95 if hits[team] else 1 / len(hits)}
