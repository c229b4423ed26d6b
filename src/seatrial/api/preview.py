"""A dry run: what a command would call, and what that would cost."""

from collections import Counter
from collections.abc import Iterable

from seatrial.api.bench import Bench, Setup
from seatrial.core.run import Preview
from seatrial.core.trial import ORIGINAL
from seatrial.runner.plan import Task
from seatrial.runner.prices import Pricing
from seatrial.runner.source import cache_key
from seatrial.store import Store
from seatrial.verdict.confirmation import SMALL


def preview(bench: Bench, setups: list[Setup], *, confirms: bool) -> Preview:
    found = Preview(setups[0].run.suite, cases=setups[0].run.cases, cost=0.0)
    has_cache = bench.options.get("cache") and Store.exists(bench.plan.suite.file)
    for setup in (setup for setup in setups if setup.target.is_live and not setup.earlier):
        _add(found, setup, bench.store if has_cache else None)
        if confirms:
            sizes = Counter(task.scenario.name for task in setup.tasks)
            small = (task for task in setup.tasks if sizes[task.scenario.name] <= SMALL)
            found.confirmation_calls += calls_for(setup, small) * setup.run.gate.confirm
    return found


def calls_for(setup: Setup, tasks: Iterable[Task]) -> int:
    """For one repeat: the originals and their variants."""
    target = setup.target
    return sum(len(task.questions(target, setup.run.seed)) for task in tasks) * target.is_live


def _add(found: Preview, setup: Setup, store: Store | None) -> None:
    run, target = setup.run, setup.target
    pricing = Pricing(target, store)
    for task in setup.tasks:
        for variant, _, _, request in task.questions(target, run.seed):
            found.samples.setdefault(f"{task.scenario.name}, to {run.target}", request.messages)
            cost = pricing.estimate(request)
            for repeat in range(run.scenarios[task.scenario.name].repeats):
                if (
                    store
                    and (key := cache_key(target, store, request, repeat))
                    and store.recall(key)
                ):
                    found.cached += 1
                    continue
                found.calls += 1
                found.repeat_calls += repeat > 0
                found.variant_calls += repeat == 0 and variant != ORIGINAL
                found.cost = None if cost is None or found.cost is None else found.cost + cost
