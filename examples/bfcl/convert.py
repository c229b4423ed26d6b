"""Writes BFCL's simple, multiple and irrelevance files as cases: python convert.py FOLDER

The Berkeley Function Calling Leaderboard is by the Gorilla team, under Apache-2.0. FOLDER is its
data folder. Arguments are compared exactly, which is stricter than BFCL is with text.
"""

import json
import sys
from pathlib import Path

TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def lines(path):
    return (
        [json.loads(line) for line in path.read_text("utf-8").splitlines()] if path.exists() else []
    )


def schema(value):
    if not isinstance(value, dict):
        return value
    return {
        key: TYPES.get(item, item) if key == "type" and isinstance(item, str) else schema(item)
        for key, item in value.items()
    }


def accepted(value):
    """BFCL lists each argument's accepted values, and "" where it may be left out."""
    if isinstance(value, list):
        return list(map(accepted, value))
    if not isinstance(value, dict):
        return value
    return {
        name: {"any_of": [*map(accepted, values), *[None] * ("" in values or not values)]}
        if isinstance(values, list)
        else accepted(values)
        for name, values in value.items()
    }


def case(row, truth):
    def name(text):
        return text.replace(".", "_")  # the APIs allow no dots

    called = [{"name": name(n), "arguments": accepted(a)} for c in truth for n, a in c.items()]
    tools = {
        name(each["name"]): {
            "description": each["description"],
            "parameters": schema(each["parameters"]),
        }
        for each in row["function"]
    }
    checks = [{"tools": {"called": called, "at_most": len(called)}}]
    return {"id": row["id"], "input": row["question"][0], "tools": tools, "checks": checks}


def main(source):
    (folder := Path(__file__).with_name("data")).mkdir(exist_ok=True)
    for part in ("simple_python", "multiple", "irrelevance"):
        file = f"BFCL_v4_{part}.json"
        truths = {r["id"]: r["ground_truth"] for r in lines(Path(source, "possible_answer", file))}
        cases = [case(row, truths.get(row["id"], [])) for row in lines(Path(source, file))]
        (folder / f"{part}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in cases))


if __name__ == "__main__":
    main(sys.argv[1])
