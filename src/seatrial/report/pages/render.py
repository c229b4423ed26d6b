"""Fills in a template. Every value is escaped, and only the page's own script may run."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from seatrial.masking import mask
from seatrial.metrics.figures import figure, span
from seatrial.model.run import DIMENSIONS
from seatrial.report import words
from seatrial.report.document import Document
from seatrial.text.cells import inert
from seatrial.util.version import VERSION
from seatrial.util.wording import plural

SIGNS = {
    "pass": "✓",
    "regressed": "✕",
    "inconclusive": "?",
    "unmeasured": "∅",
    "improved": "▲",
    "waived": "!",
}

_TEMPLATES = Path(__file__).with_name("templates")


def render(
    template: str, script: str | None = None, *, folder: Path = _TEMPLATES, **values: Any
) -> str:
    """Render a page, with `script` inlined and its hash given for the content security policy.

    `folder` holds the template and the script. It may build on the templates here.
    """
    code = (folder / script).read_text("utf-8") if script else ""
    allowed = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    page = _environment(folder).get_template(template)
    return page.render(script=Markup(code), allowed=allowed, **values)


def record_page(document: Document, title: str) -> str:
    return render("record.html", document=document, title=title, with_text=False)


def cases_link(
    scenario: str | None,
    facet: str | None = None,
    order: str | None = None,
    also: str | None = None,
) -> str:
    """Return a link to the page's case explorer, filtered by one facet or two, and ordered."""
    asked = {"scenario": scenario, "with": facet, "and": also, "order": order}
    return "#cases?" + urlencode({key: inert(mask(value)) for key, value in asked.items() if value})


def _shown(value: object) -> object:
    """Prepare a value for a page: round a float, and mask text and make it inert."""
    if isinstance(value, float):
        return f"{value:.1f}"  # a coordinate; figures come as text
    return inert(mask(value)) if type(value) is str else value


@cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"DIMENSIONS": DIMENSIONS, "SIGNS": SIGNS, "VERSION": VERSION}
    environment.globals |= {
        "figure": figure,
        "span": span,
        "words": words,
        "plural": plural,
        "cases_link": cases_link,
    }
    return environment
