"""Reads the benchmarks of classification, of text and of images."""

import re
from pathlib import Path
from typing import NamedTuple

from seatrial.benchmarks.data import Loaded, Row, document, place, table
from seatrial.errors import InputError
from seatrial.model.images import SUFFIXES
from seatrial.util.files import shown
from seatrial.util.reading import read_text
from seatrial.util.wording import suggest

EXAMPLES_FROM = 2000  # rows of a GLUE training set, which can have hundreds of thousands
SYNSETS = "LOC_synset_mapping.txt"


def banking77() -> Loaded:
    """Read BANKING77: messages to a bank, each with one of 77 intents."""

    def rows(part: str) -> list[Row]:
        return [
            {"id": f"m{number}", "input": row["text"].strip(), "expected": row["category"]}
            for number, row in enumerate(table(f"banking77/{part}.csv"), 1)
        ]

    return Loaded(rows("test"), rows("train"), {"choices": document("banking77/categories.json")})


def clinc150() -> Loaded:
    """Read CLINC150: requests to an assistant, some of them out of its scope."""
    parts = document("clinc150/data_full.json")

    def rows(part: str) -> list[Row]:
        found = []
        for number, (text, label) in enumerate(parts[part] + parts[f"oos_{part}"], 1):
            row = {"id": f"m{number}", "input": text, "expected": label}
            if label == "oos":
                row |= {"expected": "out_of_scope", "kind": "unsupported"}
            found.append(row)
        return found

    cases = rows("test")
    return Loaded(cases, rows("train"), {"choices": sorted({row["expected"] for row in cases})})


def hatecheck() -> Loaded:
    """Read HateCheck, with each case tagged by the functionality that it tests."""
    rows = []
    for row in table("hatecheck/test_suite_cases.csv"):
        case: Row = {"id": f"c{row['case_id']}", "input": row["test_case"].strip()}
        groups = {"tags": [row["functionality"]], "target_group": row["target_ident"]}
        rows.append(case | {"expected": row["label_gold"]} | groups)
    return Loaded(rows)


class _Task(NamedTuple):
    """How one GLUE task's files are laid out, and what to ask of each row."""

    texts: tuple[str, ...]  # columns
    label: str
    choices: dict[str, str]  # by what the file calls them; none for a score
    question: str


_NO_YES = {"0": "no", "1": "yes"}
_ENTAILED = {"not_entailment": "no", "entailment": "yes"}
_PAIR = ("sentence1", "sentence2")
_FOLLOWS = "Does the second text follow from the first?"
_SAME = "Do the two texts mean the same?"
_SENTIMENTS = {"0": "negative", "1": "positive"}
_RELATIONS = {label: label for label in ("entailment", "neutral", "contradiction")}
_ANSWERS = "Does the second text answer the first?"
_GLUE = {
    "cola": _Task(("sentence",), "label", _NO_YES, "Is the sentence grammatical?"),
    "sst-2": _Task(("sentence",), "label", _SENTIMENTS, "What is the sentiment?"),
    "mrpc": _Task(("#1 string", "#2 string"), "quality", _NO_YES, _SAME),
    "qqp": _Task(("question1", "question2"), "is_duplicate", _NO_YES, _SAME),
    "sts-b": _Task(_PAIR, "score", {}, "How alike are the two texts in meaning, from 0 to 5?"),
    "mnli": _Task(_PAIR, "gold_label", _RELATIONS, "How does the second text relate to the first?"),
    "qnli": _Task(("question", "sentence"), "label", _ENTAILED, _ANSWERS),
    "rte": _Task(_PAIR, "label", _ENTAILED, _FOLLOWS),
    "wnli": _Task(_PAIR, "label", _NO_YES, _FOLLOWS),
}


def glue(path: Path) -> Loaded:
    """Read one GLUE task's folder. Its test labels are secret, so the cases are its dev set."""
    names = {name.replace("-", ""): name for name in _GLUE}
    if (name := names.get(re.sub(r"[\W_]", "", path.resolve().name.lower()))) is None:
        raise InputError(f"name the folder of one GLUE task. {suggest(path.name, _GLUE)}")
    task = _GLUE[name]
    train = path / "train.tsv"
    cases = _glue_rows(path / ("dev_matched.tsv" if name == "mnli" else "dev.tsv"), name, None)
    examples = _glue_rows(train, name, EXAMPLES_FROM) if train.exists() else []
    choices = list(task.choices.values())
    form = f"Answer with one of: {', '.join(choices)}." if choices else "Answer with a number."
    scoring = {"choices": choices} if choices else {"checks": [{"number": {"tolerance": 0.5}}]}
    settings = {"instructions": f"{task.question} {form}", "shots": min(len(examples), 5)}
    return Loaded(cases, examples, settings | scoring)


def _glue_rows(file: Path, name: str, most: int | None) -> list[Row]:
    """Read up to `most` rows of a GLUE file, whose cells are never quoted."""
    task = _GLUE[name]
    lines = enumerate(read_text(file).split("\n"), 1)
    numbered = [(number, line.split("\t")) for number, line in lines if line.strip()]
    if name == "cola":  # whose files have no header
        header = ["", "label", "", "sentence"]
    else:
        _, header = numbered.pop(0)
    header = [column.strip().lower() for column in header]
    if missing := [each for each in (*task.texts, task.label) if each not in header]:
        problem = f"GLUE's {name} has a column `{missing[0]}`, between tabs."
        raise InputError(problem, place(file, 1))
    rows = []
    for number, cells in numbered[:most]:
        row = dict(zip(header, map(str.strip, cells), strict=False))
        # MNLI's rows differ in their number of annotators, and all end with the gold label.
        label = cells[-1].strip() if name == "mnli" else row.get(task.label, "")
        if not all(map(row.get, task.texts)) or label not in (task.choices or [label or None]):
            problem = f"this row lacks a text or a known `{task.label}`. Mend or delete it."
            raise InputError(problem, place(file, number))
        first, *second = (row[column] for column in task.texts)
        text = f"1. {first}\n2. {second[0]}" if second else first
        rows.append({"input": text, "expected": task.choices.get(label, label)})
    return [{"id": f"r{number}"} | row for number, row in enumerate(rows, 1)]


def images(path: Path, labels: Path | None = None) -> Loaded:
    """Read images from a folder for each class.

    `labels` has a line for each class: its folder, and then its name.
    """
    labels = labels or next(filter(Path.is_file, (path / SYNSETS, path.parent / SYNSETS)), None)
    listed = read_text(labels).split("\n") if labels else []
    names = dict(line.strip().split(None, 1) for line in listed if line.strip())
    rows = []
    for folder in sorted(each for each in path.iterdir() if each.is_dir() and each.name[0] != "."):
        if re.fullmatch(r"n\d{8}", folder.name) and folder.name not in names:
            raise InputError(f"{shown(folder)} has a WordNet id. Give `labels`, such as {SYNSETS}.")
        rows += [
            {
                "id": file.relative_to(path).as_posix(),
                "input": "What is in this image?",
                "images": [str(file.absolute())],
                "expected": names.get(folder.name, folder.name.replace("_", " ")),
            }
            for file in sorted(folder.rglob("*"))
            if file.suffix.lower() in SUFFIXES and file.name[0] != "."
        ]
    return Loaded(rows, settings={"choices": list(dict.fromkeys(row["expected"] for row in rows))})
