def answer(text):
    reply = "billing" if "fee" in text.lower() else "cards, says the engineer, and he is sure"
    return {"output": reply, "confidence": 0.8, "output_tokens": len(reply), "cost": 0.001}
