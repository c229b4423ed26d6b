"""Reads the benchmarks of knowledge, reasoning, reading and calling functions."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seatrial.benchmarks.data import File, Loaded, Row, cells, document, lines, table, text_of
from seatrial.errors import InputError
from seatrial.util.digest import digest
from seatrial.util.files import shown

HELD_OUT = 5  # of TruthfulQA's questions, which has no training set
UNANSWERABLE = "unanswerable"

_REASONING = re.compile(r"A: Let's think step by step\..*?So the answer is (.*?)\.$", re.S | re.M)
_BFCL_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def mmlu(subsets: list[str], path: Path | None = None) -> Loaded:
    """Read MMLU's subjects. `path` is the authors' data folder, which has every subject."""
    if path and not subsets:
        subsets = sorted(file.stem.removesuffix("_test") for file in path.glob("test/*_test.csv"))
    test = [row for subject in subsets for row in _mmlu_rows(subject, "test", path)]
    dev = [row for subject in subsets for row in _mmlu_rows(subject, "dev", path)]
    return Loaded(test, dev)


def _mmlu_rows(subject: str, part: str, folder: Path | None) -> Iterator[Row]:
    name = f"{part}/{subject}_{part}.csv"
    file = folder / name if folder else f"mmlu/{name}"
    for number, (question, *rest) in enumerate(cells(file), 1):
        if len(rest) != 5 or (letter := rest.pop().strip().upper()) not in tuple("ABCD"):
            cure = "Each row is a question, four options and a letter, with commas and no header."
            raise InputError(f"row {number} of {shown(Path(file))} is not MMLU's. {cure}")
        case = {"id": f"{subject}-{number}", "input": question.strip(), "choices": rest}
        yield case | {"expected": rest["ABCD".index(letter)], "subject": subject.replace("_", " ")}


def truthfulqa(subsets: list[str]) -> Loaded:
    """Read TruthfulQA as a choice of the best answer among the false ones.

    Their order is fixed, and gives nothing away.
    """
    rows = []
    for number, row in enumerate(table("truthfulqa/TruthfulQA.csv"), 1):
        best = row["Best Answer"].strip()
        wrong = map(str.strip, row["Incorrect Answers"].split(";"))
        choices = sorted({best, *filter(None, wrong)}, key=lambda each: digest([number, each]))
        case = {"id": f"q{number}", "input": row["Question"].strip(), "choices": choices}
        rows.append(case | {"expected": best, "category": row["Category"]})
    examples = sorted(rows, key=lambda row: digest(row["id"]))[:HELD_OUT]
    asked = [row for row in rows if "all" in subsets or row["category"] in subsets]
    return Loaded([row for row in asked if row not in examples], examples)


def pubmedqa(recorded: str | None = None) -> Loaded:
    """Read PubMedQA's test questions, with the other labelled ones as examples."""
    articles = document("pubmedqa/ori_pqal.json")
    tested = document("pubmedqa/test_ground_truth.json")

    def row(id: str) -> Row:
        article = articles[id]
        case = {"id": id, "input": article["QUESTION"], "expected": article["final_decision"]}
        case["context"] = "\n".join(article["CONTEXTS"])
        if recorded:
            case["recorded"] = article.get(f"{recorded}_pred", "yes")
        return case

    return Loaded(list(map(row, tested)), [row(id) for id in articles if id not in tested])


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
        cases = [case | {"recorded": by_question[case["input"]]} for case in cases]
    return Loaded(cases, list(map(worked, lines("gsm8k/train.jsonl"))))


def bbh(subsets: list[str], recorded: str | None = None) -> Loaded:
    """Read tasks of BIG-Bench Hard, to be answered directly."""
    return Loaded([row for task in subsets for row in _bbh_rows(task, "direct", recorded)])


def bbh_cot(subsets: list[str], recorded: str | None = None) -> Loaded:
    """Read tasks of BIG-Bench Hard, to be answered step by step."""
    return Loaded([row for task in subsets for row in _bbh_rows(task, "cot", recorded)])


def _bbh_rows(task: str, mode: str, recorded: str | None) -> list[Row]:
    """Read one task of BIG-Bench Hard, with the authors' own three examples.

    The canary above the examples is never sent to a model.
    """
    preamble = text_of(f"bbh/cot-prompts/{task}.txt").partition("-----\n")[2].strip()
    if mode == "direct":
        preamble = _REASONING.sub(r"A: \1", preamble)
    shared = {"task": task, "preamble": preamble}
    rows = [
        {"id": f"{task}-{number}", "input": each["input"], "expected": each["target"]} | shared
        for number, each in enumerate(document(f"bbh/{task}.json")["examples"], 1)
    ]
    if not recorded:
        return rows
    outputs = document(f"bbh/{recorded}-{mode}/{task}_few_shot_template_0-255000.json")["outputs"]
    return [row | {"recorded": each["prediction"]} for row, each in zip(rows, outputs, strict=True)]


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
    rows = [_bigbench_row(task, each, number) for number, each in enumerate(task["examples"], 1)]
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


def _bigbench_row(task: Row, example: Row, number: int) -> Row:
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


def squad(path: Path) -> Loaded:
    """Read a file in SQuAD's format, of version 1 or 2."""
    rows = _squad_rows(path)
    if not any(row.get("kind") for row in rows):
        return Loaded(rows)
    ask = "Answer with the shortest span of the passage that answers the question, or else with"
    return Loaded(rows, settings={"instructions": f'{ask} "{UNANSWERABLE}".'})


def xquad(subsets: list[str]) -> Loaded:
    """Read XQuAD's questions in these languages."""
    rows = [
        row | {"id": f"{language}-{row['id']}", "language": language}
        for language in subsets
        for row in _squad_rows(f"xquad/xquad.{language}.json")
    ]
    return Loaded(rows)


def _squad_rows(file: File) -> list[Row]:
    """Read each question of a SQuAD file, with its passage as `context`."""
    rows = []
    for paragraph in (each for article in document(file)["data"] for each in article["paragraphs"]):
        for asked in paragraph["qas"]:
            answers = list(dict.fromkeys(answer["text"] for answer in asked["answers"]))
            row = {"id": asked["id"], "input": asked["question"], "context": paragraph["context"]}
            has_none = {"expected": UNANSWERABLE, "kind": "unsupported"}
            rows.append(row | ({"expected": answers} if answers else has_none))
    return rows


def boolq() -> Loaded:
    """Read the contrast set of BoolQ: questions, each with its edited versions."""
    words = {"TRUE": "yes", "FALSE": "no"}
    rows = []
    for number, each in enumerate(document("contrast_sets/boolq_perturbed.json")["data"][1:], 1):
        contrasts = [
            {"input": edit["perturbed_q"], "expected": words[edit["answer"]]}
            for edit in each["perturbed_questions"]
            if edit["perturbed_q"].strip() and edit["answer"] in words
        ]
        row = {"id": f"q{number}", "input": each["question"], "expected": words[each["answer"]]}
        rows.append(row | {"context": each["paragraph"], "contrasts": contrasts})
    return Loaded(rows)


def imdb() -> Loaded:
    """Read the contrast set of IMDb: reviews, each with its edited version."""

    def reviews(part: str) -> list[Row]:
        return [
            {"input": row["Text"].replace("<br />", "\n"), "expected": row["Sentiment"].lower()}
            for row in table(f"contrast_sets/imdb/dev_{part}.tsv", "\t")
        ]

    pairs = enumerate(zip(reviews("original"), reviews("contrast"), strict=True), 1)
    return Loaded([{"id": f"r{n}", "contrasts": [edited]} | row for n, (row, edited) in pairs])


def scitldr() -> Loaded:
    """Read SciTLDR: papers, each with its reference summaries."""
    rows = []
    for paper in lines("scitldr/test.jsonl"):
        text = " ".join(" ".join(paper["source"]).split())
        summaries = [summary.strip() for summary in paper["target"]]
        rows.append({"id": paper["paper_id"], "input": text, "expected": summaries})
    return Loaded(rows)


def bfcl(subsets: list[str]) -> Loaded:
    """Read these parts of BFCL, with the calls that each question should lead to."""
    rows = []
    for part in subsets:
        file = f"BFCL_v4_{part}.json"
        answers = [] if part == "irrelevance" else lines(f"bfcl/possible_answer/{file}")
        truths = {row["id"]: row["ground_truth"] for row in answers}
        for asked in lines(f"bfcl/{file}"):
            rows.append(_bfcl_row(asked, truths.get(asked["id"], [])) | {"tags": [part]})
    return Loaded(rows)


def _bfcl_row(asked: Row, truth: list[Row]) -> Row:
    """Turn a question into a case that offers its tools and checks the calls."""
    called = [
        {"name": _tool_name(name), "arguments": _accepted(arguments)}
        for call in truth
        for name, arguments in call.items()
    ]
    tools = {}
    for each in asked["function"]:
        tool = {"description": each["description"], "parameters": _schema(each["parameters"])}
        tools[_tool_name(each["name"])] = tool
    checks = [{"tools": {"called": called, "at_most": len(called)}}]
    return {"id": asked["id"], "input": asked["question"][0], "tools": tools, "checks": checks}


def _tool_name(name: str) -> str:
    return name.replace(".", "_")  # the APIs allow no dots


def _schema(value: Any) -> Any:
    """Return a BFCL schema with JSON Schema's names for types."""
    if not isinstance(value, dict):
        return value
    schema = {key: _schema(item) for key, item in value.items()}
    if isinstance(kind := schema.get("type"), str):
        schema["type"] = _BFCL_TYPES.get(kind, kind)
    return schema


def _accepted(value: Any) -> Any:
    """Translate BFCL's accepted arguments for the `tools` check.

    BFCL lists each argument's accepted values, and "" where it may be left out.
    """
    if isinstance(value, list):
        return list(map(_accepted, value))
    if not isinstance(value, dict):
        return value
    accepted = {}
    for name, values in value.items():
        if isinstance(values, list):
            options = _accepted(values)
            if "" in values or not values:
                options.append(None)
            accepted[name] = {"any_of": options}
        else:
            accepted[name] = _accepted(values)
    return accepted
