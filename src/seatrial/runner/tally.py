"""Keeps a run's counts while its trials come in."""

from collections import Counter

from seatrial.model.calls import NEEDS_A_KEY, Miss
from seatrial.model.run import Run, ScenarioDetails
from seatrial.model.trial import Trial
from seatrial.plan.tasks import Task
from seatrial.targets import Target

MOST_MESSAGES = 10


class Tally:
    """Counts into a run that starts with none."""

    def __init__(self, run: Run) -> None:
        self._run = run
        run.findings = {name: ScenarioDetails() for name in run.scenarios}
        self._messages: Counter[str] = Counter()
        self._recovered: Counter[str] = Counter()
        self._misses: Counter[Miss] = Counter()
        self._examples: dict[str, Miss] = {}
        self._models: set[str] = set()
        self._adaptations: set[str] = set()
        self._reported: dict[str, bool] = {}

    def trial(self, trial: Trial) -> None:
        run, reply = self._run, trial.reply
        run.trials += 1
        run.unlabelled += trial.is_unlabelled
        if trial.error:
            run.errors += 1
            self._messages[trial.error[:500]] += 1
        elif trial.first_error:
            self._recovered[trial.first_error[:500]] += 1
        traffic = run.traffic
        traffic.keyless += trial.error == NEEDS_A_KEY
        traffic.can_be_recorded |= trial.take is not None
        if trial.miss:
            self._misses[self._examples.setdefault(trial.miss.what, trial.miss)] += 1
        if reply is None:
            return
        if reply.is_replayed and trial.scenario not in traffic.untimed:
            traffic.untimed.append(trial.scenario)
        self._reported |= {
            n: has or self._reported.get(n, False) for n, has in trial.reported.items()
        }
        if reply.cached_at is not None:
            run.cached += 1
            run.oldest_cached = min(reply.cached_at, run.oldest_cached or reply.cached_at)
        if reply.cost is not None:
            run.spent = (run.spent or 0) + (reply.cost if reply.paid is None else reply.paid)
        if reply.cut_short or reply.is_empty:
            _count(run.cut_short, reply.cut_short or "empty")
        if reply.examples_dropped or reply.input_cut:
            _count(run.shortened, "input cut" if reply.input_cut else "examples dropped")
        if footprint := reply.footprint:
            run.configuration |= {"runs_on": footprint.runs_on, "energy": footprint.energy_source}
        self._adaptations.update(reply.adapted or ())
        if reply.model:
            self._models.update(reply.model.split(", "))

    def case(self, task: Task, originals: list[Trial]) -> None:
        """Count a finished case, given the original trial of each repeat."""
        findings = self._run.findings[task.scenario.name]
        findings.risk = task.scenario.settings.risk
        is_plain_text = task.scenario.settings.method == "score" and not task.case.choices
        findings.unchecked += not (task.checklist.checks or is_plain_text)
        findings.unanswered += all(trial.error for trial in originals)
        findings.without_context += all(e.reply and e.reply.context == [] for e in originals)
        too_soon = sum(bool(trial.reply and trial.reply.ended_too_soon) for trial in originals)
        findings.ended_too_soon += 2 * too_soon > len(originals)
        if any(len({*trial.votes.values()}) > 1 for trial in originals if trial.criteria):
            findings.disagreements.append(task.case.id)
        if failure := next((trial.failure for trial in originals if trial.failure), None):
            _count(findings.failures, failure)
            if risk := task.case.risk or findings.risk:
                _count(findings.failures_by_risk, risk)

    def finish(self, target: Target) -> None:
        """Write down what was gathered: the commonest errors, the models and the adaptations."""
        run = self._run
        run.error_messages = dict(self._messages.most_common(MOST_MESSAGES))
        commonest = dict(self._recovered.most_common(MOST_MESSAGES))
        rarer = self._recovered.total() - sum(commonest.values())
        run.recovered = commonest | ({"other errors": rarer} if rarer else {})
        if not target.is_model:  # all that a model does is in its reply
            run.unseen = sorted(name for name, has in self._reported.items() if not has)
        run.traffic.misses = self._misses.most_common(MOST_MESSAGES)
        run.configuration |= target.observed()
        if self._models:
            run.configuration["model"] = ", ".join(sorted(self._models))
        if adaptations := target.adaptations | self._adaptations:
            run.configuration["adapted"] = "; ".join(sorted(adaptations))


def _count(counts: dict[str, int], key: str) -> None:
    counts[key] = counts.get(key, 0) + 1
