"""The editions on offer, in the terminal."""

from typing import Any

from seatrial.report.screen import Screen
from seatrial.report.words import NOT_HELMS
from seatrial.util.wording import plural


def editions_screen(editions: list[dict[str, Any]]) -> Screen:
    """List editions and credit their data. A single one also gets its notes on contamination."""
    screen = Screen()
    credited: dict[str, Any] = {}
    for edition in editions:
        size = f"{plural(edition['cases'], 'case')}, up to {edition['bytes'] / 1e6:.0f} MB of data"
        screen.gap()
        screen.line(
            (f"edition:{edition['name']}", "bold"), f"  version {edition['version']}, {size}"
        )
        screen.line(f"  {edition['about']}")
        parts = (f"{each['scenario']} {each['cases']:,}" for each in edition["scenarios"])
        screen.line((f"  {', '.join(parts)}", "dim"))
        credited |= {each["title"]: each for each in edition["scenarios"]}
    screen.section("The data")
    for title, each in credited.items():
        screen.line(
            (f"  {title}", "bold"), f" ({each['published']}). Licence: {each['licence']}.", hang=4
        )
        screen.line((f"    {each['citation']}.", "dim"), hang=4)
        if len(editions) == 1:
            screen.line(f"    {each['contamination']}", hang=4)
    screen.gap()
    screen.line(NOT_HELMS)
    screen.line(
        ("Next: ", "bold"), f"`seatrial run edition:{editions[0]['name']} -t TARGET --dry-run`"
    )
    return screen
