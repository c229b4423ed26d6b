"""A branch against its base, git:REF: whose settings hold, and what the branch may waive."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from seatrial.errors import InputError, MeasurementError
from seatrial.masking import alias
from seatrial.metrics import keys
from seatrial.model.run import CaseKey, Record, Run, SetAside, Source, baseline_path, named
from seatrial.model.suite import Gate
from seatrial.model.trial import PASS_MARK
from seatrial.model.verdict import Finding, Verdict, Waiver
from seatrial.suite.load import Outline, outline_of
from seatrial.util.git import blob, commit_named, has_held, is_shallow
from seatrial.util.reading import text_of
from seatrial.util.wording import listing, plural
from seatrial.verdict.baseline import Baseline
from seatrial.verdict.strictness import loosened, stricter

PREFIX = "git:"


class Base:
    """The commit that a branch is to be merged into, with its baseline and its settings."""

    def __init__(self, name: str, suite_file: Path, target: str, own: str | None) -> None:
        self.name = name
        self._folder = suite_file.parent
        self._commit = commit_named(name.removeprefix(PREFIX), self._folder)
        self._outline = self._outline_of(suite_file)
        self._own_path = baseline_path(suite_file, own)
        paths = [self._own_path]
        if self._outline and target in self._outline.baselines:  # a branch cannot pick another
            paths.insert(0, baseline_path(suite_file, self._outline.baselines[target]))
        read = partial(blob, self._commit, folder=self._folder)
        found = ((path, read(path)) for path in dict.fromkeys(paths))
        self.baseline = next(
            (Baseline(p, text, name, read) for p, text in found if text is not None), None
        )
        self._loosened: list[str] = []

    @classmethod
    def of(cls, name: str, run: Run) -> "Base":
        return cls(name, run.suite_file, run.target, run.own_baseline)

    def _outline_of(self, suite_file: Path) -> Outline | None:
        """Return what the base's suite says, if it has one in a file."""
        if (content := blob(self._commit, suite_file, self._folder)) is None:
            return None
        try:
            return outline_of(text_of(content), f"{self.name}:{suite_file.name}")
        except InputError as error:
            raise MeasurementError(
                f"the base's rules are not known, as its suite cannot be read: {error}"
            ) from None

    @property
    def gate(self) -> Gate | None:
        """Its settings: the suite's, or for a suite that is in no file, those of its baseline."""
        if self._outline:
            return self._outline.gate
        return self.baseline.run.gate if self.baseline else None

    @property
    def lack(self) -> MeasurementError:
        """The error for a base that has no baseline."""
        ref = self.name.removeprefix(PREFIX)
        cure = "Run `seatrial accept` there and commit the file."
        if self.gate and self.gate.waivers:
            cure = "Accept a run on this branch with --reason, and commit the file."
        return MeasurementError(
            f"no baseline: {self._own_path.name} is not committed in {ref}. {cure}"
        )

    def held(self, run: Run) -> Run:
        """Return a run with the stricter of its own settings and these."""
        own = run.gate
        theirs = self.gate or own
        self._loosened = list(loosened(theirs, own, run))
        known = self._outline.clusters if self._outline else {}
        clusters = [
            name
            for name, each in run.scenarios.items()
            if each.cluster_by not in (None, known.get(name, each.cluster_by))
        ]
        return replace(run, gate=stricter(theirs, own, run), set_aside=SetAside(own, clusters))

    @property
    def offer(self) -> Baseline | None:
        """The branch's own baseline, if it was accepted there with a reason."""
        return self._own if self._waiver and not is_shallow(self._folder) else None

    def conclude(self, run: Run, verdict: Verdict, own: Verdict | None) -> Verdict:
        """Return the last word, from the verdicts against the base and against any offer."""
        is_waived = False
        said = []
        if own is not None and not own.exit_code:
            if unaccepted := self._unaccepted(verdict):
                cases = f"{plural(len(unaccepted), 'case')} ({named(unaccepted)})"
                said.append(f"Not waived: {cases} broke, and passed in what this branch accepted.")
            is_waived = not unaccepted
        elif verdict.exit_code:
            said += self._not_waived(run, verdict, own)
        applies = "" if is_waived else f" The stricter setting, that of {self.name}, applies."
        found = [
            Finding("loosened", "warning", f"Gate loosened: {way}.{applies}")
            for way in self._loosened
        ]
        found += [Finding("waiver", "warning", text) for text in said]
        if not is_waived:
            return verdict.adding(found)
        if own is not None and verdict.run is None:
            verdict = replace(own, run=run).adding(verdict.findings)
        return replace(verdict, waiver=self._waiver).adding(found)

    def _unaccepted(self, verdict: Verdict) -> list[CaseKey]:
        """Return the cases that are proved to have broken, and that the branch has as passing."""
        if not (self._own and verdict.reruns):
            return []
        breaks = (each for each in verdict.at("blocks", "doubt") if each.kind == "breaks")
        broken = {
            (s, alias(case)): str(each.dimension) for each in breaks for s, case in each.cases
        }
        accepted = self._own.with_outputs(broken)
        return [each.key for each in accepted if _always_passes(each, broken[each.key])]

    def _not_waived(self, run: Run, verdict: Verdict, own: Verdict | None) -> Iterator[str]:
        """Yield why a branch that has accepted something still does not pass."""
        if not self._acceptances or run.traffic.keyless:
            return
        if not can_be_waived(run, verdict):
            cure = "With `waivers: true` in the gate of both, one accepted with --reason would."
            yield f"This branch's own baseline does not count against {self.name}. {cure}"
        elif own is None and self._waiver:
            yield (
                "Not waived: a shallow clone cannot show that this was accepted on the branch. "
                "Fetch the whole history (`fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab)."
            )
        elif own is None:
            yield "Not waived: this branch's baseline has no reason. Accept it with --reason."
        else:
            problem = f" {own.problems[0]}" if own.problems else ""
            yield f"Not waived: against this branch's own baseline it is {own.status}.{problem}"

    @cached_property
    def _own(self) -> Baseline | None:
        return Baseline(self._own_path) if self._own_path.is_file() else None

    @cached_property
    def _acceptances(self) -> list[Source]:
        """What was accepted on the branch. An earlier baseline of the base's own is not that."""
        if self._own is None:
            return []
        own = self._own.run
        sources = [own.source, *own.mixed]
        if self.baseline is None:
            return sources
        base = self.baseline.run
        known = {each.run: each.accepted for each in (base.source, *base.mixed)}
        builds_on_it = known.keys() <= {each.run for each in sources}
        return [
            each
            for each in sources
            if each.run not in known
            and (builds_on_it or each.accepted >= max(known.values()))
            and not (base.id in own.pooled and each.reason == base.reason)
            and not has_held(self._commit, self._own_path, self._folder, f'"{each.run}"')
        ]

    def _lowering(self) -> set[str]:
        """Return the runs that may have made the branch's baseline worse than the base's."""
        if self._own is None:
            return set()
        olds = {each.key: each for each in self.baseline.records()} if self.baseline else {}
        parts = (each for each in self._own.records() if each.source)
        worse = (
            e
            for e in parts
            if not _always_passes(e) or _does_harm(e) > _does_harm(olds.get(e.key, e))
        )
        return {self._own.run.id, *(each.source.run for each in worse if each.source)}

    @cached_property
    def _waiver(self) -> Waiver | None:
        """The branch's reasons, unless it has made something worse without giving one."""
        given = [each for each in self._acceptances if (each.reason or "").strip()]
        unexplained = {each.run for each in self._acceptances if each not in given}
        if not given or (unexplained and unexplained & self._lowering()):
            return None
        reasons = dict.fromkeys(str(each.reason).strip() for each in given)
        names = list(dict.fromkeys(each.by for each in given if each.by))
        return Waiver("; ".join(reasons), listing(names) if names else None)


def can_be_waived(run: Run, verdict: Verdict) -> bool:
    """Whether a reason can clear a verdict. For more than a doubt, the base must allow it."""
    graver = {each.kind for each in verdict.at("unmeasured", "blocks")}
    return run.gate.waivers or verdict.status == "inconclusive" or graver == {"unmarked"}


def _always_passes(record: Record, dimension: str = "accuracy") -> bool:
    readings = (each for repeat in record.readings or () for each in repeat.items())
    scores = [n for key, n in readings if key.partition(":")[0] in (keys.SCORE, dimension)]
    return min(scores, default=0) >= PASS_MARK


def _does_harm(record: Record) -> bool:
    return any(key.partition(":")[0] in keys.HARMS for e in record.readings or () for key in e)


def as_accepted(run: Run) -> Run:
    """Return a run that is held to the branch's own limits, and to the base's tests as before.

    Against what the branch accepted nothing should have changed, so no looser test is needed.
    """
    own = run.own_gate
    tests = [
        replace(rule, min=None, max=None)
        for rule in run.gate.rules
        if (rule.tolerance, rule.max_drop) != (None, None)
    ]
    limits = [
        replace(rule, tolerance=None, max_drop=None)
        for rule in own.rules
        if (rule.min, rule.max) != (None, None)
    ]
    gate = replace(run.gate, rules=tests + limits, max_error_rate=own.max_error_rate)
    return replace(run, gate=gate, set_aside=None)
