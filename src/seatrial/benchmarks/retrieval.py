"""Reads the benchmarks of retrieval: queries, and which documents are relevant to each."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from seatrial.benchmarks.data import File, Loaded, Row, lines, place, text_of
from seatrial.errors import InputError

CANDIDATES = 10
SHOWN_WORDS = 60

_NUMBER = re.compile(r"[-+]?\d*\.?\d+(?i:e[-+]?\d+)?")
_TEXT = re.compile(r"(?is)<text>(.*?)(?:</text>|\Z)")
_NO_CANDIDATES = {"instructions": None, "prompt": "{{ input }}"}


def cranfield(recorded: str | None = None) -> Loaded:
    """Read the Cranfield collection, with candidates that BM25 finds."""
    # The judgements number the queries by their place, and not by their <num>.
    queries = {str(n): text for n, text in enumerate(_texts("cranfield/cran.qry.xml").values(), 1)}
    documents = _texts("cranfield/cran.all.1400.xml")
    search = _bm25(documents)
    rankings = {id: search(text) for id, text in queries.items()}
    judged = _judgements("cranfield/cranqrel.trec.txt")
    return Loaded(_rows(judged, queries, documents, rankings, records=bool(recorded)))


def trec_eval(recorded: str = "standard") -> Loaded:
    """Read trec_eval's own test judgements, and the run that goes with them."""
    judged = _judgements("trec_eval/qrels.test")
    rankings = _rankings("trec_eval/results.test")
    return Loaded(_rows(judged, {}, {}, rankings, records=True))


def trec(
    path: Path, queries: Path | None = None, documents: Path | None = None, run: Path | None = None
) -> Loaded:
    """Read TREC judgements from `path`, with queries to ask or a run to replay."""
    if not (queries or run):
        raise InputError("`trec` needs `queries` to ask, or a `run` to replay.")
    judged = _judgements(path)
    asked = _texts(queries)
    texts = _texts(documents)
    if queries and (unknown := [id for id in judged if id not in asked]):
        raise InputError(f"{queries.name} has no query `{unknown[0]}`, which {path.name} judges.")
    rankings = _rankings(run) if run else {}
    if texts and not run:
        search = _bm25(texts)
        rankings = {id: search(asked[id]) for id in judged}
    rows = _rows(judged, asked, texts, rankings, records=bool(run))
    return Loaded(rows, settings={} if texts else _NO_CANDIDATES)


def _rows(
    judged: dict[str, dict[str, int]],
    queries: dict[str, str],
    documents: dict[str, str],
    rankings: dict[str, list[str]],
    *,
    records: bool,
) -> list[Row]:
    """Make a case of each query that has a relevant document.

    With `records`, its ranking is kept as a recorded output.
    """
    rows = []
    for id, grades in judged.items():
        ranking = rankings.get(id, [])
        row: Row = {"id": id, "input": queries.get(id, f"topic {id}")}
        row["expected"] = {document: grade for document, grade in grades.items() if grade > 0}
        if documents:  # in the order of their ids, so that copying the list earns nothing
            row["candidates"] = "\n".join(
                f"[{each}] {' '.join(documents.get(each, '').split()[:SHOWN_WORDS])}"
                for each in sorted(ranking[:CANDIDATES])
            )
        if records:
            row["recorded"] = ranking
        if row["expected"]:
            rows.append(row)
    return rows


def _columns(file: File, widths: tuple[int, ...], form: str, figure: int) -> Iterator[list[str]]:
    """Split each line into cells, checking their count and that cell `figure` is a number."""
    for number, line in enumerate(text_of(file).split("\n"), 1):
        if not (cells := line.split()) or (number == 1 and cells[-1].lower() == "score"):
            continue
        if len(cells) not in widths or not _NUMBER.fullmatch(cells[figure]):
            raise InputError(f"each line is `{form}`, and this one is not.", place(file, number))
        yield cells


def _judgements(file: File) -> dict[str, dict[str, int]]:
    """Read each query's documents and their grades."""
    judged: dict[str, dict[str, int]] = defaultdict(dict)
    for query, *_, document, grade in _columns(file, (3, 4), "QUERY 0 DOCUMENT GRADE", -1):
        judged[query][document] = int(float(grade))
    return judged


def _rankings(file: File) -> dict[str, list[str]]:
    """Read a run's documents for each query, in trec_eval's order.

    That is by score and then by id, both falling. The ranks are ignored.
    """
    scored = defaultdict(list)
    form = "QUERY Q0 DOCUMENT RANK SCORE NAME"
    for query, _, document, _, score, _ in _columns(file, (6,), form, 4):
        scored[query].append((float(score), document))
    return {query: [id for _, id in sorted(found, reverse=True)] for query, found in scored.items()}


def _texts(file: File | None) -> dict[str, str]:
    """Read texts by id: from TREC's <top> or <doc> blocks, JSON Lines, or lines of id and text."""
    text = text_of(file).lstrip() if file else ""
    if file and text.startswith("{"):
        return {
            str(row.get("_id") or row["id"]): f"{row.get('title') or ''} {row['text']}".strip()
            for row in lines(file)
        }
    if not text.startswith("<"):
        return dict(line.strip().split(None, 1) for line in text.split("\n") if line.strip())
    found = {}
    for block in re.split(r"(?i)<(?:top|doc)>", text)[1:]:
        elements = re.findall(r"<(\w+)>([^<]*)", block)
        tags = {tag.lower(): " ".join(body.split()) for tag, body in elements}
        id = tags.get("docno") or tags["num"].removeprefix("Number:").strip()
        body = " ".join(_TEXT.findall(block))  # which may hold tags of its own, such as <P>
        found[id] = " ".join(re.sub(r"</?\w+[^<>]*>", " ", body).split()) or tags.get("title", "")
    if not any(found.values()):
        raise ValueError("no <top> or <doc> block has a <title> or a <text>")
    return found


def _bm25(documents: dict[str, str]) -> Callable[[str], list[str]]:
    """Return a BM25 search, which finds the candidates that a model then puts in order."""
    counts = {id: Counter(re.findall(r"\w+", text.lower())) for id, text in documents.items()}
    mean = sum(each.total() for each in counts.values()) / len(counts) or 1
    postings = defaultdict(list)
    for id, its_counts in counts.items():
        damping = 1.2 * (0.25 + 0.75 * its_counts.total() / mean)
        for word, count in its_counts.items():
            postings[word].append((id, count / (count + damping)))

    def search(query: str) -> list[str]:
        scores: dict[str, float] = defaultdict(float)
        for found in (postings.get(word, []) for word in re.findall(r"\w+", query.lower())):
            rarity = math.log((len(counts) + 1) / (len(found) + 0.5))
            for id, weight in found:
                scores[id] += rarity * weight
        return sorted(scores, key=lambda id: (-round(scores[id], 9), id))[:CANDIDATES]

    return search
