"""Sets a run's judges against the labels that people have given."""

from collections import defaultdict

from msgspec.structs import replace

from seatrial.metrics import judges
from seatrial.metrics.base import Estimate
from seatrial.model.labels import consensus
from seatrial.model.run import Measurement, Unmeasured
from seatrial.model.trial import ORIGINAL
from seatrial.store import Labels, StoredRun

_CURE = "no person has labelled both passes and failures of each judge. Use `seatrial review`"


def validate_judges(stored: StoredRun, labels: Labels) -> None:
    """Work out afresh, in the run, how well its judges agree with people's labels.

    This replaces the run's metrics on its judges, and notes the judges that too few labels bear on.
    It does not save the run.
    """
    run = stored.run
    names = {metric.name for metric in judges.METRICS}
    run.metrics = [row for row in run.metrics if row.metric not in names]
    run.unmeasured = [row for row in run.unmeasured if row.metric not in names]
    if not (judged := {name: each.judges for name, each in run.scenarios.items() if each.judges}):
        return
    # A label speaks for a judge only while that case's criteria and judges are as they were.
    scoring = {record.key: record.scoring for record in stored.records()}
    current = [each for each in labels.all() if scoring.get(each[-1].key[:2]) == each[-1].scoring]
    # Where this run has the very reply, what its judges say now outranks what they said then.
    votes = {}
    if current:
        votes = {
            t.label_key: t.votes for t in stored.trials() if labels.of(t.label_key) and t.votes
        }
    current = [
        [replace(label, votes=votes.get(label.key, label.votes)) for label in each]
        for each in current
    ]
    corrected = _corrected(stored, labels) if current else {}
    for name, its_judges in judged.items():
        rows = list(
            judges.against_people(its_judges, [c for c in current if c[0].scenario == name])
        )
        if name in corrected:
            rows.append(("corrected_pass_rate", corrected[name]))
        for metric, (value, interval, n, se, part) in rows:
            low, high = interval or (None, None)
            run.metrics.append(Measurement(name, "accuracy", metric, part, value, low, high, n, se))
        validated = {
            each.slice["judge"] for metric, each in rows if metric == "judge_kappa" and each.slice
        }
        run.findings[name].unvalidated = [judge for judge in its_judges if judge not in validated]
        if run.findings[name].unvalidated:
            run.unmeasured.append(Unmeasured(name, "accuracy", "judge_kappa", _CURE))
    run.metrics.sort(key=lambda row: (row.scenario is None, row.slice is not None))


def _corrected(stored: StoredRun, labels: Labels) -> dict[str, Estimate]:
    """Return each scenario's pass rate, corrected for the errors of its judges.

    Only the random sample of this run's own replies can say how far off they are.
    """
    passes = defaultdict(list)
    sample = defaultdict(list)
    for trial in stored.trials():
        if trial.variant != ORIGINAL or not trial.votes:
            continue
        vote = all(trial.votes.values())
        passes[trial.scenario].append(vote)
        given = labels.of(trial.label_key)
        if trial.repeat == 0 and any(label.sampled for label in given):
            sample[trial.scenario].append((vote, consensus(given)))
    return {name: judges.corrected(passes[name], each) for name, each in sample.items()}
