"""Runs `seatrial gate` in GitHub Actions, and exits as it does."""

import argparse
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

UNMEASURED = 3


def main() -> int:
    suite, token = os.environ["INPUT_SUITE"], os.environ.pop("INPUT_TOKEN", "")
    arguments = shlex.split(os.environ.get("INPUT_ARGUMENTS", ""))
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--target", "-t")
    parser.add_argument("--baseline", "--control")
    parser.add_argument("--no-baseline", action="store_true")
    given, _ = parser.parse_known_args(arguments)
    baseline = given.baseline
    try:
        if not (baseline or given.no_baseline) and (baseline := find_baseline(event)):
            arguments += ["--baseline", baseline]
    except subprocess.CalledProcessError:
        code, report = UNMEASURED, no_verdict("The base branch could not be fetched.")
        print("::error::The base branch could not be fetched, so there is no verdict.")
    else:
        if baseline and baseline.startswith("git:"):
            fetch_history(baseline.removeprefix("git:"))
        code, report = gate([suite, *arguments])
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("a", encoding="utf-8") as summary:
        summary.write(report)
    if token and "pull_request" in event:
        subject = f"{suite} {given.target}" if given.target else suite
        try:
            comment(
                event["pull_request"]["number"], f"<!-- seatrial {subject} -->\n", report, token
            )
        except Exception as error:  # a fork may not write, and no fault here may change the verdict
            print(f"::warning::No comment was posted ({error}). The verdict is in the job summary.")
    return code


def gate(arguments: list[str]) -> tuple[int, str]:
    """Return the exit code and the comment."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "comment.md")
        # Model text in the log must not be taken for a workflow command.
        print(f"::stop-commands::{(resume := secrets.token_hex())}", flush=True)
        command = [sys.executable, "-m", "seatrial", "gate", *arguments, "--markdown", str(file)]
        code = subprocess.call(command)
        print(f"::{resume}::", flush=True)
        return code, file.read_text("utf-8") if file.exists() else no_verdict(f"It exited {code}.")


def no_verdict(why: str) -> str:
    return f"### ⛔ seatrial: unmeasured\n\n**This is not a pass.** {why} See the job's log.\n"


def find_baseline(event: dict[str, Any]) -> str | None:
    """Return the base's baseline, so that a branch cannot pass by accepting itself."""
    if baseline := os.environ.get("INPUT_BASELINE"):
        return baseline
    if event.keys().isdisjoint(["pull_request", "merge_group"]) and not os.getenv(
        "GITHUB_BASE_REF"
    ):
        return None
    if commit := base_commit(event):
        if subprocess.call(["git", "cat-file", "-e", commit], stderr=subprocess.DEVNULL):
            git("fetch", "--quiet", "origin", commit)
        return f"git:{commit}"
    queue = event.get("merge_group", {}).get("base_ref", "").removeprefix("refs/heads/")
    branch = queue or os.getenv("GITHUB_BASE_REF")
    git("fetch", "--quiet", "origin", f"+refs/heads/{branch}:refs/remotes/origin/{branch}")
    return f"git:origin/{branch}"


def fetch_history(base: str) -> None:
    """Fetch what a waiver is checked against. Without it there is a verdict, but no waiver."""
    try:
        if git("rev-parse", "--is-shallow-repository") == "true":
            git("fetch", "--quiet", "--unshallow", "origin")
        if not subprocess.call(["git", "grep", "-q", "filter=lfs", base, "--", "*.gitattributes"]):
            git("lfs", "fetch", "origin", base)
            earlier = git("rev-list", base, "--", "*baseline*").split()
            git("lfs", "fetch", "--include=*baseline*", "origin", *earlier)
    except subprocess.CalledProcessError:
        print("::warning::The base's history could not be fetched, so a waiver may be refused.")


def base_commit(event: dict[str, Any]) -> str | None:
    """Return the commit that the checkout was merged into. The branch may have moved on since."""
    if "merge_group" in event:
        return str(event["merge_group"].get("base_sha") or "")
    request = event.get("pull_request", {})
    header = git("cat-file", "commit", "HEAD").partition("\n\n")[0].splitlines()
    parents = [line.split()[1] for line in header if line.startswith("parent ")]
    if parents[1:] == [request.get("head", {}).get("sha")]:
        return parents[0]
    return str(request.get("base", {}).get("sha") or "")


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], text=True, errors="replace").strip()


def comment(number: int, marker: str, report: str, token: str) -> None:
    issues = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/issues"

    def call(method: str, path: str, body: str | None = None) -> Any:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps({"body": body}).encode()
        request = Request(f"{issues}/{path}", data, headers, method=method)
        with urlopen(request, timeout=30) as reply:
            return json.load(reply)

    for page in itertools.count(1):
        found = call("GET", f"{number}/comments?per_page=100&page={page}")
        for each in found:
            if (each.get("body") or "").startswith(f"{marker}### "):
                call("PATCH", f"comments/{each['id']}", marker + report)
                return
        if len(found) < 100:
            break
    call("POST", f"{number}/comments", marker + report)


if __name__ == "__main__":
    sys.exit(main())
