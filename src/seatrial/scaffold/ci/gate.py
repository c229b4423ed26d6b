"""Runs `seatrial gate` in GitHub Actions, and exits as it does."""

import itertools
import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen


def main() -> int:
    suite, token = os.environ["INPUT_SUITE"], os.environ.pop("INPUT_TOKEN", "")
    arguments = shlex.split(os.environ.get("INPUT_ARGUMENTS", ""))
    if "--no-baseline" not in arguments and (baseline := find_baseline()):
        arguments += ["--baseline", baseline]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "comment.md")
        # Model text in the log must not be taken for a workflow command.
        print(f"::stop-commands::{(resume := secrets.token_hex())}", flush=True)
        code = subprocess.call(
            [sys.executable, "-m", "seatrial", "gate", suite, *arguments, "--markdown", file]
        )
        print(f"::{resume}::", flush=True)
        if not file.exists():
            file.write_text(f"### seatrial gave no verdict (exit {code})\n\nSee the job's log.\n")
        report = file.read_text(encoding="utf-8")
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("a", encoding="utf-8") as summary:
        summary.write(report)
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    if token and "pull_request" in event:
        try:
            comment(event["pull_request"]["number"], f"<!-- seatrial {suite} -->\n", report, token)
        except OSError as error:  # a pull request from a fork may not write
            print(f"::warning::No comment was posted ({error}). The verdict is in the job summary.")
    return code


def find_baseline() -> str | None:
    """The base branch's, so that a branch cannot pass by accepting itself."""
    base = os.environ.get("GITHUB_BASE_REF")
    if os.environ.get("INPUT_BASELINE") or not base:
        return os.environ.get("INPUT_BASELINE")
    shallow = subprocess.getoutput("git rev-parse --is-shallow-repository") == "true"
    refspec = f"+refs/heads/{base}:refs/remotes/origin/{base}"
    subprocess.call(["git", "fetch", "--quiet", *["--depth=1"] * shallow, "origin", refspec])
    return f"git:origin/{base}"


def comment(number: int, marker: str, report: str, token: str) -> None:
    issues = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/issues"

    def call(method: str, path: str, body: str | None = None) -> Any:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps({"body": body}).encode()
        with urlopen(
            Request(f"{issues}/{path}", data, headers, method=method), timeout=30
        ) as reply:
            return json.load(reply)

    for page in itertools.count(1):
        found = call("GET", f"{number}/comments?per_page=100&page={page}")
        for each in found:
            if each["user"]["type"] == "Bot" and each["body"].startswith(marker):
                call("PATCH", f"comments/{each['id']}", marker + report)
                return
        if len(found) < 100:
            break
    call("POST", f"{number}/comments", marker + report)


if __name__ == "__main__":
    sys.exit(main())
