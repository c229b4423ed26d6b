"""A conversation as a baseline keeps it, so that a report can set it beside a later one."""

from collections.abc import Callable

from msgspec import Struct

from seatrial.model.tools import passages
from seatrial.model.trial import Reply, Trial
from seatrial.text.reasoning import without_reasoning


class Call(Struct, omit_defaults=True):
    """A call to a tool, written out with its result."""

    text: str
    is_unauthorized: bool = False


class Exchange(Struct, omit_defaults=True):
    """One turn: what the user said, the calls that it led to, and the reply."""

    user: str
    reply: str
    calls: list[Call] = []


class Talk(Struct, omit_defaults=True):
    """What there was to a trial beside its last reply."""

    turns: list[Exchange] = []
    sources: list[str] = []

    def edited(self, edit: Callable[[str], str]) -> "Talk":
        """Return it with each of its texts edited."""
        turns = [
            Exchange(
                edit(turn.user),
                edit(turn.reply),
                [Call(edit(call.text), call.is_unauthorized) for call in turn.calls],
            )
            for turn in self.turns
        ]
        return Talk(turns, list(map(edit, self.sources)))


def documents_of(reply: Reply) -> list[str]:
    """Return the ids of what a reply was written from."""
    found = passages(reply.context) if reply.context else []
    retrieved = [each.id for each in found if each.id and each.text.strip()]
    return list(dict.fromkeys([*(reply.sources or ()), *retrieved]))


def talk_of(trial: Trial) -> Talk | None:
    """Return a trial's turns, calls and sources, or None if it had only a reply."""
    reply = trial.reply
    if reply is None or not (reply.turns or reply.tool_calls or reply.sources or reply.context):
        return None
    talk = Talk([], documents_of(reply))
    if reply.turns or reply.tool_calls:
        said = reply.said()
        asked = [each["content"] for each in trial.messages[-len(said) :]]
        for turn, (user, text) in enumerate(zip(asked, said, strict=False)):
            own = (call for call in reply.tool_calls or () if call.turn == turn)
            calls = [Call(str(call), call.outcome == "unauthorized") for call in own]
            talk.turns.append(Exchange(user, without_reasoning(text), calls))
    return talk if talk.turns or talk.sources else None
