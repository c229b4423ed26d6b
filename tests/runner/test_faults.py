"""Pacing, hangs, kills and full disks."""

import collections
import random
import sys
import threading
import time

import pytest

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


@pytest.mark.slow
def test_concurrency_falls_on_429_and_rises_again(project, server, numbered):
    lock, state, seen, has_risen = threading.Lock(), {"busy": 0}, [], threading.Event()

    def reply(request):
        with lock:
            # By count and not by case, since the order of cases depends on the machine's load.
            is_refused = seen.count(False) < 150 and state["busy"] >= 3
            state["busy"] += not is_refused
            seen.append(is_refused)
        if is_refused:
            return 429, {}
        if int(request.prompt) >= 350 and state["busy"] > 6:
            has_risen.set()
        has_risen.wait(0.03 if int(request.prompt) < 350 else 1)
        with lock:
            state["busy"] -= 1
        return "yes"

    server.reply = reply
    project.suite(numbered(400), server.target(retries=20))
    run = project("run", "-j", 32, "--json").run
    assert 0 < run["retries"] == sum(seen) < 120
    assert has_risen.is_set()


@pytest.mark.parametrize("limit", [{"requests_per_minute": 600}, {"tokens_per_minute": 6000}])
def test_limits_a_minute_space_the_calls(project, server, numbered, limit):
    project.suite(numbered(8), server.target(**limit))
    started = time.monotonic()
    outcome = project("run", "--json")
    assert time.monotonic() - started >= 0.7
    assert outcome.value("accuracy") == 1


@pytest.mark.parametrize(
    "fault", [(500, {}), (400, {"error": {"message": "The model `m` does not exist"}})]
)
def test_a_server_that_always_fails_does_not_get_every_case(project, server, numbered, fault):
    server.reply = lambda request: fault
    project.suite(numbered(1000), server.target())
    assert project("run", "--json", code=3).run["trials"] < 30


@pytest.mark.slow
@pytest.mark.parametrize("hang", ["time.sleep(999)", "await asyncio.to_thread(time.sleep, 999)"])
def test_an_async_function_that_hangs_times_out_and_the_process_exits(project, numbered, hang):
    project.write("app.py", f"import asyncio, time\nasync def answer(text):\n    {hang}\n")
    project.suite(numbered(2), {"use": "python:app.py:answer", "timeout": 0.5})
    with project.start("run") as process:
        assert "2 x timed out" in process.communicate(timeout=60)[0]
    assert process.returncode == 3


@pytest.mark.slow
def test_two_runs_share_one_store(project, numbered):
    project.suite(numbered(3000, a="yes", b="no"))
    processes = [project.start("run", "-t", f"replay:{column}") for column in "ab"]
    for process in processes:
        assert (process.communicate(timeout=120)[1], process.returncode) == ("", 0)
    for run in project("history", "--json").json["runs"]:
        outputs = collections.Counter(trial["output"] for trial in project.trials(run["id"]))
        assert outputs == {"yes" if run["target"] == "replay:a" else "no": 3000}


@pytest.mark.slow
@posix
def test_a_full_disk_gets_a_message_and_harms_no_baseline(project, numbered):
    import resource

    def on_a_small_disk(*arguments):
        limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))  # noqa: E731
        with project.start(*arguments, preexec_fn=limit) as process:
            said = "".join(process.communicate(timeout=60))
        assert (process.returncode, "Traceback" in said) == (3, False), said
        return said

    project.app("return 'yes ' * 500")
    project.suite(numbered(3))
    project.accept()
    baseline = project.read("seatrial.baseline.jsonl")
    project.suite(numbered(300))
    assert "Check the free space" in on_a_small_disk("run")
    project("run", "--resume")
    assert "cannot write seatrial.baseline.jsonl" in on_a_small_disk("accept")
    assert project.read("seatrial.baseline.jsonl") == baseline
    assert not list(project.path.glob(".*.tmp"))


@posix
def test_a_reader_that_leaves_early_is_no_error(project, numbered):
    project.suite(numbered(2000, a="yes"), "replay:a")
    project("run")
    with project.start("export") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)


def test_prune_keeps_the_latest_and_the_accepted(project, server, numbered):
    project.suite(numbered(200), server.target())
    project.accept()
    ids = [project("run", "--json").run["id"] for _ in range(3)]
    assert (
        "runs: 0. Cached replies: 0"
        in project("prune", "--keep", 0, "--older-than", 1, "--cache").stdout
    )
    size = (project.path / ".seatrial/store.db").stat().st_size
    assert "runs: 2. Cached replies: 0" in project("prune", "--keep", 1).stdout
    assert (project.path / ".seatrial/store.db").stat().st_size < size
    assert [run["id"] for run in project("history", "--json").json["runs"]][1:] == ids[2:]
    assert len(project.trials()) == 200
    assert "Cached replies: 200" in project("prune", "--cache").stdout
    assert project("run", "--json").run["cached"] == 0


@pytest.mark.slow
@posix
def test_chaos_ends_as_a_clean_run_does(project, server, numbered):
    """5,000 calls, 30% of them faults, and three kills."""
    attempts, answered = collections.Counter(), collections.Counter()
    faults = [
        (429, {}),
        (500, {}),
        (503, b"busy"),
        {"error": {"message": "x"}},
        b'{"choi',
        None,
        "hang",
    ]

    def truthful(request):
        answered[request.prompt] += 1
        return "yes" if int(request.prompt) % 7 else "no"

    def chaotic(request):
        attempts[request.prompt] += 1
        dice = random.Random(f"{request.prompt}:{attempts[request.prompt]}")
        if dice.random() >= 0.3:
            return truthful(request)
        fault = dice.choices(faults, [1, 20, 20, 20, 20, 20, 0.3])[0]
        return time.sleep(6) if fault == "hang" else fault

    def results():
        metrics = project("show", "--json").run["metrics"]
        trials = [(t["case"], t["output"], t["score"], t["error"]) for t in project.trials()]
        return trials, [row for row in metrics if not row["metric"].startswith("latency")]

    project.suite(numbered(5000), server.target(concurrency=32))
    server.reply = truthful
    project("run", "--no-cache")
    clean = results()
    answered.clear()
    server.reply = chaotic
    project.suite(numbered(5000), server.target(timeout=5, concurrency=200))
    for kill_at in (1000, 2500, 4000):
        with project.start("run", "--no-cache", "--resume") as process:
            while len(answered) < kill_at and process.poll() is None:
                time.sleep(0.01)
            process.kill()
        assert process.returncode == -9
    assert 0 in (project("run", "--no-cache", "--resume", code=None).code for _ in range(5))
    assert results() == clean
    assert 0.27 < 1 - answered.total() / attempts.total() < 0.33
    assert answered.total() < 6500


@pytest.mark.slow
def test_the_calls_after_a_blocked_async_one_finish(project, numbered):
    project.write(
        "app.py",
        "import time\nasync def answer(text):\n    time.sleep(9 * (text == '1'))\n    return 'yes'",
    )
    project.suite(numbered(5), {"use": "python:app.py:answer", "timeout": 1, "concurrency": 1})
    with project.start("run") as process:
        process.communicate(timeout=60)
    assert [trial["passed"] for trial in project.trials()] == [True, None, True, True, True]


def test_a_key_that_is_revoked_midway_stops_the_run(project, server, numbered):
    server.reply = lambda request: (403, {"error": "revoked"}) if server.requests[3:] else "yes"
    project.suite(numbered(200), server.target())
    assert project("run", "--json", code=3).run["trials"] < 40


def test_an_error_is_not_judged_by_the_words_that_it_echoes(project, server, numbered):
    server.reply = lambda request: (404, {"error": {"message": "No model omni-moderation"}})
    project.suite(numbered(3), server.target())
    assert "Check the model's name" in project("run", code=3).stdout
    server.reply = lambda request: (
        (422, {"detail": "credit_balance"}) if request.prompt == "0" else "yes"
    )
    assert project("run", "--json", code=3).run["state"] == "complete"


@pytest.mark.parametrize(
    "returned", ["{'output': 'a', 'model': KEY, 'sources': [KEY]}", "{'x': 'y' * 30 + KEY}"]
)
def test_a_key_is_masked_in_every_field_and_when_cut_short(
    project, numbered, monkeypatch, returned
):
    monkeypatch.setenv("SEARCH_TOKEN", "dummy-4821-" + "abcdefghij" * 4)
    project.app(f"KEY = os.environ['SEARCH_TOKEN']\nreturn {returned}")
    project.suite(numbered(1))
    said = project("run", "--json", code=None).text
    assert "[masked key]" in said
    assert b"dummy-4821" not in said.encode() + project.stored_text()


def test_prune_spares_a_run_in_progress(project, numbered):
    prune = [sys.executable, "-m", "seatrial", "prune", "--keep", "0"]
    project.app(f"if text == '5': __import__('subprocess').check_call({prune})\nreturn 'yes'")
    project.suite(numbered(9))
    assert project("run", "-j", 1, "--json").metric("accuracy")["n"] == 9
