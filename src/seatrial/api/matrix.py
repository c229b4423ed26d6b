"""Each prompt with each target, for `run --prompt`."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from seatrial.errors import InputError
from seatrial.runner.workspace import Workspace
from seatrial.targets import Target
from seatrial.usercode.templates import read_template
from seatrial.util.files import shown
from seatrial.util.wording import quote


def read_prompts(patterns: Sequence[str], suite: Path) -> dict[str, str]:
    """Return the text of each prompt that these paths or globs name, by its file's stem."""
    files: dict[str, Path] = {}
    for file in (file for pattern in patterns for file in _files(pattern, suite)):
        if (other := files.setdefault(file.stem, file)).resolve() != file.resolve():
            both = f"{shown(other)} and {shown(file)}"
            raise InputError(f"{both} would give their runs the same name. Rename one.")
    return {stem: read_template(file, "prompt") for stem, file in files.items()}


def _files(pattern: str, suite: Path) -> list[Path]:
    """Return the files that a pattern names from the working folder, or else from the suite's."""
    for folder in (Path(), suite if suite.is_dir() else suite.parent):
        if (folder / pattern).is_file():
            return [folder / pattern]
        names = sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
        if files := [folder / name for name in names if (folder / name).is_file()]:
            return files
    raise InputError(f"--prompt {quote(pattern)} matches no file.")


def matrix(
    workspace: Workspace, wanted: Sequence[Any], prompts: dict[str, str]
) -> Iterator[Target]:
    """Yield each target as it is or, given prompts, once with each and named TARGET+STEM."""
    for each in wanted:
        if not prompts:
            yield workspace.target(each)
        for stem, text in prompts.items():
            target = workspace.target(each)
            if not target.is_live or target.labels:
                raise InputError(
                    f"{target.name} reads no prompt, so --prompt would change nothing."
                )
            target.name += f"+{stem}"
            target.options.prompt = text
            yield target
