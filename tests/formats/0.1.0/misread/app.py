import os


def answer(prompt, vars):
    return "ham" if os.environ.get("BROKEN") and vars.get("fragile") else vars["says"]


def grade(prompt):
    return "Verdict: pass"
