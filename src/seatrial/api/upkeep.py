"""Importing a suite, linting it, and adding a defect to it."""

import tempfile
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from seatrial.api.stored import open_runs
from seatrial.core.errors import InputError, SeatrialError
from seatrial.core.files import shown, write_new
from seatrial.core.run import CaseKey, Snapshot
from seatrial.core.settings import typed
from seatrial.core.trial import PASS_MARK
from seatrial.importing import translate
from seatrial.importing.chats import is_otel, messages_of
from seatrial.importing.result import Imported, UntranslatableError
from seatrial.importing.source import ANY_HEADER, Source
from seatrial.runner.plan import Plan
from seatrial.suite import read_suite
from seatrial.suite.files import rows_of
from seatrial.upkeep.defects import Exchange, add_case, logged, pick, scenario_named
from seatrial.upkeep.lint import Lint, lint
from seatrial.upkeep.stand_ins import StandIns
from seatrial.verdict.baseline import Baseline, baseline_path


class Added(NamedTuple):
    case: dict[str, Any]
    replaced: dict[str, int]  # by kind
    file: Path | None  # None in a dry run


def lint_suite(path: Path) -> Lint:
    plan = Plan(read_suite(path))
    with suppress(SeatrialError), open_runs(plan.suite.file) as (_, runs):
        for stored in (each for each in runs if not (each.run.problem or each.run.partial)):
            return lint(plan, _pass_rates(stored))
    with suppress(SeatrialError):
        return lint(plan, _pass_rates(Baseline(baseline_path(plan.suite.file))))
    return lint(plan, {})


def _pass_rates(run: Snapshot) -> dict[CaseKey, float]:
    passes = {
        r.key: [e["score"] >= PASS_MARK for e in r.readings or () if "score" in e]
        for r in run.records()
    }
    return {key: fmean(each) for key, each in passes.items() if each}


def input_from(file: Path, wanted: str | None) -> Any:
    """From a trace or a log. A conversation ends at the user's last words."""
    if is_otel(Source(file)):
        cases = [case for each in translate(file, "otel").cases.values() for case in each]
        exchanges = [Exchange(str(c.get("id", n)), c["input"]) for n, c in enumerate(cases, 1)]
    else:
        exchanges = logged([(typed(row), where.line) for row, where in rows_of(file, ANY_HEADER)])
    if not isinstance(asked := pick(exchanges, wanted, file), list):
        return str(asked)
    try:
        messages = messages_of(asked)
    except (UntranslatableError, KeyError, AttributeError) as error:
        raise InputError(f"this cannot be a case: {error}. Type its input instead.") from None
    # The system prompt is the product's, and so is on trial and no part of a case.
    last = max(at for at, each in enumerate(messages) if each["role"] == "user")
    kept = [each for each in messages[: last + 1] if each["role"] in ("user", "assistant")]
    return kept if kept[1:] else kept[0]["content"]


def add_defect(
    path: Path, scenario: str | None, case: dict[str, Any], names: list[str], *, dry_run: bool
) -> Added:
    suite = read_suite(path)
    scenario, stand_ins = scenario_named(suite, scenario), StandIns(case, names, suite.public)
    case = stand_ins({key: value for key, value in case.items() if value}) | {"origin": "defect"}
    return Added(
        case, dict(+stand_ins.counts), None if dry_run else add_case(suite, scenario, case)
    )


def import_suite(
    file: Path, folder: Path, form: str | None, scorer: str | None
) -> tuple[Imported, list[Path]]:
    """Nothing is written unless the result loads."""
    result = translate(file, form, scorer)
    with tempfile.TemporaryDirectory() as scratch:
        write_new({Path(scratch, name): text for name, text in result.files().items()})
        try:
            Plan(read_suite(Path(scratch)))
        except InputError as error:
            place = (
                f" (case {error.where.line})"
                if error.where and "cases" in Path(error.where.file).name
                else ""
            )
            raise InputError(
                f"{shown(file)} does not make a valid suite{place}: {error.args[0]}"
            ) from None
    return result, write_new({folder / name: text for name, text in result.files().items()})
