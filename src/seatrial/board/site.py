"""A leaderboard as a folder for any static host, with each run's cases behind it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from seatrial.board import TEMPLATES
from seatrial.board.leaderboard import Leaderboard
from seatrial.board.ranking import Standing, rows_of
from seatrial.errors import InputError
from seatrial.masking import masked
from seatrial.model.trial import Trial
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
    page = render(
        "leaderboard.html", "sorting.js", folder=TEMPLATES, board=board, plots=plots, link=link
    )
    write(index, [page.encode()], REPORT)
    return index


def _line(trial: Trial, with_text: bool) -> bytes:
    """Encode a trial as a line of JSON."""
    line = msgspec.to_builtins(line_of(trial))
    if not with_text:
        line = {key: line[key] for key in _FIGURES}
    return msgspec.json.encode(masked(line)) + b"\n"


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
    taken: list[tuple[float, float]] = []
    for quality, paid in sorted(points, key=lambda each: -(each[0].value or 0)):
        at, level = places[quality.run]
        # A label is below its dot, where the front does not pass, unless the axis is in the way.
        is_below = level + LINE + 4 < y.start
        height = level + 15 if is_below else level - 8
        while any(abs(at - left) < 130 and abs(height - top) < LINE for left, top in taken):
            height += LINE if is_below else -LINE
        taken.append((at, height))
        plot["points"].append((quality, paid, height, quality.run in front))
    return plot | {"x": x, "y": y, "front": [places[run] for run in front]}


def _pareto_front(points: Mapping[str, tuple[float, float]]) -> list[str]:
    """Return the keys of the (price, quality) points that none dominates, the cheapest first."""
    front: list[str] = []
    for key in sorted(points, key=lambda key: (points[key][0], -points[key][1])):
        if not front or points[key][1] > points[front[-1]][1] or points[key] == points[front[-1]]:
            front.append(key)
    return front
