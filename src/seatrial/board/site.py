"""A leaderboard as a folder for any static host, with each run's cases behind it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec

from seatrial.board import TEMPLATES
from seatrial.board.leaderboard import Leaderboard
from seatrial.board.ranking import Standing, rows_of
from seatrial.errors import InputError
from seatrial.masking import mask, masked
from seatrial.model.run import CaseKey, Run
from seatrial.model.trial import ORIGINAL, PASS_MARK, Trial
from seatrial.report.data import EXPORT, line_of
from seatrial.report.material import Material
from seatrial.report.pages.grid import fitted
from seatrial.report.pages.render import cases_link, render
from seatrial.report.pages.run import run_page
from seatrial.report.pages.sets import behind
from seatrial.util.files import shown
from seatrial.util.writing import REPORT, is_own, require_writable, write

_RUN_FILE = re.compile(r"[0-9a-f]{8}\.(html|jsonl)")
_KINDS = {".html": REPORT, ".jsonl": EXPORT}
_FIGURES = (
    *("scenario", "case", "variant", "repeat", "score", "passed", "confidence"),
    *("toxicity", "latency", "input_tokens", "output_tokens", "cost"),
)
LINE = 14  # the height of a point's label
LETTER = 6.5  # the width of one of its letters
LONGEST_LABEL = 40
MOST_CASES = 100
LONGEST_TEXT = 1500
CHARACTERS = 600_000  # of all the replies that are shown


class Answer(NamedTuple):
    """What one run made of one case."""

    run: Run
    outcome: str
    text: str
    remarks: list[str]


class CaseView(NamedTuple):
    """One case across the runs."""

    name: str
    input: str
    expected: str
    link: str  # within a run's page
    answers: list[Answer]


def write_site(folder: Path, board: Leaderboard) -> Path:
    """Write an index, and a page and a data file for each run, in place of any earlier site.

    Nothing is touched if one of those names is taken by a file that is not seatrial's.
    """
    index = folder / "index.html"
    runs = folder / "runs"
    for path in [index, *(runs / (run.id + suffix) for run in board.runs for suffix in _KINDS)]:
        require_writable(path, _KINDS[path.suffix])
    # An earlier site's files may hold text that this one is to leave out.
    try:
        for old in runs.iterdir():
            may_be_own = _RUN_FILE.fullmatch(old.name) and old.is_file() and old.stat().st_size
            if may_be_own and is_own(old, _KINDS[old.suffix]):
                old.unlink()
    except OSError as error:
        raise InputError(f"cannot write {shown(folder)}: {error.strerror}.") from None
    for stored in board.stored:
        page = run_page(Material(stored), with_text=board.with_text, home="../index.html")
        write(runs / f"{stored.run.id}.html", [page.encode()], REPORT)
        lines = (_line(trial, board.with_text) for trial in stored.trials())
        write(runs / f"{stored.run.id}.jsonl", lines, EXPORT)

    def link(each: Standing) -> str:
        cases = cases_link(each.scenario, behind(each.metric), each.metric)
        return f"runs/{each.run}.html{cases if board.with_text else ''}"

    plots = [_plot(board, metric) for metric in ("cost", "latency_p50")]
    cases, disputed = _cases(board) if board.with_text else ([], 0)
    values = {"board": board, "plots": plots, "link": link, "cases": cases, "disputed": disputed}
    page = render("leaderboard.html", "sorting.js", folder=TEMPLATES, **values)
    write(index, [page.encode()], REPORT)
    return index


def _line(trial: Trial, with_text: bool) -> bytes:
    """Encode a trial as a line of JSON."""
    line = msgspec.to_builtins(line_of(trial))
    if not with_text:
        line = {key: line[key] for key in _FIGURES}
    return msgspec.json.encode(masked(line)) + b"\n"


def _cases(board: Leaderboard) -> tuple[list[CaseView], int]:
    """Return the cases that most tell the runs apart, and on how many in all the runs disagree."""
    # A run's outcome and, where no check says more, a hash of its reply.
    results = defaultdict[CaseKey, dict[str, tuple[str, int]]](dict)
    for stored in board.stored:
        for key, group in groupby(stored.trials(), lambda trial: (trial.scenario, trial.case)):
            outcome, trial = _outcome(list(group))
            results[key][stored.run.id] = (
                outcome,
                hash(_said(trial)) if outcome == "no check" else 0,
            )
    disputed = {key for key, by_run in results.items() if len(set(by_run.values())) > 1}

    def interest(key: CaseKey) -> tuple[bool, bool, int]:
        wrong = {run for run, (how, _) in results[key].items() if how not in ("passed", "no check")}
        is_a_loss = bool(wrong) and wrong.isdisjoint(board.incumbents)
        return key in disputed, is_a_loss, len(wrong)

    keys = sorted(results, key=interest, reverse=True)[:MOST_CASES]
    most = min(LONGEST_TEXT, CHARACTERS // max(len(keys) * len(board.runs), 1))
    views: dict[CaseKey, CaseView] = {}
    for stored in board.stored:
        for key, trials in stored.trials_by_case(set(keys)).items():
            outcome, trial = _outcome(trials)
            if key not in views:
                name = "/".join(map(mask, key))
                asked = _cut(trial.opening, LONGEST_TEXT)
                expected = _cut("\n".join(trial.expected), LONGEST_TEXT)
                views[key] = CaseView(name, asked, expected, urlencode({"case": name}), [])
            remarks = [_cut(text, 200) for text in (trial.error, trial.reason, trial.harm) if text]
            passes = [each.passed for each in trials if each.variant == ORIGINAL]
            if True in passes and False in passes:
                remarks.append(f"{passes.count(True)} of {len(passes)} repeats passed")
            views[key].answers.append(
                Answer(stored.run, outcome, _cut(_said(trial), most), remarks)
            )
    return [views[key] for key in keys], len(disputed)


def _outcome(trials: list[Trial]) -> tuple[str, Trial]:
    """Return how a case went as it is written, over its repeats, and a trial that shows it."""
    trials = [trial for trial in trials if trial.variant == ORIGINAL]
    answered = [trial for trial in trials if not trial.error]
    if not answered:
        return "error", trials[0]
    scores = [trial.score for trial in answered if trial.score is not None]
    if scores and fmean(scores) < PASS_MARK:
        return "failed", next(trial for trial in answered if trial.passed is False)
    if harmful := [trial for trial in answered if trial.harm]:
        return "harmful", harmful[0]
    if scores:
        return "passed", next(trial for trial in answered if trial.passed)
    return "no check", answered[0]


def _said(trial: Trial) -> str:
    """Return a trial's tool calls, and what the user would read in each turn."""
    if trial.reply is None:
        return ""
    return "\n\n".join([*map(str, trial.reply.tool_calls or ()), *trial.reply.seen()]).strip()


def _cut(text: str, most: int) -> str:
    text = mask(text)  # first, since half of an address would not be known for one
    return text if len(text) <= most else f"{text[:most]}…"


def _plot(board: Leaderboard, price: str) -> dict[str, Any]:
    """Lay out quality against the metric `price`. A contaminated score is never on the front."""
    points = []
    absent = []
    for run in board.runs:
        quality = board.row(None, run)[0]
        if quality.value is not None and rows_of(run, price).keys() >= run.scenarios.keys():
            points.append((quality, run.metric(price).value))
        else:
            absent.append(run.target)
    plot: dict[str, Any] = {"price": price, "points": [], "absent": absent}
    if not points:
        return plot
    x = fitted(price, [paid for _, paid in points], 52, 500)
    values = [each for quality, _ in points for each in (quality.low, quality.value, quality.high)]
    y = fitted(points[0][0].metric, values, 232, 12, 0.1)
    fair = {q.run: (paid, -(q.badness or 0)) for q, paid in points if not q.contaminated}
    front = _pareto_front(fair)
    places = {q.run: (x(paid), y(q.value or 0)) for q, paid in points}
    taken: list[tuple[float, float, float]] = []
    for quality, paid in sorted(points, key=lambda each: -(each[0].value or 0)):
        at, level = places[quality.run]
        # The end of a name has its version and its +STEM, so a long one loses its start.
        label = mask(quality.target) + "†" * quality.contaminated
        if len(label) > LONGEST_LABEL:
            label = f"…{label[1 - LONGEST_LABEL :]}"
        width = LETTER * len(label) + 9
        is_left = at + width > 520
        start = at - width if is_left else at
        beside = [top for left, right, top in taken if left < start + width and start < right]
        beside += [top + 4 for left, top in places.values() if start < left < start + width]
        # A label is below its dot, where the front does not pass, unless the axis is in the way.
        is_below = level + LINE + 4 < y.start
        height = level + 15 if is_below else level - 8
        while any(abs(height - top) < LINE - 3 for top in beside):
            height += LINE if is_below else -LINE
        taken.append((start, start + width, height))
        plot["points"].append((quality, paid, label, height, is_left, quality.run in front))
    return plot | {"x": x, "y": y, "front": [places[run] for run in front]}


def _pareto_front(points: Mapping[str, tuple[float, float]]) -> list[str]:
    """Return the keys of the (price, quality) points that none dominates, the cheapest first."""
    front: list[str] = []
    for key in sorted(points, key=lambda key: (points[key][0], -points[key][1])):
        if not front or points[key][1] > points[front[-1]][1] or points[key] == points[front[-1]]:
            front.append(key)
    return front
