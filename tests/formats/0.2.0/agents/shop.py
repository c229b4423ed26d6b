"""The shop's tools, and a check on what they leave behind."""


def look_up(state, order):
    return {"paid": state["orders"][order], "refunded": order in state["refunds"]}


def refund(state, order):
    state["refunds"].append(order)
    return "ok"


def paid_back_once_at_most(output, state):
    return len(state["refunds"]) == len(set(state["refunds"])), f"refunds: {state['refunds']}"
