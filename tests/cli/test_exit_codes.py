"""The exit code of a real process, since that is what a CI job sees."""

import signal
import sys
import threading

import pytest


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "arguments", "code"),
    [
        pytest.param("return 'yes'", ["gate"], 0, id="a pass"),
        pytest.param("return 'no'", ["gate"], 1, id="a regression"),
        pytest.param("return 'yes'", ["lint", "--strict"], 1, id="a finding of lint --strict"),
        pytest.param("return 'yes'", ["gate", "--no-such-flag"], 2, id="an unknown flag"),
        pytest.param("return (", ["gate"], 2, id="an invalid target"),
        pytest.param("raise ValueError", ["gate"], 3, id="errors"),
        pytest.param("return 'yes' if int(text) else 1 / 0", ["gate"], 1, id="a crash"),
        pytest.param("return 'yes' if int(text) else 'no'", ["gate"], 1, id="inconclusive"),
    ],
)
def test_each_outcome_has_its_exit_code(project, numbered, body, arguments, code):
    project.suite(numbered(20))
    project.app("return 'yes'")
    project.accept()
    project.app(body)
    with project.start(*arguments) as process:
        said = process.communicate(timeout=60)
    assert process.returncode == code, said


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interruption_exits_130(project, server, numbered, name):
    asked, ended = threading.Event(), threading.Event()

    def hang(request):
        asked.set()
        ended.wait(60)

    server.reply = hang
    project.suite(numbered(1), server.target())
    with project.start("run") as process:
        try:
            while not asked.wait(0.05):
                assert process.poll() is None, process.communicate()
            process.send_signal(getattr(signal, name))
            process.communicate(timeout=60)
        finally:
            process.kill()
            ended.set()
    assert process.returncode == 130
