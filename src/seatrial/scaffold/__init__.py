"""Writes the files of `init` and `demo`."""

from pathlib import Path

from seatrial.scaffold.tickets import ticket_files
from seatrial.util.files import write_new

_TEMPLATES = Path(__file__).parent


def write_starter(folder: Path) -> list[Path]:
    return write_new({folder / name: text for name, text in templates("starter").items()})


def write_demo(folder: Path) -> Path:
    """Write the demo, and return its suite. A second time, keep what the user has changed."""
    suite = folder / "seatrial.yaml"
    files = templates("demo") | ticket_files()
    is_demo = suite.is_file() and b"name: ticket-router" in suite.read_bytes()
    write_new(
        {folder / n: text for n, text in files.items() if not (is_demo and (folder / n).exists())}
    )
    return suite


def templates(name: str) -> dict[str, str]:
    files = sorted(file for file in (_TEMPLATES / name).iterdir() if file.is_file())
    return {file.name: file.read_text(encoding="utf-8") for file in files}
