"""Whatever the user's code or the machine does, a gate with no verdict leaves no pass behind."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

REPORTS = ("--markdown", "gate.md", "--junit", "gate.xml", "--html", "gate.html")

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and devices")


@pytest.fixture
def passed(project, numbered):
    """A project whose last gate passed, and left its reports."""
    project.app("return 'yes'")
    project.suite(numbered(4))
    project.accept()
    project("gate", *REPORTS)
    assert not says_no_verdict(project)
    return project


def says_no_verdict(project):
    headline = project.read("gate.md").split("\n\n")[0].lower()
    title = re.search("<title>(.*)</title>", project.read("gate.html"))[1].lower()
    return (
        "unmeasured" in headline
        and "could not measure" in title
        and "<error" in project.read("gate.xml")
    )


def finish(process):
    stdout, stderr = process.communicate(timeout=60)
    assert "Traceback" not in stderr
    return process.returncode, stdout, stderr


def wait_until(is_so):
    deadline = time.monotonic() + 30
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_paths_are_fixed_before_the_target_changes_folder(passed):
    passed.app("os.makedirs('gone', exist_ok=True); os.chdir('gone'); return 'no'")
    assert finish(passed.start("gate", "-j", 1, *REPORTS))[0] == 1
    assert "regressed" in passed.read("gate.md").lower()
    assert not list(passed.path.glob("gone/**/gate.md"))


@posix
def test_a_target_may_remove_the_folder_that_it_moved_to(passed):
    passed.app(
        "import tempfile\nwith tempfile.TemporaryDirectory() as d: os.chdir(d)\nreturn 'yes'"
    )
    assert finish(passed.start("gate", "-j", 1, *REPORTS))[0] == 0


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGKILL"])
def test_a_gate_that_is_ended_leaves_no_verdict(passed, name):
    passed.app("open('started', 'w').close(); time.sleep(60)")
    process = passed.start("gate", *REPORTS)
    wait_until((passed.path / "started").exists)
    process.send_signal(getattr(signal, name))
    assert finish(process)[0] in (130, -signal.SIGKILL)
    assert says_no_verdict(passed)


CTRL_C_AT_AN_IMPORT = """
    import signal, sys

    class Finder:
        def find_spec(name, *_):
            if name == {module!r}:
                signal.raise_signal(signal.SIGINT)

    sys.meta_path.insert(0, Finder)
"""


@posix
@pytest.mark.parametrize("module", ["seatrial.cli", "msgspec", "yaml", "numpy"])
def test_ctrl_c_during_start_up(passed, monkeypatch, module):
    hook = passed.write("hook/sitecustomize.py", CTRL_C_AT_AN_IMPORT.format(module=module))
    monkeypatch.setenv("PYTHONPATH", str(hook.parent), prepend=os.pathsep)
    assert finish(passed.start("gate"))[0] == 130


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("import os\ndef answer(text): os._exit(0)", 3),
        ("import os\nos._exit(0)", 3),
        ("import sys\ndef answer(text): sys.exit(0)", 3),
        ("import sys\nsys.exit(0)", 2),
        ("import asyncio\nraise asyncio.CancelledError", 2),
        ("import asyncio\nasync def answer(text): raise asyncio.CancelledError", 3),
        ("async def answer(text): raise BaseException('odd')", 3),
        ("async def answer(text): raise SystemExit(0)", 3),
        ("class E(Exception):\n def __str__(self): 1 / 0\ndef answer(text): raise E", 3),
        ("def answer(text): raise ValueError('half \\ud83d')", 3),
    ],
)
def test_code_that_ends_oddly_is_never_a_verdict(passed, source, code):
    passed.write("app.py", source)
    assert finish(passed.start("gate", *REPORTS))[0] == code
    assert says_no_verdict(passed)


@posix
def test_a_child_process_and_a_thread_behave_as_in_plain_python(passed):
    passed.write(
        "app.py",
        """
        import multiprocessing, threading, time
        forking = multiprocessing.get_context("fork")
        forking.Process(target=time.sleep, args=[600], daemon=True).start()
        threading.Thread(target=time.sleep, args=[600]).start()

        def answer(text):
            child = forking.Process(target=time.sleep, args=[600])
            child.start()
            time.sleep(0.2)
            child.terminate()
            child.join(10)
            return "yes" if child.exitcode == -15 else "no"
        """,
    )
    code, _, stderr = finish(passed.start("gate", "-j", 1))
    assert (code, "is left behind" in stderr) == (0, True)


def test_what_is_printed_at_exit_stays_out_of_the_json(passed):
    passed.write(
        "app.py",
        """
        import atexit, os
        atexit.register(os._exit, 0)
        atexit.register(print, "goodbye", flush=True)
        def answer(text):
            return "no"
        """,
    )
    code, stdout, _ = finish(passed.start("gate", "--json"))
    assert (code, json.loads(stdout)["verdict"]) == (1, "regressed")


def test_commands_that_add_at_once_all_keep_their_case(project):
    project.app("return 'yes'")
    project.write("cases.csv", "input,expected\nfirst,yes\n")
    project.suite("cases.csv")
    adding = [project.start("add", f"question {n}", "--expected", "yes") for n in range(4)]
    assert [finish(each)[0] for each in adding] == [0] * 4
    assert project("run", "--json").run["cases"] == 5


def test_the_first_calls_latency_leaves_out_loading_the_client(project, server, numbered):
    project.write(
        "sitecustomize.py",
        """
        import sys, time
        class Slow:
            def find_spec(self, name, *_):
                time.sleep(3 * (name == "aiohttp"))
        sys.meta_path.insert(0, Slow())
        """,
    )
    project.suite(numbered(2), server.target())
    finish(project.start("run", env=os.environ | {"PYTHONPATH": str(project.path)}))
    assert max(trial["latency"] for trial in project.trials()) < 3


MARKED_UP = (
    "<think>hm</think>yes",
    "<header>Yes</header><p>It is open.</p>",
    "Fatal error: Uncaught Exception in <b>/srv/chat.php</b> on line <b>9</b>",
    "<br />\n<b>Fatal error</b>: Uncaught Exception",
)


@pytest.mark.parametrize(
    ("content", "media_type", "output"),
    [
        ('\ufeff{"output": "café"}'.encode(), "application/json", "café"),
        ('{"output": "café"}'.encode("latin-1"), "application/json; charset=iso-8859-1", "café"),
        ("café".encode("latin-1"), "text/plain; charset=iso-8859-1", "café"),
        ("café".encode("latin-1"), "text/plain", None),
        (b'[{"output": "caf', "application/json", None),
        (b'[{"output": "caf', "text/plain", None),
        *(
            (text.encode(), kind, text)
            for text in MARKED_UP
            for kind in ("text/html", "application/json")
        ),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "text/html", None),
        (b"<!-- proxy --><HTML lang=en>Busy</HTML>", "text/html", None),
        (b"<html><body>Busy</body></html>", "application/json", None),
    ],
)
def test_a_services_reply_is_read_or_is_an_error(project, server, content, media_type, output):
    server.reply = lambda request: (200, content, {"Content-Type": media_type})
    project.suite([{"input": "q", "expected": "café"}], {"use": server.url, "retries": 0})
    project("run", code=0 if output else 3)
    assert project.trials()[0]["output"] == output


@pytest.mark.parametrize("options", [{}, {"stream": True}])
def test_reasoning_that_is_sent_as_html_is_scored(project, server, numbered, options):
    server.reply = lambda request: (200, b"<think>hm</think>yes", {"Content-Type": "text/html"})
    project.suite(numbered(2), {"use": server.url, "retries": 0} | options)
    assert project("run", "--json").value("accuracy") == 1


@pytest.mark.parametrize("content", [b"<!doctype html><p>yes", b"Fatal error: in <b>chat</b>"])
def test_html_is_an_error_where_json_is_configured(project, server, numbered, content):
    server.reply = lambda request: (200, content, {"Content-Type": "text/html"})
    project.suite(numbered(1), {"use": server.url, "retries": 0, "output": "answer"})
    assert "not JSON" in project("run", code=3).text


@pytest.mark.parametrize("count", [-5, 10**400])
def test_an_impossible_count_of_tokens_is_an_error(project, server, numbered, count):
    server.reply = lambda request: server.completion("yes") | {"usage": {"prompt_tokens": count}}
    project.suite(numbered(1), server.target(retries=0))
    assert project("run", "--json", code=3).run["errors"] == 1


def test_limits_on_a_reply_and_on_a_header(project, numbered):
    project.app("return 'x' * 70_000_000")
    project.suite(numbered(1))
    assert "over the limit of 64 MB" in project("run", code=3).text
    project.write("cases.csv", ",".join(["input", *(f"c{n}" for n in range(20_000))]) + "\nq\n")
    project.suite("cases.csv")
    assert "16,384" in project("run", code=2).stderr


def test_half_a_surrogate_pair_in_a_result_is_replaced(project, numbered):
    project.app(r"return {'output': 'yes', 'sources': ['a\ud83d']}")
    project.suite(numbered(1))
    project("run")
    assert project.trials()[0]["sources"] == ["a?"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_stdout_on_a_full_disk(passed):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "seatrial", "gate", "--json"]
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, "Traceback" in ended.stderr) == (3, False)
    assert "No space left" in ended.stderr


def test_a_report_that_cannot_be_written_is_refused_at_the_start(passed):
    assert "cannot write" in passed("gate", "--junit", "app.py/gate.xml", code=2).stderr


@pytest.mark.parametrize("table", ["runs", "trials", "cases"])
def test_a_damaged_row_in_the_store_gets_one_message(passed, table):
    with closing(sqlite3.connect(passed.path / ".seatrial/store.db")) as store, store:
        *_, column = (row[1] for row in store.execute(f"pragma table_info({table})"))
        store.execute(f"update {table} set {column} = x'7b22'")
    outcomes = [passed(*command, code=None) for command in (["export"], ["show"], ["accept"])]
    assert any(outcome.code and "damaged" in outcome.stderr for outcome in outcomes)


def test_a_draft_that_a_kill_left_is_cleared_next_time(passed):
    passed.write(
        "kill.py",
        """
        import os
        from seatrial.__main__ import main
        os.replace = lambda *_: os.kill(os.getpid(), 9)
        main()
        """,
    )
    subprocess.run([sys.executable, "kill.py", "accept"], capture_output=True)
    (draft,) = passed.path.glob(".seatrial.baseline.jsonl*")
    os.utime(draft, (0, 0))
    passed("accept")
    assert not draft.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount namespace")
def test_prune_frees_space_on_a_full_disk(passed):
    passed.app("return os.urandom(50_000).hex()")
    for _ in range(3):
        passed("run")
    script = f"""
        mkdir disk && mount -t tmpfs -o size=4m none disk && cp .seatrial/store.db disk || exit 77
        cat /dev/zero >disk/filler
        SEATRIAL_HOME=disk {sys.executable} -m seatrial prune --keep 1 || exit
        head -c 300000 /dev/zero >disk/more
        """
    ended = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True)
    if ended.returncode == 77 or "unshare:" in ended.stderr:
        pytest.skip("needs a file system of its own to fill")
    assert ended.returncode == 0, ended.stderr


def test_help_loads_none_of_the_engine():
    code = "from seatrial.cli import app\ntry: app(['--help'])\nfinally: print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", f"import sys\n{code}"], capture_output=True)
    loaded = done.stdout.decode().split()
    assert "gate" in loaded
    assert not {"numpy", "yaml", "msgspec", "httpx"} & set(loaded)
