import asyncio
import subprocess
import sys

import pytest

import seatrial
from seatrial import Case, Gate, Rule, Scenario, Suite


@pytest.fixture
def suite(project):
    cases = [Case(f"{n} + {n}", expected=str(2 * n)) for n in range(20)]
    return Suite(
        {"sums": Scenario(cases, checks=["number", lambda output: "?" not in output])}, name="sums"
    )


def add(text):
    return sum(map(int, text.split("+")))


def test_the_public_names():
    names = "Case Gate InputError MeasurementError Rule Run Scenario SeatrialError Suite Verdict"
    names += " __version__ accept agate arun compare gate load run"
    assert seatrial.__all__ == names.split()
    assert all(getattr(seatrial, name) for name in seatrial.__all__)


def test_run_accept_gate_and_compare(project, suite):
    good = seatrial.run(suite, add)
    assert good.metric("accuracy").value == 1
    assert seatrial.gate(suite, add).status == "unmeasured"
    assert seatrial.accept(good) == project.path / "sums.baseline.jsonl"
    assert seatrial.gate(suite, add)
    verdict = seatrial.gate(suite, lambda text: 0)
    assert (bool(verdict), verdict.status, verdict.exit_code) == (False, "regressed", 1)
    assert seatrial.compare(good, verdict.run).changes == verdict.changes
    assert seatrial.compare("sums.baseline.jsonl", good).status == "pass"


def test_what_was_not_measured_has_no_value(suite):
    with pytest.raises(seatrial.MeasurementError, match="no confidence"):
        seatrial.run(suite, add).metric("ece")


def test_it_works_inside_an_event_loop(suite):
    async def notebook():
        loop = asyncio.get_running_loop()

        async def target(text):
            assert asyncio.get_running_loop() is loop
            return add(text)

        seatrial.accept(seatrial.run(suite, add))
        return await seatrial.arun(suite, target, limit=5), await seatrial.agate(suite, target)

    run, verdict = asyncio.run(notebook())
    assert (run.metric("accuracy").n, verdict.status) == (5, "pass")


def test_the_verdict_is_the_commands(project, numbered):
    project.app("return 'yes'")
    project.suite(numbered(30))
    project.accept()
    project.app("return 'yes' if int(text) > 3 else 'no'")
    (change, *_) = seatrial.gate(seatrial.load("seatrial.yaml"), "app").changes
    row = project("gate", "--json", code=1).change("accuracy")
    assert (change.p, change.status, change.delta) == (row["p"], row["status"], row["delta"])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Suite({"a": Scenario([Case("q", checks=["exat"])])}), "`exact`"),
        (lambda: Suite({"a": Scenario([Case("q", kind="odd")])}), "`kind` cannot be"),
        (lambda: Suite({"a": Scenario([Case("q")], repeats=0)}), "at least 1"),
        (lambda: Suite({"a": Scenario([Case("q")])}, gate=Gate(alpha=0)), "at least 0.001"),
        (
            lambda: Suite(
                {"a": Scenario([Case("q")])}, gate=Gate(rules=[Rule("tokens", max=float("nan"))])
            ),
            "a number",
        ),
    ],
)
def test_a_suite_built_in_code_is_checked_too(project, build, message):
    with pytest.raises(seatrial.InputError, match=message):
        seatrial.run(build(), add)


def test_a_suite_built_in_code_takes_what_a_file_would(project):
    scenario = {
        "cases": [Case("1 + 1", 2, tags="easy"), {"input": "2 + 2", "expected": 4}],
        "checks": "number",
    }
    run = seatrial.run(Suite({"sums": scenario}), add, tags="easy")
    assert (run.cases, run.metric("accuracy").value) == (1, 1)


@pytest.mark.parametrize("module", ["seatrial.pytest_plugin", "seatrial.cli"])
def test_starting_up_imports_nothing_heavy(module):
    code = f"import sys, {module}; print({{'numpy', 'aiohttp', 'msgspec'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_module_keeps_its_patches_until_it_is_edited(project, numbered, monkeypatch):
    (folder := project.path / "my-packages").mkdir()
    monkeypatch.chdir(folder)
    project.write("my-packages/shop.py", "WORD = 'yes'\n\ndef answer(text):\n    return WORD\n")
    suite = Suite({"qa": Scenario([Case("q", "yes")], checks=("match",))})

    def accuracy():
        return seatrial.run(suite, "python:shop:answer", limit="1").metric("accuracy").value

    assert accuracy() == 1
    sys.modules["shop"].WORD = "no"
    assert accuracy() == 0
    project.write("my-packages/shop.py", "def answer(text):\n    return 'yes'\n")
    assert accuracy() == 1
