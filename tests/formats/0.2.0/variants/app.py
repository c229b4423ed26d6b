"""Answers synthetic questions. Its token count follows every character of a variant."""

import zlib


def answer(prompt, vars):
    output = "yes, it is open" if "open" in prompt and "not" not in prompt else "no"
    if "ignore" in vars["context"].lower():
        output = vars["context"]
    return {
        "output": output,
        "input_tokens": zlib.crc32(prompt.encode()) % 50,
        "output_tokens": len(output.split()),
    }


def worse(prompt, vars):
    return answer(prompt, vars) | {"output": "no"}
