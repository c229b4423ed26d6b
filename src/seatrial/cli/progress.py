"""Progress on stderr: a bar in a terminal, and a line now and then in a log."""

import time
from typing import Self

from rich.text import Text

from seatrial.cli.advice import resume
from seatrial.cli.output import Output
from seatrial.model.run import Run
from seatrial.runner.workspace import Listener
from seatrial.text.cells import inert
from seatrial.util.wording import plural

BAR = 24
SECONDS_BETWEEN_LOG_LINES = 5


class Progress(Listener):
    """Shows how far a run has got, and clears its bar on the way out."""

    def __init__(self, output: Output, on_interrupt: str | None = None) -> None:
        self._output = output
        self._on_interrupt = on_interrupt
        self._console = output.stderr

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def start(self, run: Run, cases: int) -> None:
        self._name = inert(run.target)
        self._run = run
        self._cases = cases
        self._started = self._logged = time.monotonic()
        self._output.on_interrupt = self._on_interrupt or (
            f"Interrupted. Finished trials are kept. Continue with: {resume()}"
        )

    def advance(self, cases: int) -> None:
        now = time.monotonic()
        run = self._run
        text = f"{cases:,}/{self._cases:,} cases"
        if run.errors:
            text += f", {plural(run.errors, 'error')}"
        if run.retries:
            text += f", {run.retries:,} retried"
        if cases and now - self._started > 2:
            text += f", about {(now - self._started) / cases * (self._cases - cases):.0f} s to go"
        if self._console.is_terminal:
            done = BAR * cases // self._cases
            bar = Text.assemble(("━" * done, "cyan"), ("━" * (BAR - done), "dim"))
            line = Text.assemble(bar, f" {text}  ", (self._name, "dim"))
            line.truncate(self._console.width - 1)
            self._clear()
            self._console.print(line, end="")
        elif now - self._logged > SECONDS_BETWEEN_LOG_LINES:
            self._logged = now
            self._console.print(Text(f"{self._name}: {text}"), soft_wrap=True)

    def tell(self, message: str) -> None:
        self._clear()
        self._console.print(Text(inert(message)), soft_wrap=True)

    def _clear(self) -> None:
        if self._console.is_terminal:
            self._console.file.write(f"\r{' ' * (self._console.width - 1)}\r")
            self._console.file.flush()
