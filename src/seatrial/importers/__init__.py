"""Turns another tool's suite or cases into seatrial's. It runs none of their code."""

from pathlib import Path

from seatrial.errors import InputError, MeasurementError
from seatrial.importers import promptfoo, pydantic_evals, tabular
from seatrial.importers.foreign_file import ForeignFile
from seatrial.importers.result import Imported
from seatrial.logs import chats, traces
from seatrial.util.files import shown

# In the order in which they are tried: those with the most telling keys come first.
FORMATS = {
    "promptfoo": (promptfoo.is_promptfoo, promptfoo.translate),
    "pydantic-evals": (pydantic_evals.is_pydantic_evals, pydantic_evals.translate),
    "otel": (lambda source: traces.is_a_trace(source.keys), traces.from_otel),
    "fine-tuning": (chats.is_fine_tuning, chats.from_fine_tuning),
    "openai-evals": (tabular.has_any("ideal"), tabular.from_openai_evals),
    "ragas": (tabular.has_any(*tabular.OF_RAGAS), tabular.from_ragas),
    "deepeval": (tabular.has_any(*tabular.OF_DEEPEVAL), tabular.from_deepeval),
    "inspect": (tabular.has_any("target"), tabular.from_inspect),
}


def format_of(path: Path) -> str | None:
    """Return the first format that a file fits. None means that it is no other tool's."""
    source = ForeignFile(path)
    return next((name for name, (fits, _) in FORMATS.items() if fits(source)), None)


def translate(path: Path, form: str, scorer: str | None, folder: Path) -> Imported:
    """Translate a file, for a suite in `folder`."""
    source = ForeignFile(path, scorer)
    if not source.keys:
        raise MeasurementError(f"{shown(path)} holds no cases.")
    result = Imported(form, path.stem, folder)
    try:
        FORMATS[form][1](source, result)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"this is not as {form} writes it: {fault}.", source.where) from None
    result.mask_settings(shown(path))
    if not result.count:
        reason = f" The first: {result.losses[0]}" if result.losses else ""
        raise MeasurementError(f"no case in {shown(path)} could be translated.{reason}")
    return result
