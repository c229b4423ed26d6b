"""A leaderboard as a folder for any static host, with each run's cases behind it."""

import re
from pathlib import Path
from typing import Any

import msgspec

from seatrial.board import words as phrases
from seatrial.board.ranks import pareto_front
from seatrial.board.standings import Board, Standing
from seatrial.errors import InputError
from seatrial.masking import masked
from seatrial.model.trial import Trial
from seatrial.report.data import EXPORT, line_of
from seatrial.report.material import Material
from seatrial.report.pages.grid import fitted
from seatrial.report.pages.render import cases_link, render
from seatrial.report.pages.run import run_page
from seatrial.report.pages.sets import behind
from seatrial.report.runs import toxicity_note
from seatrial.store import StoredRun
from seatrial.util.files import shown
from seatrial.util.writing import REPORT, is_own, require_writable, write

_OWN_FILE = re.compile(r"[0-9a-f]{8}\.(html|jsonl)")
_FIGURES = (
    *("scenario", "case", "variant", "repeat", "score", "passed", "confidence"),
    *("toxicity", "latency", "input_tokens", "output_tokens", "cost"),
)
LINE = 14  # the height of a point's label


def write_site(folder: Path, board: Board, runs: list[StoredRun], *, with_text: bool) -> Path:
    """Write a leaderboard, with a page and a data file for each run, and return its index.

    It replaces an earlier site, and refuses a folder whose index.html is not seatrial's.
    """
    index = folder / "index.html"
    require_writable(index, REPORT)
    try:
        (folder / "runs").mkdir(parents=True, exist_ok=True)
        # An earlier site's files may hold text that this one is to leave out.
        for old in (folder / "runs").iterdir():
            if _OWN_FILE.fullmatch(old.name) and (is_own(old, REPORT) or is_own(old, EXPORT)):
                old.unlink()
    except OSError as error:
        raise InputError(
            f"cannot write {shown(folder)}: {error.strerror}. Name a folder."
        ) from None
    for stored in runs:
        page = run_page(Material(stored), with_text=with_text, home="../index.html")
        write(folder / f"runs/{stored.run.id}.html", [page.encode()], REPORT)
        lines = (_line(trial, with_text) for trial in stored.trials())
        write(folder / f"runs/{stored.run.id}.jsonl", lines, EXPORT)
    page = render(
        "leaderboard.html",
        "sorting.js",
        board=board,
        phrases=phrases,
        plots=[_plot(board, metric) for metric in ("cost", "latency_p50")],
        link=_link if with_text else _page,
        with_text=with_text,
        toxicity_note=toxicity_note(board.runs[0]),
    )
    write(index, [page.encode()], REPORT)
    return index


def _line(trial: Trial, with_text: bool) -> bytes:
    """Encode a trial as a line of JSON."""
    line = msgspec.to_builtins(line_of(trial))
    if not with_text:
        line = {key: line[key] for key in _FIGURES}
    return msgspec.json.encode(masked(line)) + b"\n"


def _page(standing: Standing) -> str:
    return f"runs/{standing.run}.html"


def _link(standing: Standing) -> str:
    """Return a link to the cases behind a standing."""
    return _page(standing) + cases_link(standing.scenario, behind(standing.metric), standing.metric)


def _plot(board: Board, price: str) -> dict[str, Any]:
    """Lay out a plot of quality against the metric `price`, with its Pareto front.

    A contaminated score is shown, but is never on the front.
    """
    points = []
    for run in board.runs:
        quality = board.of(None, run)[0]
        priced = {m.scenario for m in run.metrics if m.metric == price and not m.slice}
        if quality.value is not None and priced >= run.scenarios.keys():
            points.append((quality, run.metric(price).value))
    plot: dict[str, Any] = {"price": price, "points": []}
    plot["absent"] = [run.target for run in board.runs if run.id not in (q.run for q, _ in points)]
    if not points:
        return plot
    x = fitted(price, [paid for _, paid in points], 52, 500)
    values = [each for quality, _ in points for each in (quality.low, quality.value, quality.high)]
    y = fitted(points[0][0].metric, values, 232, 12, 0.1)
    fair = {q.run: (paid, q.badness or 0.0) for q, paid in points if not q.contaminated}
    front = pareto_front({run: (paid, -badness) for run, (paid, badness) in fair.items()})
    taken: list[tuple[float, float]] = []
    for quality, paid in sorted(points, key=lambda each: -(each[0].value or 0)):
        at = x(paid)
        level = y(quality.value or 0)
        # Below its dot, where the front does not pass, unless the axis is in the way.
        if level + LINE + 4 < y.start:
            step = LINE
            height = level + 15
        else:
            step = -LINE
            height = level - 8
        while any(abs(at - left) < 130 and abs(height - top) < LINE for left, top in taken):
            height += step
        taken.append((at, height))
        plot["points"].append((quality, paid, height, quality.run in front))
    places = {q.run: (x(paid), y(q.value or 0)) for q, paid in points}
    return plot | {"x": x, "y": y, "front": [places[run] for run in front]}
