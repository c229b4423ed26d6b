"""Drafts replies to a shop's customers. Templates stand in for a model, so that it runs offline."""

import random
import zlib

ADVICE = {
    "refund": "You can return it within 30 days, and we will refund you in full.",
    "late": "Parcels can take up to 5 working days. I have asked the courier where yours is.",
    "broken": "Please send us a photo, and a replacement will be on its way.",
    "charged": "I have checked your payments, and any extra charge goes back to your card.",
    "size": "We can swap it for another size at no cost.",
}
OPENINGS = ("Thanks for writing about", "Thank you for telling us about", "I have your note on")


def draft(message: str) -> str:
    """The release that is live. Like a model, it words each reply a little differently."""
    item = message.split(" my ")[-1].split()[0].strip(".,?")
    advice = next(text for word, text in ADVICE.items() if word in message)
    return f"{random.choice(OPENINGS)} your {item}. {advice}\n\nAcme Support"


def chatty(message: str) -> str:
    """A new prompt: warmer and longer, and with no sign-off."""
    body = draft(message).removesuffix("\n\nAcme Support")
    return (
        f"Hi there! {body}\n\n**What happens next**\n\n- We look into it.\n- You hear from us soon."
    )


def unfilled(message: str) -> str:
    """A bug: for some customers, the greeting's name is never filled in."""
    is_a_guest = zlib.crc32(message.encode()) % 8 == 0
    return f"Dear [Customer Name],\n\n{draft(message)}" if is_a_guest else draft(message)
