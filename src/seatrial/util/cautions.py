"""Warnings about a file that can be read, though perhaps not as its author meant."""

import logging

from seatrial.errors import Where


def caution(kind: str, message: str, where: Where | None) -> None:
    """Log a warning. The command line shows the first of each `kind` in each file."""
    about = f"{where.file if where else ''}: {kind}"
    logging.getLogger("seatrial").warning(
        "%s%s", f"{where}: " if where else "", message, extra={"about": about}
    )
