"""The scripts of both jobs, run on local repositories, with a stand-in for GitHub's API."""

import hashlib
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


def test_a_private_fork_on_gitlab_needs_no_fetch(origin):
    parent = {"CI_MERGE_REQUEST_PROJECT_URL": (origin.path / "private").as_uri()}
    assert gitlab(origin, CI_MERGE_REQUEST_DIFF_BASE_SHA=origin.base, **parent) == 1


def test_the_workflow_checks_out_all_that_is_needed_and_survives_a_failed_upload(origin):
    steps = yaml.safe_load(origin.read(".github/workflows/seatrial.yml"))["jobs"]["gate"]["steps"]
    assert steps[0]["with"] == {"fetch-depth": 0, "lfs": True}
    assert [step.get("continue-on-error") for step in steps[-2:]] == [None, True]


BASELINE = "seatrial.baseline.jsonl"


def commit_pointer(project):
    """Commit with the baseline stored as Git LFS stores it, and return the stored file."""
    content = (project.path / BASELINE).read_bytes()
    oid = hashlib.sha256(content).hexdigest()
    stored = project.path / ".git/lfs/objects" / oid[:2] / oid[2:4] / oid
    stored.parent.mkdir(parents=True, exist_ok=True)
    stored.write_bytes(content)
    version = "version https://git-lfs.github.com/spec/v1"
    project.write(BASELINE, f"{version}\noid sha256:{oid}\nsize {len(content)}\n")
    project.commit()
    (project.path / BASELINE).write_bytes(content)
    return stored


def revert_and_restore(project, numbered, commit):
    """Main accepts a worse run and reverts that. The branch `restored` brings it back."""
    project.suite(numbered(30), top={"gate": {"waivers": True}})
    project("init", "--ci", "github")
    project("init", "--ci", "gitlab")
    states = []
    for broken in (4, 8):
        release(project, broken)
        project("run")
        project("accept", "--reason", "Cheaper")
        states.append({name: project.read(name) for name in ("app.py", BASELINE)})
        stored = commit(project)
    for branch, state in zip(("main", "restored"), states, strict=True):
        project.git("checkout", "-B", branch)
        for name, text in state.items():
            project.write(name, text)
        commit(project)
    return stored


@pytest.mark.slow
@pytest.mark.parametrize("service", ["github", "gitlab"])
@pytest.mark.parametrize("in_lfs", [False, True])
def test_a_job_in_a_shallow_clone_waives_only_what_is_new(
    project, numbered, action, tmp_path, service, in_lfs
):
    project.git("init", "-b", "main")
    if in_lfs:
        if not shutil.which("git-lfs"):
            pytest.skip("git-lfs is not installed")
        project.git("lfs", "install", "--local")
        project.git("lfs", "track", BASELINE)
    revert_and_restore(project, numbered, type(project).commit)
    project.git("checkout", "-b", "fresh", "main")
    release(project, 9)
    project("run")
    project("accept", "--reason", "Cheaper still")
    project.commit()
    base = project.git("rev-parse", "main").stdout.strip()
    for branch, code in (("restored", 1), ("fresh", 0)):
        project.git("clone", "--depth=1", "-b", branch, project.path.as_uri(), tmp_path / branch)
        clone = type(project)(tmp_path / branch)
        if in_lfs:
            clone.git("lfs", "install", "--local")
            clone.git("lfs", "pull")
        if service == "github":
            event = {"pull_request": {"number": 7, "base": {"sha": base}}}
            assert action(clone, event).returncode == code
        else:
            assert gitlab(clone, CI_MERGE_REQUEST_DIFF_BASE_SHA=base) == code


def test_a_baseline_in_lfs_is_read_without_a_filter_or_a_download(origin):
    origin.git("checkout", "main")
    stored = commit_pointer(origin)
    origin.git("checkout", "--force", "change")
    origin.write(".gitattributes", "*.jsonl filter=lfs text eol=crlf\n")
    origin.git("config", "filter.lfs.smudge", "touch downloaded")
    assert "REGRESSED" in origin("gate", "--baseline", "git:main", code=1).text
    stored.unlink()
    said = " ".join(origin("gate", "--baseline", "git:main", code=3).text.split())
    assert "git lfs fetch origin" in said
    assert not (origin.path / "downloaded").exists()


def test_an_earlier_baseline_in_lfs_waives_nothing(project, numbered):
    project.git("init", "-b", "main")
    stored = revert_and_restore(project, numbered, commit_pointer)
    project("gate", "--baseline", "git:main", code=1)
    stored.unlink()
    said = " ".join(project("gate", "--baseline", "git:main", code=1).text.split())
    assert "git lfs fetch --all origin" in said


def test_a_pointer_in_the_working_tree_gets_the_cure(origin):
    commit_pointer(origin)
    origin.git("checkout", BASELINE)
    assert "`git lfs pull`" in " ".join(origin("gate", code=2).text.split())


def test_a_conflict_between_two_pointers_is_called_a_conflict(origin):
    commit_pointer(origin)
    origin.git("checkout", "--force", "main")
    commit_pointer(origin)
    origin.git("checkout", BASELINE)
    with pytest.raises(subprocess.CalledProcessError):
        origin.git("merge", "change")
    assert "merge conflict" in origin("gate", code=2).text


REQUEST = '$CI_PIPELINE_SOURCE == "merge_request_event"'
UNIT = "unit:\n  script: [pytest]\n"
TEMPLATE = "include: [template: Workflows/{}-Pipelines.gitlab-ci.yml]\n" + UNIT
# What init says, and whether the job has a rule for merge requests and one for branches.
CHOICES = {
    "requests": ("runs in merge request pipelines", [True, False]),
    "branches": ("runs in branch pipelines", [False, True]),
    "either": ("in whichever your other jobs start", [True, True]),
    "neither": ("will NOT run", [True, False]),
}


def rules(*conditions):
    """Return a section with rules. A condition that ends in ! has `when: never`."""
    whens = {False: "always", True: "never"}
    listed = [{"if": e.removesuffix("!"), "when": whens[e.endswith("!")]} for e in conditions]
    return json.dumps({"rules": listed}) + "\n"


@pytest.mark.parametrize(
    ("pipeline", "choice"),
    [
        ("", "branches"),
        ("unit:\n  script: [pytest]  # not on merge_request_event\n", "branches"),
        ("unit: {script: [echo $CI_MERGE_REQUEST_IID]}", "branches"),
        ("unit: {script: !reference [.a, b]}", "branches"),
        ("unit: {only: [merge_requests]}", "requests"),
        ("unit: {only: {refs: [merge_requests], changes: [a]}}", "either"),
        ("unit: {except: [merge_requests]}", "branches"),
        ("unit: {rules: [when: always]}", "requests"),
        ("unit: {stage: .pre, only: [merge_requests]}", "branches"),
        (".unused: {only: [merge_requests]}\n" + UNIT, "branches"),
        (".a: {only: [merge_requests]}\n.b: {extends: .a}\nunit: {extends: [.b]}", "requests"),
        (".a: &a {only: [merge_requests]}\nunit: {<<: *a}", "requests"),
        (f".a: {rules(REQUEST)}unit:\n  rules:\n  - !reference [.a, rules]", "requests"),
        ("unit: " + rules(REQUEST + "!", "$ANY"), "branches"),
        ("unit: " + rules('$CI_PIPELINE_SOURCE != "merge_request_event"'), "branches"),
        ("unit: " + rules('$CI_PIPELINE_SOURCE != "push"'), "requests"),
        ("unit: " + rules("$CI_MERGE_REQUEST_IID == null"), "branches"),
        ("unit: " + rules("!($CI_MERGE_REQUEST_IID || $ANY)"), "branches"),
        ("unit: " + rules("$CI_PIPELINE_SOURCE =~ /^merge_request/"), "requests"),
        ("unit: " + rules("$CI_PIPELINE_SOURCE !~ /merge_request|web/"), "branches"),
        ("unit: " + rules(f"$CI_COMMIT_TAG && $ANY || {REQUEST}"), "requests"),
        ("unit: " + rules(f"$CI_COMMIT_TAG && ($ANY || {REQUEST})"), "branches"),
        ("unit: " + rules(f"{REQUEST} && $ANY"), "either"),
        ("spec: {inputs: {a: {}}}\n---\nunit: " + rules("$[[ inputs.a ]]"), "either"),
        (UNIT + "workflow: " + rules(REQUEST), "requests"),
        (UNIT + "workflow: " + rules(REQUEST, "$CI_OPEN_MERGE_REQUESTS!", "$ANY"), "requests"),
        (UNIT + "workflow: " + rules("$CI_MERGE_REQUEST_TITLE =~ /a/!", REQUEST), "requests"),
        (UNIT + "workflow: " + rules("$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH"), "neither"),
        (UNIT + "workflow: " + rules('$CI_COMMIT_BRANCH == "main"'), "neither"),
        (f"unit: {rules(REQUEST)}workflow: {rules(REQUEST + '!', '$ANY')}", "branches"),
        ("unit: {except: [merge_requests]}\nworkflow: {rules: [when: always]}", "branches"),
        (TEMPLATE.format("MergeRequest"), "requests"),
        (TEMPLATE.format("Branch") + "lint: {only: [merge_requests]}", "branches"),
        (TEMPLATE.format("Branch") + "workflow: " + rules(REQUEST), "requests"),
        ("include: /ci/a.yml", "requests"),
        ("include: [local: ci/**.yml]", "requests"),
        ("include: [{local: ci/a.yml, rules: [if: $ANY]}]", "either"),
        ("include: [seatrial.gitlab-ci.yml]\n" + UNIT, "branches"),
        ("include: [{project: team/ci, file: a.yml}]\n" + UNIT, "either"),
        ("include: https://ci.example/a.yml\nworkflow: " + rules(REQUEST), "requests"),
        ("unit: {extends: unit}", "either"),
        ("unit: {rules: [7]}", "either"),
        ("unit: [", "either"),
    ],
)
def test_the_gitlab_job_joins_the_pipeline_that_decides_a_merge(project, pipeline, choice):
    project.write(".gitlab-ci.yml", pipeline)
    project.write("ci/a.yml", "include: [ci/b/c.yml]")
    project.write("ci/b/c.yml", "include: [ci/a.yml]\nlint: {only: [merge_requests]}")
    said = " ".join(project("init", "--ci", "gitlab").stdout.split())
    job = yaml.safe_load(project.read("seatrial.gitlab-ci.yml"))["seatrial"]
    note, kinds = CHOICES[choice]
    assert note in said
    assert "include: [seatrial.gitlab-ci.yml]" in said
    assert [word in str(job["rules"]) for word in ("merge_request", "COMMIT_BRANCH")] == kinds
    assert job["stage"] == (".post" if choice == "either" else "test")


@pytest.mark.parametrize(("stages", "stage"), [("[.pre, build]", "build"), ("[a, test]", "test")])
def test_the_gitlab_job_takes_a_stage_that_the_project_has(project, stages, stage):
    project.write(".gitlab-ci.yml", "include: stages.yml")
    project.write("stages.yml", f"stages: {stages}")
    project("init", "--ci", "gitlab")
    assert yaml.safe_load(project.read("seatrial.gitlab-ci.yml"))["seatrial"]["stage"] == stage
