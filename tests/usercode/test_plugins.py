import subprocess
import sys

import pytest


@pytest.fixture
def installed(root, tmp_path, monkeypatch):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", tmp_path / "site", root / "examples/plugin"], check=True)
    monkeypatch.syspath_prepend(tmp_path / "site")


@pytest.mark.slow
def test_an_installed_plugin_adds_a_target_a_check_a_perturbation_and_a_metric(project, installed):
    def suite(times, checks=({"at_most_words": 4},)):
        target = {"use": "parrot:polly", "options": {"times": times}}
        cases = [{"input": f"order {n}"} for n in range(20)]
        project.suite(cases, target, checks=list(checks), perturb=["polite"], metrics=["length"])

    suite(1)
    project.accept()
    suite(2)
    outcome = project("gate", "--json", code=1)
    statuses = [
        outcome.change(name)["status"] for name in ("accuracy", "robust_accuracy", "length")
    ]
    assert statuses == ["steady", "regressed", "regressed"]
    assert outcome.metric("length")["dimension"] == "efficiency"
    variant = project.trials()[1]
    assert (variant["variant"], variant["checks"][0]["name"]) == ("polite", "at_most_words")
    suite(1, ["at_most_word"])
    assert "Did you mean `at_most_words`?" in project("run", code=2).stderr


def test_a_metric_of_the_users_own_can_carry_a_rule(project, numbered):
    project.write(
        "mine.py",
        "def hedges(output, input):\n    return 'maybe' in output if int(input) else None",
    )
    project.app("return 'maybe'")
    metrics = [{"python": {"use": "mine.py:hedges", "lower_is_better": True}}]
    project.suite(
        numbered(5), top={"gate": {"rules": [{"metric": "hedges", "max": 0.5}]}}, metrics=metrics
    )
    row = project("gate", "--no-baseline", "--json", code=1).metric("hedges")
    assert (row["value"], row["n"]) == (1, 4)
    project.write("mine.py", "def hedges(output):\n    return 7")
    assert "not a number from 0 to 1" in project("run", code=3).stdout
