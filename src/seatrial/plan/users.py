"""Works out who plays each case's simulated user."""

from typing import NamedTuple

from seatrial.errors import InputError
from seatrial.model.suite import Suite, User
from seatrial.targets import written_identity
from seatrial.usercode.functions import Function
from seatrial.usercode.project import Project
from seatrial.util.digest import digest
from seatrial.util.wording import suggest

OFFERED = ("messages", "vars", "goal")
CONFIRM = "[CONFIRM]"
DONE = "[DONE]"

# Baselines hold what came of these words, so they are part of each such case's identity.
BRIEF = f"""\
You are playing a person who is talking to an assistant. You are never the assistant.

Your goal: {{goal}}

Write only that person's next message, and keep it short. Give details when you are asked for \
them, and invent none that your goal does not have.
If the assistant asks you to confirm an action, and you agree to it, start your message with \
{CONFIRM}.
When your goal is met, or clearly cannot be, write only {DONE}."""


class Simulator(NamedTuple):
    """A case's simulated user, with the function or the name of the model that plays it."""

    user: User
    function: Function | None
    by: str | None
    fingerprint: str


def simulator_for(user: User, suite: Suite, project: Project) -> Simulator:
    settings = [user.goal, user.max_turns]
    if user.python:
        function = project.function(user.python, OFFERED)
        return Simulator(user, function, None, digest([settings, function.fingerprint], 12))
    by = user.by or _only_judge(suite)
    if by not in suite.judges:
        raise InputError(f"the suite has no judge `{by}`. {suggest(by, suite.judges)}")
    player = written_identity(suite.judges[by], project)
    return Simulator(user, None, by, digest([settings, player, BRIEF], 12))


def _only_judge(suite: Suite) -> str:
    if len(suite.judges) == 1:
        return next(iter(suite.judges))
    cure = f"Name one with `by`: {', '.join(suite.judges)}." if suite.judges else ""
    raise InputError(f"a `goal` needs a model to play it. {cure or 'Add one under `judges`.'}")
