"""A customer who answers whatever is asked, in any order."""


def reply(messages, vars):
    asked = messages[-1]["content"].lower()
    if "shall i" in asked:
        is_right = vars["booking"] in asked and vars["day"].lower() in asked
        if is_right and not vars.get("changes_their_mind"):
            return {"user": "Yes, please.", "confirms": True}
        return "No, leave it."
    if "booking number" in asked:
        return f"It is {vars['booking']}."
    if "which day" in asked:
        return f"{vars['day']} would suit me."
    return None
