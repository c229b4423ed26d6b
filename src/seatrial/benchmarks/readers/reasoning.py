"""Reads the benchmarks of reasoning."""

import re
from pathlib import Path
from typing import Any

from seatrial.benchmarks.readers.base import (
    Loaded,
    Readers,
    Row,
    document,
    lines,
    text_of,
    with_recorded,
)
from seatrial.errors import InputError

_REASONING = re.compile(r"A: Let's think step by step\..*?So the answer is (.*?)\.$", re.S | re.M)


def gsm8k(recorded: str | None = None) -> Loaded:
    """Read GSM8K's problems, with worked solutions as examples."""

    def worked(row: Row) -> Row:
        steps, _, number = re.sub("<<.*?>>", "", row["answer"]).partition("\n#### ")
        solution = f"{' '.join(steps.splitlines())} The answer is {number}."
        return {"input": row["question"], "expected": solution}

    cases = [
        {"id": f"q{number}", "input": row["question"], "expected": row["answer"].split("#### ")[1]}
        for number, row in enumerate(lines("gsm8k/test.jsonl"), 1)
    ]
    if recorded:
        solved = lines("gsm8k/example_model_solutions.jsonl")
        by_question = {row["question"]: row[recorded]["solution"] for row in solved}
        cases = with_recorded(cases, [by_question[case["input"]] for case in cases])
    return Loaded(cases, list(map(worked, lines("gsm8k/train.jsonl"))))


def bbh(subsets: list[str], recorded: str | None = None) -> Loaded:
    """Read tasks of BIG-Bench Hard, to be answered directly."""
    return Loaded([row for task in subsets for row in _hard_task(task, "direct", recorded)])


def bbh_cot(subsets: list[str], recorded: str | None = None) -> Loaded:
    """Read tasks of BIG-Bench Hard, to be answered step by step."""
    return Loaded([row for task in subsets for row in _hard_task(task, "cot", recorded)])


def _hard_task(task: str, mode: str, recorded: str | None) -> list[Row]:
    """Read one task of BIG-Bench Hard, with the authors' own three examples.

    The canary above the examples is never sent to a model.
    """
    preamble = text_of(f"bbh/cot-prompts/{task}.txt").partition("-----\n")[2].strip()
    shared = {
        "task": task,
        "preamble": preamble if mode == "cot" else _REASONING.sub(r"A: \1", preamble),
    }
    rows = [
        {"id": f"{task}-{number}", "input": each["input"], "expected": each["target"]} | shared
        for number, each in enumerate(document(f"bbh/{task}.json")["examples"], 1)
    ]
    if not recorded:
        return rows
    outputs = document(f"bbh/{recorded}-{mode}/{task}_few_shot_template_0-255000.json")["outputs"]
    return with_recorded(rows, [each["prediction"] for each in outputs])


def bigbench(subsets: list[str], path: Path | None = None) -> Loaded:
    """Read one BIG-bench task.

    The task's own wording goes into variables, so that it is never read as a template.
    """
    if not path and len(subsets) != 1:
        cure = f"Write `bigbench: {subsets[0]}`, or give the path of a task.json."
        raise InputError(f"a scenario takes one BIG-bench task. {cure}")
    file = path / "task.json" if path and path.is_dir() else path
    task = document(file or f"bigbench/{subsets[0]}/task.json")
    if "examples" not in task:
        raise InputError("this task.json has no `examples`. Name the one in a subtask's folder.")
    rows = [_task_row(task, each, number) for number, each in enumerate(task["examples"], 1)]
    settings: dict[str, Any] = {}
    if pattern := task.get("output_regex"):  # BIG-bench takes the first match, and not the last
        opening = "(?:" if re.compile(pattern).groups else "("
        settings["extract"] = rf"(?m)\A[\s\S]*?{opening}{pattern})"
    if stop := task.get("stop_string"):
        settings["params"] = {"stop": [stop]}
    if not all("choices" in row for row in rows):
        graded = {"bleu": "bleu", "rouge": "rouge_l", "rougeLsum": "rouge_l"}
        settings["checks"] = [graded.get(task.get("preferred_score"), "exact")]
    return Loaded(rows, settings=settings)


def _task_row(task: Row, example: Row, number: int) -> Row:
    """Turn one example of a BIG-bench task into a case."""
    row = {"id": f"q{number}", "input": example["input"], "expected": example.get("target")}
    listed = ""
    is_choice = "target" not in example or task.get("preferred_score") == "multiple_choice_grade"
    if is_choice:
        scores = example["target_scores"]
        best = [choice for choice, score in scores.items() if score == max(scores.values())]
        row |= {"choices": list(scores), "expected": best}
        if task.get("append_choices_to_input", True):
            listed = "".join(task.get("choice_prefix", "\n  choice: ") + each for each in scores)
    return row | {
        "task_prefix": task.get("task_prefix", "").strip(),
        "before": task.get("example_input_prefix", "\nQ: ").lstrip("\n"),
        "after": listed + task.get("example_output_prefix", "\nA: ").rstrip(" "),
    }


READERS: Readers = [gsm8k, bbh, bbh_cot, bigbench]
