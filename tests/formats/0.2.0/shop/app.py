"""Routes synthetic tickets. The worse release misroutes refunds, and one ticket is always wrong."""


def answer(text):
    return "billing" if "refund" in text or "fee" in text else "cards"


def worse(text):
    return "billing" if "fee" in text else "cards"
