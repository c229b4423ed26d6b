"""A dry run."""

from collections import defaultdict

from seatrial.api.bench import Setup
from seatrial.core.run import Preview
from seatrial.runner.estimate import calls_for
from seatrial.verdict.confirmation import SMALL


def preview(setups: list[Setup], *, is_gate: bool) -> Preview:
    found = Preview(setups[0].run.suite, cases=setups[0].run.cases)
    for run, target, tasks, _ in setups:
        by_scenario = defaultdict(list)
        for task in tasks:
            by_scenario[task.scenario.name].append(task)
        for name, its_tasks in by_scenario.items():
            calls = calls_for(its_tasks, target, run.seed)
            found.calls += calls * run.scenarios[name].repeats
            if is_gate and len(its_tasks) <= SMALL:
                found.confirmation_calls += calls * run.gate.confirm
            question = its_tasks[0].questions(target, run.seed)[0]
            found.samples[f"{name}, to {run.target}"] = question.request.messages
    return found
