"""Renders reports as static pages. Each is one file, which loads nothing and needs no server."""

from seatrial.report.pages.render import record_page
from seatrial.report.pages.run import run_page, unmeasured_page

__all__ = ["record_page", "run_page", "unmeasured_page"]
