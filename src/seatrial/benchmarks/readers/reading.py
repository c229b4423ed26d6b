"""Reads the benchmarks of reading and summarising."""

from pathlib import Path

from seatrial.benchmarks.readers.base import File, Loaded, Readers, Row, document, lines, table

UNANSWERABLE = "unanswerable"


def squad(path: Path) -> Loaded:
    """Read a file in SQuAD's format, of version 1 or 2."""
    rows = _questions(path)
    if not any(row.get("kind") for row in rows):
        return Loaded(rows)
    ask = "Answer with the shortest span of the passage that answers the question, or else with"
    return Loaded(rows, settings={"instructions": f'{ask} "{UNANSWERABLE}".'})


def xquad(subsets: list[str]) -> Loaded:
    """Read XQuAD's questions in these languages."""
    return Loaded(
        [
            row | {"id": f"{language}-{row['id']}", "language": language}
            for language in subsets
            for row in _questions(f"xquad/xquad.{language}.json")
        ]
    )


def _questions(file: File) -> list[Row]:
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
    return Loaded(
        [
            {
                "id": paper["paper_id"],
                "input": " ".join(" ".join(paper["source"]).split()),
                "expected": [summary.strip() for summary in paper["target"]],
            }
            for paper in lines("scitldr/test.jsonl")
        ]
    )


READERS: Readers = [squad, xquad, boolq, imdb, scitldr]
