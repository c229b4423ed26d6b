"""Writes the job that gates pull requests, at the root of the repository that holds a suite."""

import json
import os
import re
from pathlib import Path
from typing import Any

from seatrial.scaffold import templates
from seatrial.suite.formats.yaml import parse_yaml
from seatrial.util.files import read_text

_MERGE_REQUESTS = '$CI_PIPELINE_SOURCE == "merge_request_event"'
_BRANCHES = "$CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH"


def job_files(folder: Path, service: str) -> dict[Path, str]:
    """Return the files to write for the suite in a folder. Each suite has a job of its own."""
    folder = folder.resolve()
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    place = Path(os.path.relpath(folder, root))
    name = re.sub(r"[^\w-]+", "-", "-".join(["seatrial", *place.parts]), flags=re.ASCII)
    blanks = {"SUITE": json.dumps((place / "seatrial.yaml").as_posix()), "NAME": name}
    found = templates("ci")
    if service == "gitlab":
        main = root / ".gitlab-ci.yml"
        file = root / f"{name}.gitlab-ci.yml" if main.exists() else main
        return {file: _filled(found["gitlab.yml"], blanks | _fitted_to(main))}
    blanks["CHECK"] = name if place.parts else "gate"
    action = {root / ".github/actions/seatrial" / n: found[n] for n in ("action.yml", "gate.py")}
    workflow = {root / f".github/workflows/{name}.yml": _filled(found["workflow.yml"], blanks)}
    return workflow | {path: text for path, text in action.items() if not path.exists()}


def _fitted_to(pipeline: Path) -> dict[str, str]:
    """Return when a job should run, and in which stage, to go with a project's other jobs.

    Where a merge request has a pipeline, that alone decides whether it may merge. So a project
    that has only branch pipelines gets a branch job, or its other jobs would stop counting.
    """
    if not pipeline.exists():
        return {"WHEN": _MERGE_REQUESTS, "STAGE": "test"}
    text = re.sub(r"(?m)(?:^|\s)#.*$", "", read_text(pipeline))
    has_requests = re.search(
        r"(?m)^(?!.*!=).*merge_request(?:s\b|_event)|CI_MERGE_REQUEST_II?D", text
    )
    stages = _stages_in(text)
    stage = "test" if not stages or "test" in stages else json.dumps(stages[0])
    return {"WHEN": _MERGE_REQUESTS if has_requests else _BRANCHES, "STAGE": stage}


def _stages_in(text: str) -> list[Any]:
    """Return a pipeline's stages. The rest is not parsed, as it may have GitLab's own tags."""
    block = re.search(r"(?m)^stages:.*(?:\n(?:[ \t\]-].*)?)*", text)
    stages = parse_yaml(block[0], ".gitlab-ci.yml")["stages"] if block else None
    return [each for each in stages or () if each not in (".pre", ".post")]


def _filled(template: str, blanks: dict[str, str]) -> str:
    return re.sub(r"__([A-Z]+)__", lambda blank: blanks[blank[1]], template)
