"""Routes synthetic tickets by keyword. It reads only the last of the prompt's tickets."""

TEAMS = {"fee": "billing", "invoice": "billing", "stolen": "fraud", "card": "cards"}


def answer(prompt):
    ticket = prompt.rpartition("Ticket:")[2].splitlines()[0].lower()
    team = next((team for word, team in TEAMS.items() if word in ticket), "It is hard to say.")
    return {
        "output": team,
        "confidence": 0.9 if team == "billing" else 0.6,
        "input_tokens": len(prompt.split()),
        "output_tokens": len(team.split()),
    }
