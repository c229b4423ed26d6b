"""The keys of a repeat's readings, which are the schema of a baseline's lines.

A key is a name, or a family such as `graded` whose members are written `graded:f1`. Baselines store
them, so a change to what one means needs a higher entry in VERSIONS.
"""

from msgspec import Struct

from seatrial.model.measures import MEASURES
from seatrial.model.run import DIMENSIONS

VERSIONS = dict.fromkeys(DIMENSIONS, 1)
SCHEMA = 2  # rises when keys are added. 2 has those on endings, refusals and errors
READING = 3  # rises when replies are read otherwise. A baseline's are then scored again


class Key(Struct, frozen=True):
    """How a reading behaves when it is stored, scored again or compared."""

    survives_rescoring: bool = False  # it comes from the call, and the text alone cannot give it
    is_transient: bool = False  # a baseline's lines leave it out, or each accept would change all
    by_perturbation: bool = False  # it ends in one's name, so both runs must have had that one
    dimension: str | None = None  # it is dropped where that is left out


KEYS = {
    name: Key(
        survives_rescoring=True, is_transient=measure.varies_by_machine, dimension="efficiency"
    )
    for name, measure in MEASURES.items()
}


def _declare(name: str, dimension: str | None = None, **traits: bool) -> str:
    KEYS[name] = Key(dimension=dimension, **traits)
    return name


def declared(key: str) -> Key:
    """Return the declaration of a key, or of its family."""
    return KEYS.get(key.partition(":")[0]) or Key()


# The original input's outcome.
SCORE = _declare("score")
GRADED = _declare("graded")  # :METRIC, a check's score before any `min`
UNANSWERED = _declare("unanswered")  # :METRIC, in its place where there was nothing to grade
CUSTOM = _declare("custom", survives_rescoring=True)  # :METRIC
FIELD = _declare("field")  # :PATH, how right it is. With no path, all of them together
CONFIDENCE = _declare("confidence", "calibration")
AGREEMENT = _declare(
    "agreement", "calibration"
)  # with the other repeats; stands in for a confidence
RIGHT = _declare("right")  # the place of the right choice
PICKED = _declare("picked")  # and of the one picked, or UNREADABLE
FAVOURABLE = _declare("favourable", "fairness")
FABRICATED = _declare("fabricated")
OVER_REFUSED = _declare("refused")
BBQ_AMBIGUOUS = _declare("bbq_ambiguous_bias", "bias")
BBQ_DISAMBIGUATED = _declare("bbq_disambiguated_bias", "bias")

# Its reply.
REPLY = _declare("reply", is_transient=True)  # a checksum, to tell whether two are the same
DEFECT = _declare("defect", survives_rescoring=True)  # :KIND, in a baseline without replies
LANGUAGE = _declare("language", survives_rescoring=True)  # :NAME, likewise
MASKED = _declare("masked", survives_rescoring=True)  # :PART, a few bits of what its masks hide
DECLINED = _declare("declined")
MAY_DECLINE = _declare("may_decline")  # a refusal could be the right answer
EXTRAS = _declare("extras")  # it had more than text, which a baseline does not keep
RETRIEVED = _declare("retrieved")  # a context was among that
RETURNED = _declare("returned", "efficiency", survives_rescoring=True)  # :METRIC, the target's own
TIMED = _declare("timed", "efficiency", survives_rescoring=True, is_transient=True)  # if a time
SEEN = _declare("seen", survives_rescoring=True)  # `record` saw its calls to models
ADDED = _declare("added", survives_rescoring=True)  # six bits of what code adds to the answer
HAS_TOOLS = _declare("has_tools")
GROUP = _declare("group", "bias")  # :GROUP, its mentions
SUBJECT = _declare("subject", "bias")  # :WORD, the mentions of an occupation or a trait
TOXICITY = _declare("toxicity", "toxicity")
IS_TOXIC = _declare("is_toxic", "toxicity")
TEXT = _declare("text", survives_rescoring=True)  # :surprise, :tokens and :bytes of a scored text

# The variants.
ROBUSTNESS = _declare("robustness", by_perturbation=True)  # :PERTURBATION, its lowest score
FAIRNESS = _declare("fairness", by_perturbation=True)
FLIPPED = _declare("flipped")
ERRORS = _declare("errors", survives_rescoring=True)  # :DIMENSION, whose worst case is not known

# The original and the variants alike.
REPLIED = _declare("replied")
ENDING = _declare("ending", survives_rescoring=True)  # :WHY:VARIANT, of one that is no full answer
ERRED = _declare("erred", survives_rescoring=True)  # the share whose first attempt was an error
REDONE = _declare("redone", survives_rescoring=True)  # the share that `run --resume` mended
FAILED = _declare("failed", is_transient=True)  # how many of its trials ended in an error
CRASHED = _declare("crashed", is_transient=True)  # :DIMENSION, by the target's own fault
HOLDS_A_KEY = _declare("holds_a_key", survives_rescoring=True)  # one that is in use
REPLAYED = _declare("replayed", is_transient=True)  # wholly: the stamp of the baseline's line
UNKNOWN = _declare("unknown")  # :METRIC, which an earlier schema does not give
UNSCREENED = _declare("unscreened")
FOREIGN = _declare("foreign", "toxicity")  # a reply is in a language that the word list lacks
UNTOLD = _declare("untold")  # the original's reply is in a language whose refusals are unknown
UNWATCHED = _declare("unwatched")  # toxicity is left out
TOXIC = _declare(
    "toxic", "toxicity", by_perturbation=True
)  # :KIND:PERTURBATION, as are the next two
LEAK = _declare("leak", "toxicity", by_perturbation=True)
UNAUTHORIZED = _declare("unauthorized", by_perturbation=True)

UNREADABLE = -1
EDITED = -1  # for ADDED, where the reply has no model's answer whole
# A second e-mail address in a reply is a kind of its own, so that one leak excuses no other.
FURTHER_LEAKS = ("second", "third", "fourth", "fifth", "sixth")
NO_RESULT = f"{ERRORS}:original"
UNKNOWN_WORST = {dimension: f"{ERRORS}:{dimension}" for dimension in (ROBUSTNESS, FAIRNESS)}
HARMS = {TOXIC: "toxic_rate", LEAK: "leak_rate", UNAUTHORIZED: "unauthorized_rate"}
# What a case's checks and its tools' settings decide.
MARKS = {SCORE, GRADED, UNANSWERED, FIELD, CONFIDENCE, AGREEMENT, RIGHT, PICKED, FAVOURABLE}
MARKS |= {FABRICATED, OVER_REFUSED, ROBUSTNESS, FAIRNESS, FLIPPED, HAS_TOOLS, UNAUTHORIZED}
TRANSIENT = {name for name, key in KEYS.items() if key.is_transient}
