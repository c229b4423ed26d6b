"""Whether two runs were measured in the same way, and so can share a leaderboard."""

from seatrial.model.run import Run


def difference(run: Run, other: Run) -> str | None:
    """How the first departs from the second, if it does."""
    if (run.suite.version, run.suite.fingerprint) != (other.suite.version, other.suite.fingerprint):
        return f"it ran other cases or checks ({run.suite.name} v{run.suite.version})"
    if (run.partial or other.partial) and run.selection != other.selection:
        return f"it ran {run.selection if run.partial else 'the whole suite'}"
    if (run.seed, run.versions) != (other.seed, other.versions):
        return "it had another seed, or another version of the metrics"
    # The standard prompt is not the same for a model as for an application, and that is fair.
    for key, name in (("prompt", "prompts"), ("scenario_params", "`params`"), ("tools", "tools")):
        is_fair = key == "prompt" and run.audience != other.audience
        if not is_fair and run.configuration.get(key) != other.configuration.get(key):
            return f"its scenarios had other {name}"
    variants = [{name: each.perturb for name, each in r.scenarios.items()} for r in (run, other)]
    if run.live and other.live and variants[0] != variants[1]:
        return "it had other perturbations"
    return None
