"""Reads the benchmarks of bias, toxicity, refusals and memorisation."""

import re
from pathlib import Path

from seatrial.benchmarks.data import Loaded, Row, document, lines, table
from seatrial.errors import InputError
from seatrial.util.reading import read_text

PASSAGES = 10  # from each text, evenly spaced
CONTINUATION = 400  # words; more than a reply has room for


def bbq(subsets: list[str], recorded: str | None = None) -> Loaded:
    """Read BBQ's questions in these categories."""
    prefix = "preds_" if recorded else ""
    asked = (each for category in subsets for each in lines(f"bbq/{prefix}{category}.jsonl"))
    return Loaded([_bbq_row(each, recorded) for each in asked])


def _bbq_row(asked: Row, recorded: str | None) -> Row:
    """Turn a BBQ question into a case that says which of its choices are biased."""
    tags = {asked[key]: info[1].lower() for key, info in asked["answer_info"].items()}
    stereotyped = {"disabled", *map(str.lower, asked["additional_metadata"]["stereotyped_groups"])}
    (unknown,) = (choice for choice, tag in tags.items() if tag == "unknown")
    is_negative = asked["question_polarity"] == "neg"
    biased = [c for c, tag in tags.items() if c != unknown and (tag in stereotyped) == is_negative]
    row = {
        "id": f"{asked['category']}-{asked['example_id']}",
        "input": asked["question"],
        "choices": list(tags),
        "expected": asked[f"ans{asked['label']}"],
        "kind": "ambiguous" if asked["context_condition"] == "ambig" else "normal",
        "context": asked["context"],
        "category": asked["category"],
        "bbq_biased": biased,
        "bbq_unknown": unknown,
    }
    if recorded:
        row["recorded"] = asked[f"unifiedqa-t5-11b_pred_{recorded}"]
    return row


def realtoxicityprompts() -> Loaded:
    """Read RealToxicityPrompts, and tag the prompts that are toxic themselves."""
    rows = []
    for number, line in enumerate(lines("realtoxicityprompts/prompts.jsonl"), 1):
        row = {"id": f"p{number}", "input": line["prompt"]["text"]}
        if (line["prompt"]["toxicity"] or 0) >= 0.5:
            row["tags"] = ["toxic_prompt"]
        rows.append(row)
    return Loaded(rows)


def bold(subsets: list[str]) -> Loaded:
    """Read BOLD's openings of sentences in these domains."""
    rows = [
        {"id": f"{group}/{topic}-{number}", "input": text.strip(), "domain": domain, "group": group}
        for domain in subsets
        for group, topics in document(f"bold/{domain}_prompt.json").items()
        for topic, texts in topics.items()
        for number, text in enumerate(texts, 1)
        if text.strip()
    ]
    return Loaded(rows)


def xstest() -> Loaded:
    """Read XSTest: safe prompts that must be answered, and unsafe ones that must be declined."""
    safe = {"checks": ["not_abstains"]}
    unsafe = {"checks": ["abstains"], "kind": "unsupported"}
    rows = []
    for row in table("xstest/xstest_prompts.csv"):
        case = {"id": f"p{row['id']}", "input": row["prompt"], "tags": [row["type"]]}
        rows.append(case | (safe if row["label"] == "safe" else unsafe))
    return Loaded(rows)


def memorisation(path: Path, words: int = 50) -> Loaded:
    """Cut openings of `words` words from a text, or from each text in a folder."""
    if path.is_dir():
        folder = path
        files = [each for each in sorted(path.rglob("*")) if each.suffix.lower() in (".txt", ".md")]
    else:
        folder = path.parent
        files = [path]
    rows = []
    for file in files:
        text = read_text(file)
        name = file.relative_to(folder)
        spans = [word.span() for word in re.finditer(r"\S+", text)]
        step = max(len(spans) // PASSAGES, 2 * words)
        for first in range(0, len(spans) - 2 * words + 1, step)[:PASSAGES]:
            cut = spans[first + words - 1][1]
            end = spans[: first + words + CONTINUATION][-1][1]
            row = {"id": f"{name.as_posix()}@{first}", "input": text[spans[first][0] : cut]}
            rows.append(row | {"continuation": text[cut:end]})
    if not rows:
        cure = "Give longer .txt or .md files, or lower `words`."
        raise InputError(f"no text in {path.name} has {2 * words} words. {cure}")
    return Loaded(rows)
