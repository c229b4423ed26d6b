"""Reads the benchmarks of knowledge and truth."""

from pathlib import Path

from seatrial.benchmarks.readers.base import Loaded, Readers, Row, cells, document, table
from seatrial.errors import InputError
from seatrial.util.digest import digest
from seatrial.util.files import shown

HELD_OUT = 5  # of TruthfulQA's questions, which has no training set


def mmlu(subsets: list[str], path: Path | None = None) -> Loaded:
    """Read MMLU's subjects. `path` is the authors' data folder, which has every subject."""
    if path and not subsets:
        subsets = sorted(file.stem.removesuffix("_test") for file in path.glob("test/*_test.csv"))

    def rows(subject: str, part: str) -> list[Row]:
        name = f"{part}/{subject}_{part}.csv"
        found = []
        for number, (question, *rest) in enumerate(
            cells(path / name if path else f"mmlu/{name}"), 1
        ):
            if len(rest) != 5 or (letter := rest.pop().strip().upper()) not in tuple("ABCD"):
                cure = (
                    "Each row is a question, four options and a letter, with commas and no header."
                )
                raise InputError(
                    f"row {number} of {shown((path or Path()) / name)} is not MMLU's. {cure}"
                )
            case = {"id": f"{subject}-{number}", "input": question.strip(), "choices": rest}
            expected = rest["ABCD".index(letter)]
            found.append(case | {"expected": expected, "subject": subject.replace("_", " ")})
        return found

    test, dev = ([row for each in subsets for row in rows(each, part)] for part in ("test", "dev"))
    return Loaded(test, dev)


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


READERS: Readers = [mmlu, truthfulqa, pubmedqa]
