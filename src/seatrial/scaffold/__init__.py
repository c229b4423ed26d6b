"""Writes the files of `init` and `demo`."""

import json
import os
from pathlib import Path

from seatrial.scaffold.tickets import ticket_files
from seatrial.util.files import write_new

_TEMPLATES = Path(__file__).parent


def write_starter(folder: Path) -> list[Path]:
    return write_new({folder / name: text for name, text in _templates("starter").items()})


def write_demo(folder: Path) -> Path:
    """Write the demo, and return its suite. A second time, keep what the user has changed."""
    suite = folder / "seatrial.yaml"
    files = _templates("demo") | ticket_files()
    is_demo = suite.is_file() and b"name: ticket-router" in suite.read_bytes()
    write_new(
        {folder / n: text for n, text in files.items() if not (is_demo and (folder / n).exists())}
    )
    return suite


def write_ci(folder: Path, service: str) -> list[Path]:
    """Write a GitHub or GitLab job at the root of the repository that holds the folder."""
    folder = folder.resolve()
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    suite = Path(os.path.relpath(folder / "seatrial.yaml", root)).as_posix()
    templates = {k: v.replace("__SUITE__", json.dumps(suite)) for k, v in _templates("ci").items()}
    if service == "gitlab":
        name = "seatrial.gitlab-ci.yml" if (root / ".gitlab-ci.yml").exists() else ".gitlab-ci.yml"
        return write_new({root / name: templates["gitlab.yml"]})
    action = root / ".github/actions/seatrial"
    workflow = {root / ".github/workflows/seatrial.yml": templates["workflow.yml"]}
    return write_new(
        workflow | {action / name: templates[name] for name in ("action.yml", "gate.py")}
    )


def _templates(name: str) -> dict[str, str]:
    files = sorted(file for file in (_TEMPLATES / name).iterdir() if file.is_file())
    return {file.name: file.read_text(encoding="utf-8") for file in files}
