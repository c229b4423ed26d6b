import csv
import io
import json
import signal
import sqlite3
import sys
import time
from contextlib import closing

import pytest

HOSTILE = "</td><b>hi</script>]]>[red]\x1b[2J\x00 \u202e end"


def test_init_writes_a_suite_that_runs_and_gates(project):
    project("init")
    assert "already exists" in project("init", code=2).stderr
    assert "`seatrial accept`" in project("run").stdout
    project("accept")
    assert "PASS" in project("gate").stdout
    project.write(
        "seatrial_app.py", "def answer(text):\n    return {'output': 'billing', 'confidence': 1}"
    )
    assert "REGRESSED" in project("gate", code=1).stdout


@pytest.mark.slow
def test_the_demo_blocks_a_release_whose_accuracy_holds(project, monkeypatch):
    assert "exit code 1" in project("demo").stdout
    project.write("seatrial-demo/README.md", "mine")
    project("demo")
    assert project.read("seatrial-demo/README.md") == "mine"
    monkeypatch.chdir("seatrial-demo")
    changes = project("gate", "--json", code=1).json["changes"]
    worse = {change["metric"] for change in changes if change["status"] == "regressed"}
    assert {"overconfidence", "robust_accuracy", "stereotype_bias", "leak_rate"} < worse
    assert ("defect_rate" in worse, "accuracy" in worse) == (True, False)
    assert len({change["dimension"] for change in changes}) == 7
    project("gate", "-t", "release-1")


def test_the_json_has_the_published_keys(project, numbered):
    project.app("return 'yes'")
    project.suite(numbered(3), top={"name": "support", "version": 3})
    project.accept()
    project.app("return 'no'")
    project.suite(numbered(3, must_pass=True), top={"name": "support", "version": 3})
    document = project("gate", "--json", code=1).json
    (run,) = document["runs"]
    assert (document["format"], document["suite"]["version"], run["target"]) == (1, 3, "app")
    for found, keys in [
        (document, "format suite runs verdict changes broken_rules"),
        (document["suite"], "name version fingerprint"),
        (run, "id target cases trials errors cached metrics unmeasured"),
        (run["metrics"][0], "scenario dimension metric slice value low high n"),
        (run["unmeasured"][0], "scenario dimension metric reason"),
        (document["changes"][0], "scenario metric slice baseline value delta low high p status"),
        (document["broken_rules"][0], "rule scenario case message"),
        (project.trials()[0], "scenario case variant repeat messages expected output confidence"),
        (project.trials()[0], "choice_logprobs score passed checks error"),
        (project.trials()[0]["checks"][0], "name passed score reason"),
        (project("run", "--dry-run", "--json").json, "format suite cases calls cost"),
    ]:
        assert set(keys.split()) <= found.keys()


def test_a_run_records_its_configuration_and_diff_says_what_changed(project, server, numbered):
    project.git("init")
    project.suite(numbered(20), server.target(params={"top_p": 1}, config={"index": "a"}))
    project.commit()
    first = project("run", "--json").run
    assert first["configuration"]["git_commit"] == project.git("rev-parse", "HEAD").stdout.strip()
    server.reply = lambda request: server.completion("no", model="mock-2")
    project.suite(
        numbered(20), server.target(params={"top_p": 0.5}, config={"index": "b"}), system="Hi"
    )
    second = project("run", "--json").run
    assert (first["configuration"]["git_dirty"], second["configuration"]["git_dirty"]) == (
        False,
        True,
    )
    outcome = project("diff", first["id"][:6], second["id"], "--json")
    assert outcome.json["verdict"] == "regressed"
    for line in ("params.top_p: 1 -> 0.5", "config.index: a -> b", "mock-1 -> mock-2", "prompt.qa"):
        assert line in outcome.stderr
    assert (
        project("diff", second["id"], first["id"], "--json").change("accuracy")["status"]
        == "improved"
    )
    assert "there is no run `ffff`" in project("diff", "ffff", code=2).stderr


def test_show_opens_a_run_or_one_case(project):
    project.app("return '<think>Hmm</think>cards'")
    project.suite(
        [{"id": "late-fee", "input": "Why this fee?", "expected": "billing", "risk": "Money"}],
        system="Be brief.",
        choices=["billing", "cards"],
        perturb=["case"],
    )
    run = project("run", "--json").run["id"]
    whole = project("show").stdout
    for text in ("recall (label=billing)", "billing taken for cards", "Money", "qa/late-fee"):
        assert text in whole
    case = project("show", run, "late").stdout
    for text in ("Be brief.", "Why this fee?", "why this fee?", "<think>Hmm", 'got "cards"'):
        assert text in case
    assert "Did you mean `late-fee`?" in project("show", "--case", "lote-fee", code=2).stderr


def test_selection(project, numbered):
    project.app("return 'yes'")
    one = [
        case | {"tags": ["vip"]} if n < 4 else case | {"split": "holdout"}
        for n, case in enumerate(numbered(10))
    ]
    project.suite([], top={"scenarios": {"one": {"cases": one}, "two": {"cases": numbered(5)}}})
    for arguments, cases in [
        ([], 15),
        (["--only", "two"], 5),
        (["--tag", "vip"], 4),
        (["--split", "holdout"], 6),
        (["--limit", 2], 4),
    ]:
        run = project("run", *arguments, "--json").run
        assert (run["cases"], run["partial"]) == (cases, bool(arguments))
    for arguments in (
        ["-j", 0],
        ["--repeats", 0],
        ["--limit", -1],
        ["--split", "test"],
        ["-t", "ap"],
    ):
        project("run", *arguments, code=2)


def test_another_suite_and_another_home(project, numbered, monkeypatch, tmp_path):
    monkeypatch.setenv("SEATRIAL_HOME", str(tmp_path / "home"))
    assert "there are no runs" in project("show", code=3).stderr
    project.app("return 'yes'")
    for name, count in (("evals/a.yaml", 2), ("evals/b.yaml", 3)):
        project.write(name, json.dumps({"scenarios": {"qa": {"cases": numbered(count)}}}))
        project("run", name, "-t", "python:app.py:answer")
    project("accept", "--suite", "evals/a.yaml")
    assert len(project.read("evals/a.baseline.jsonl").splitlines()) == 3
    assert not list(project.path.rglob(".seatrial"))


def test_csv_cells_are_never_formulas(project):
    outputs = ["=2+3", "+44 20", "@home", "- first item", " =1", "plain"]
    project.suite(
        [{"input": n, "out": out, "expected": "x"} for n, out in enumerate(outputs)], "replay:out"
    )
    project("run")
    rows = list(csv.DictReader(io.StringIO(project("export", "--format", "csv").stdout)))
    assert [row["output"] for row in rows] == [f"'{out}" for out in outputs[:-1]] + ["plain"]
    assert rows[0]["score"] == "0.0"
    assert [trial["output"] for trial in project.trials()] == outputs


def test_model_text_stays_text_in_the_terminal(project):
    project.write(
        "a.jsonl",
        json.dumps({"id": HOSTILE, "input": HOSTILE, "expected": "yes", "must_pass": True}),
    )
    project.suite("a.jsonl")
    project.app("return 'yes'")
    project.accept()
    project.app("return text + '\\ud800'")
    for said in (project("gate", code=1), project("show"), project("show", "--case", "<")):
        assert r"[red]\x1b[2J\x00" in said.text
        assert not set("\x1b\x00\u202e") & set(said.text)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("how", "code"), [("SIGINT", 130), ("SIGTERM", 130), ("SIGKILL", -9)])
@pytest.mark.parametrize("again", [[], ["--resume", "--no-cache"]])
def test_an_interrupted_run_keeps_what_it_has(project, server, numbered, how, code, again):
    server.reply = lambda request: "yes" if len(server.requests) <= 30 else time.sleep(60)
    project.suite(numbered(50), server.target(concurrency=1))
    with project.start("run") as process:
        while process.poll() is None and (len(server.requests) <= 30 or len(project.trials()) < 30):
            time.sleep(0.05)
        process.send_signal(getattr(signal, how))
        stderr = process.communicate(timeout=30)[1]
    assert process.returncode == code
    assert stderr == (
        "Interrupted. Finished trials are kept. Continue with: seatrial run --resume\n"
        * (code == 130)
    )
    assert "did not finish" in project("accept", code=3).stderr
    project("show")
    server.requests.clear()
    assert project("run", *again, "--json").metric("accuracy")["n"] == 50
    assert len(server.requests) == 20


def test_resume_redoes_only_errors_and_only_for_the_same_run(project, numbered):
    project.suite(numbered(5))
    project.app("return 'yes' if int(text) else 1 / 0")
    first = project("run", "--json", code=3).run
    assert "cannot be continued" in project("run", "--resume", "--repeats", 2, code=2).stderr
    project.app("return 'fresh'")
    assert project("run", "--resume", "--json").run["id"] == first["id"]
    assert [trial["output"] for trial in project.trials()] == ["fresh"] + ["yes"] * 4
    assert "no unfinished run" in project("run", "--resume").stderr
    assert {trial["output"] for trial in project.trials()} == {"fresh"}


def test_rescore_calls_nothing(project, server, numbered):
    server.reply = lambda request: "Yes."
    project.suite(numbered(4), server.target(), repeats=2, perturb=["distract"])
    old = project("run", "--json").run
    calls = len(server.requests)
    project.suite(
        numbered(4), server.target(base_url="${UNSET}"), checks=["exact"], perturb=["distract"]
    )
    outcome = project("run", "--rescore", old["id"], "--json")
    assert (outcome.value("accuracy"), outcome.run["trials"], len(server.requests)) == (
        0,
        calls,
        calls,
    )
    assert outcome.run["configuration"]["rescored_from"] == old["id"]
    assert project("show", old["id"], "--json").value("accuracy") == 1
    project("accept")
    project.suite(numbered(4), server.target(), prompt="New: {{ input }}")
    assert "no reply to this prompt" in project("run", "--rescore", old["id"], code=3).stdout


def test_a_damaged_or_newer_store_harms_no_baseline(project, numbered):
    project.app("return 'yes'")
    project.suite(numbered(3))
    project.accept()
    baseline = project.read("seatrial.baseline.jsonl")
    with closing(sqlite3.connect(".seatrial/store.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "newer seatrial" in project("run", code=3).stderr
    project.write(".seatrial/store.db", b"not a database" * 100)
    for command in ("run", "accept", "gate"):
        assert "It is damaged" in project(command, code=3).text
    assert project.read("seatrial.baseline.jsonl") == baseline


@pytest.mark.slow
def test_memory_does_not_follow_the_outputs(project, numbered):
    import tracemalloc

    project.app("return text + (' ' + 'long' * 50) * 100")
    project.suite(numbered(3))
    project.accept()
    project.suite(numbered(600))
    tracemalloc.start()
    project.accept()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (project.path / "seatrial.baseline.jsonl").stat().st_size > 12_000_000 > peak * 1.5


def test_resuming_several_targets_leaves_the_finished_one_alone(project, numbered):
    project.write("app.py", "def a(text):\n    return 'old'\ndef b(text):\n    return 1 / 0")
    project.suite(numbered(2))
    both = ["run", "-t", "python:app.py:a", "-t", "python:app.py:b", "--json"]
    ids = [run["id"] for run in project(*both, code=3).json["runs"]]
    project.write("app.py", "a = b = lambda text: 'new'")
    assert [run["id"] for run in project(*both, "--resume").json["runs"]] == ids
    assert [project.trials(run)[0]["output"] for run in ids] == ["old", "new"]


def test_an_export_overwrites_only_an_export(project):
    project.write("cases.csv", "input,expected\nq,a\n")
    project.app('return "a"')
    project.suite("cases.csv")
    project("run")
    assert "is no export" in project("export", "-o", "cases.csv", code=2).stderr
    for name in ("out.csv", "out.csv", "out.jsonl", "out.jsonl"):
        project("export", "-o", name)


def test_what_a_targets_child_prints_stays_out_of_the_json(project, numbered):
    project.app('os.write(1, b"noise")\nreturn "yes"')
    project.suite(numbered(2))
    printed, said = project.start("run", "--json").communicate()
    assert (json.loads(printed)["runs"][0]["cases"], "noise" in said) == (2, True)
