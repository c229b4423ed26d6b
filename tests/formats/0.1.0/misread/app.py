import os


def answer(prompt, vars):
    if os.environ.get("BROKEN") and vars.get("fragile"):
        return "ham"
    return vars["says"].replace("BARCODE", "4222222222222").replace("PHONE", "0151 23456789")


def grade(prompt):
    return "Verdict: pass"
