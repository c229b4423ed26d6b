"""The scripts of both jobs, run on local repositories, with a stand-in for GitHub's API."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml


def release(project, broken):
    project.app(f"return 'no' if int(text) < {broken} else 'yes'")


def head(project):
    return project.git("rev-parse", "HEAD").stdout.strip()


@pytest.fixture
def origin(project, numbered):
    """Main fails four cases. The branch `change` fails eight, and has accepted that."""
    project.git("init", "-b", "main")
    release(project, 4)
    project.suite(numbered(30))
    project.accept()
    project("init", "--ci", "github")
    project("init", "--ci", "gitlab")
    project.commit()
    project.base = head(project)
    project.git("checkout", "-b", "change")
    release(project, 8)
    project.accept()
    project.commit()
    return project


@pytest.fixture
def clone(origin, tmp_path, monkeypatch):
    origin.git("clone", "--depth=1", origin.path.as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    return type(origin)(tmp_path / "clone")


def improve_main(origin):
    origin.git("checkout", "main")
    release(origin, 0)
    origin.accept()
    origin.commit()


@pytest.fixture
def action(server, tmp_path):
    """Runs the action in a checkout. `comments` are those of the pull request."""

    def github(request):
        if request.command == "GET":
            page = int(request.path.rpartition("=")[2])
            return run.comments[(page - 1) * 100 : page * 100]
        if request.command == "POST":
            run.comments.append({"id": len(run.comments), "user": {"type": "User"}})
        at = int(request.path.split("/")[-1]) if request.command == "PATCH" else -1
        run.comments[at] |= request.body
        return {}

    def run(checkout, event=None, **variables):
        event = {"pull_request": {"number": 7}} if event is None else event
        (tmp_path / "event.json").write_text(json.dumps(event))
        written = yaml.safe_load(checkout.read(".github/actions/seatrial/action.yml"))
        (step,) = written["runs"]["steps"]
        inputs = {f"INPUT_{key.upper()}": e["default"] for key, e in written["inputs"].items()}
        assert inputs.keys() == step["env"].keys()
        given = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "INPUT_TOKEN": "token-1",
            "GITHUB_ACTION_PATH": ".github/actions/seatrial",
            "GITHUB_API_URL": server.address,
            "GITHUB_BASE_REF": "main" if "pull_request" in event else "",
            "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
            "GITHUB_REPOSITORY": "team/app",
            "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        }
        environment = os.environ | inputs | given | variables
        command = ["bash", "-c", step["run"]]
        return subprocess.run(
            command, cwd=checkout.path, env=environment, capture_output=True, text=True
        )

    server.reply = github
    run.comments = []
    return run


@pytest.mark.slow
def test_the_action_writes_the_summary_and_keeps_a_comment_a_target(
    clone, action, server, tmp_path
):
    marker = "<!-- seatrial seatrial.yaml -->\n"
    action.comments += [{"id": n, "user": None, "body": marker} for n in range(100)]
    assert action(clone).returncode == 1
    assert "regressed" in action.comments[100]["body"]
    assert "regressed" in (tmp_path / "summary.md").read_text("utf-8")
    assert server.requests[-1].path == "/repos/team/app/issues/7/comments"
    assert server.requests[-1].headers["authorization"] == "Bearer token-1"
    release(clone, 4)
    assert action(clone).returncode == 0
    assert (len(action.comments), "seatrial: pass" in action.comments[100]["body"]) == (101, True)
    action(clone, INPUT_ARGUMENTS="-t app")
    assert len(action.comments) == 102
    server.reply = lambda request: (200, {"not": "a list"})
    done = action(clone)
    assert (done.returncode, "::warning::" in done.stdout) == (0, True)


def test_a_merge_queue_is_held_to_its_base(origin, clone, action):
    assert action(clone, {"merge_group": {"base_sha": origin.base}}).returncode == 1


def test_a_failed_fetch_is_no_pass(origin, clone, action):
    clone.git("update-ref", "refs/remotes/origin/main", "HEAD")
    clone.git("remote", "set-url", "origin", origin.path / "gone")
    assert action(clone).returncode == 3
    assert "could not be fetched" in action.comments[0]["body"]


def test_a_baseline_among_the_arguments_is_respected(clone, action):
    assert action(clone, INPUT_ARGUMENTS="--baseline=seatrial.baseline.jsonl").returncode == 0


def test_a_rerun_is_held_to_what_it_was_merged_into(origin, action):
    origin.git("checkout", "-b", "docs", origin.base)
    origin.write("README", "More words.")
    origin.commit()
    event = {"pull_request": {"number": 7, "head": {"sha": head(origin)}}}
    origin.git("checkout", "-b", "merged", origin.base)
    origin.git("merge", "--no-ff", "docs", "-m", "Merge")
    improve_main(origin)
    origin.git("checkout", "merged")
    assert action(origin, event).returncode == 0


def test_each_suite_has_a_workflow_that_passes_actionlint(origin, root):
    origin("init", "services/b", "--ci", "github")
    workflow = origin.read(".github/workflows/seatrial-services-b.yml")
    assert yaml.safe_load(workflow)["concurrency"]["group"].startswith("seatrial-services-b-")
    assert '"services/b/seatrial.yaml"' in workflow
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed; .ci/run installs it")
    nightly = workflow.replace("  # schedule", "  schedule").replace("  #   -", "    -")
    origin.write(".github/workflows/nightly.yml", nightly)
    origin.write(".github/workflows/own.yml", (root / ".github/workflows/ci.yml").read_bytes())
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def gitlab(checkout, **variables):
    job = yaml.safe_load(checkout.read(".gitlab-ci.yml"))["seatrial"]
    script = "\n".join([f'seatrial() {{ "{sys.executable}" -m seatrial "$@"; }}', *job["script"]])
    environment = os.environ | job["variables"] | {"CI_DEFAULT_BRANCH": "main"} | variables
    return subprocess.run(["bash", "-ec", script], cwd=checkout.path, env=environment).returncode


def test_a_fork_on_gitlab_is_held_to_the_parent(origin, clone):
    clone.git("remote", "set-url", "origin", origin.path / "fork")
    assert gitlab(clone) == 3
    parent = {"CI_MERGE_REQUEST_PROJECT_URL": origin.path.as_uri()}
    assert gitlab(clone, CI_MERGE_REQUEST_DIFF_BASE_SHA=origin.base, **parent) == 1
    assert "regressed" in clone.read("seatrial.xml")


@pytest.mark.slow
def test_an_innocent_branch_on_gitlab_passes_after_main_improves(origin):
    improve_main(origin)
    improved = head(origin)
    origin.git("checkout", "-b", "docs", origin.base)
    origin.git("remote", "add", "origin", origin.path)
    assert gitlab(origin, CI_MERGE_REQUEST_DIFF_BASE_SHA=origin.base) == 0
    assert gitlab(origin) == 0
    assert gitlab(origin, CI_MERGE_REQUEST_TARGET_BRANCH_SHA=improved) == 1


@pytest.mark.parametrize(
    ("pipeline", "for_requests", "stage"),
    [
        ("unit:\n  script: [pytest]  # not on merge_request_event\n", False, "test"),
        ("stages:\n- build\n- ship\nunit:\n  script: !reference [.a, b]\n", False, "build"),
        ("stages: [build, test]\nunit:\n  only: [merge_requests]\n", True, "test"),
        (
            'workflow:\n  rules:\n  - if: $CI_PIPELINE_SOURCE == "merge_request_event"\n',
            True,
            "test",
        ),
    ],
)
def test_the_gitlab_job_joins_the_pipeline_that_the_project_has(
    project, pipeline, for_requests, stage
):
    project.write(".gitlab-ci.yml", pipeline)
    assert "include: [seatrial.gitlab-ci.yml]" in project("init", "--ci", "gitlab").stdout
    job = yaml.safe_load(project.read("seatrial.gitlab-ci.yml"))["seatrial"]
    assert ("merge_request" in str(job["rules"]), job["stage"]) == (for_requests, stage)
