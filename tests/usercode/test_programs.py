"""What Windows and macOS do differently to a program, as far as Linux can stand in for them."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="stands in for Windows")


@pytest.fixture
def tool(project, monkeypatch):
    """Write a program under a name, on a system that passes for Windows."""
    monkeypatch.setattr("seatrial.usercode.programs.IS_WINDOWS", True)
    monkeypatch.setattr("seatrial.usercode.programs.CONSOLE_ENCODING", "cp850")
    monkeypatch.setenv("PATHEXT", ".COM;.EXE")

    def write(name, code):
        project.write(name, f"#!{sys.executable}\nimport sys\n{code}").chmod(0o755)

    return write


def output_of(project, command):
    project.suite([{"input": "q"}], f"exec:{command}")
    project("run")
    return project.trials()[0]["output"]


def test_backslashes_apostrophes_and_a_missing_ending(project, tool):
    tool("o'brien/tool.EXE", "print('|'.join(sys.argv[1:]))")
    command = r'''./o'brien/tool C:\new\table "two words"'''
    assert output_of(project, command) == r"C:\new\table|two words"


def test_output_in_the_consoles_code_page(project, tool):
    tool("tool", "sys.stdout.buffer.write('café\\r\\n'.encode('cp850'))")
    assert output_of(project, "./tool") == "café"


def test_a_timeout_ends_the_whole_tree(project, tool, monkeypatch):
    tool("bin/taskkill", "open(sys.argv[0] + '.log', 'w').write(' '.join(sys.argv[1:]))")
    tool("tool", "import time; time.sleep(60)")
    monkeypatch.setenv("PATH", str(project.path / "bin"))
    project.suite([{"input": "q"}], {"use": "exec:./tool", "timeout": 0.3})
    project("run", code=3)
    assert project.read("bin/taskkill.log").startswith("/T /F /PID ")


@pytest.mark.slow
def test_many_programs_at_once_under_a_low_limit_of_open_files(project, numbered):
    import resource

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    project.suite(numbered(100), "exec:sh -c 'sleep 1; echo yes'")
    process = project.start(
        "run", "-j", 100, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    )
    _, stderr = process.communicate()
    assert process.returncode == 0, stderr
