"""What a run would take, worked out without a call."""

from collections.abc import Iterable

from seatrial.runner.plan import Task
from seatrial.targets import Target


def calls_for(tasks: Iterable[Task], target: Target, seed: int) -> int:
    """For one repeat: the originals and their variants."""
    return sum(len(task.questions(target, seed)) for task in tasks) if target.is_live else 0
