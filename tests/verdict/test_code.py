"""Code is all the code that ran, by its syntax trees."""

import sys

import pytest

CHECK = """
import words
from limits import LONGEST
ALLOWED = ["yes"]
UNUSED = 1

def is_allowed(text):
    for each in ALLOWED:
        if each == words.plain(text) and len(text) < LONGEST:
            break
    else:
        return False
    return True

def answer(text):
    return "yes"
"""
FILES = {
    "own.py": CHECK,
    "words.py": "def plain(s):\n    from rules.case import lower\n    return lower(s)\nOTHER = 1",
    "limits.py": "LONGEST = 10\nSHORTEST = 1",
    "rules/case.py": "def lower(text):\n    return text.lower()",
}


@pytest.mark.parametrize(
    ("file", "old", "new", "is_an_edit"),
    [
        ("own.py", '["yes"]', '["yes", "no"]', True),
        ("own.py", "UNUSED = 1", 'ALLOWED.append("no")', True),
        ("own.py", "    return True", "        return True", True),
        ("own.py", "UNUSED = 1", 'def allow(word):\n    ALLOWED.append(word)\nallow("no")', True),
        ("own.py", "UNUSED = 1", "@ALLOWED.append\ndef more():\n    pass", True),
        ("limits.py", "10", "99", True),
        ("rules/case.py", "text.lower()", "'yes'", True),
        ("own.py", "            break", "            break  # found", False),
        ("own.py", '["yes"]', "[\n    'yes',\n]", False),
        ("own.py", "UNUSED = 1", "UNUSED = 2", False),
        ("own.py", 'return "yes"', 'return "Yes"', False),
        ("words.py", "OTHER = 1", "OTHER = 2", False),
        ("limits.py", "SHORTEST = 1", "SHORTEST = 2", False),
    ],
)
def test_a_check_is_all_that_it_depends_on(project, file, old, new, is_an_edit):
    for name, text in FILES.items():
        project.write(name, text)
    cases = [{"input": str(n)} for n in range(3)]
    project.suite(cases, "python:own.py:answer", checks=[{"python": "own.py:is_allowed"}])
    project.accept()
    assert old in project.read(file)
    project.write(file, project.read(file).replace(old, new))
    said = project("gate", code=3 * is_an_edit).stdout
    assert ("scored by other checks" in said) == is_an_edit


@pytest.mark.parametrize(
    ("check", "is_an_edit"),
    [
        ("def ok(text, OK=OK):\n    return text in OK", True),
        ("def ok(text):\n    return text in __import__('own').OK", True),
        ("def ok(text):\n    OK = ['yes']\n    return text in OK", False),
    ],
)
def test_names_are_followed_as_python_would(project, check, is_an_edit):
    project.app("return 'yes'")
    project.write("own.py", f"OK = ['yes']\n{check}")
    project.suite([{"input": "q"}], checks=[{"python": "own.py:ok"}])
    project.accept()
    project.write("own.py", f"OK = ['yes', 'no']\n{check}")
    project("gate", code=3 * is_an_edit)


def test_a_gate_that_reached_a_verdict_is_not_resumed(project, numbered):
    project.app("return 'yes'")
    project.suite(numbered(5))
    project.accept()
    project.app("return 'yes' if int(text) else 1 / 0")
    project("gate", code=1)
    assert "no unfinished run" in project("gate", "--resume", code=1).stderr


def test_so_is_a_simulated_user(project):
    project.app("return 'yes'")
    user = "WORDS = ['Hello']\ndef play(messages):\n    return None if messages else WORDS[0]"
    project.write("user.py", user)
    project.suite([{"id": "a", "user": {"python": "user.py:play"}, "checks": [{"regex": "yes"}]}])
    project.accept()
    project.write("user.py", user.replace("Hello", "Hi"))
    assert "play() changed" in project("gate", code=3).stdout


def test_a_gate_is_not_resumed_once_a_helper_has_changed(project, numbered):
    project.write("app.py", "import logic\ndef answer(text):\n    return logic.reply(int(text))")
    project.write("logic.py", "def reply(n):\n    return 'yes'")
    project.suite(numbered(30), top={"gate": {"confirm": 0}})
    project.accept()
    project.write("logic.py", "def reply(n):\n    return 'yes' if n else 1 / 0")
    project("gate", code=3)
    project.write("logic.py", "def reply(n):\n    return 'no' if n else 'yes'")
    assert "The code has changed" in project("gate", "--resume", code=1).stderr


def test_a_program_is_cached_by_its_scripts_too(project):
    project.write("main.py", "import logic\nprint(logic.REPLY)")
    project.suite([{"input": "q"}], {"use": f"exec:{sys.executable} -B main.py", "version": 1})
    for reply, cached in (("a", 0), ("a", 1), ("b", 0)):
        project.write("logic.py", f"REPLY = {reply!r}")
        assert project("run", "--json").run["cached"] == cached
        assert project.trials()[0]["output"] == reply


class TestTwoTargets:
    def write(self, project, numbered, app):
        for folder, reply in (("old", "yes"), ("new", "no")):
            project.write(f"{folder}/app.py", app)
            project.write(f"{folder}/logic.py", "from parts.words import REPLY")
            project.write(f"{folder}/parts/__init__.py", "")
            project.write(f"{folder}/parts/words.py", f"REPLY = {reply!r}")
        targets = {name: f"python:{name}/app.py:answer" for name in ("new", "old")}
        project.suite(numbered(5), top={"targets": targets})

    def test_each_have_their_own_modules(self, project, numbered):
        self.write(project, numbered, "import logic\ndef answer(text):\n    return logic.REPLY")
        change = project("gate", "--control", "old", "--json", code=1).change("accuracy")
        assert (change["baseline"], change["value"]) == (1, 0)
        runs = project("run", "-t", "old", "-t", "new", "--json").json["runs"]
        assert [run["metrics"][0]["value"] for run in runs] == [1, 0]

    @pytest.mark.parametrize(
        "app",
        [
            "def answer(text):\n    import logic\n    return logic.REPLY",
            "import sys\nsys.path.insert(0, __file__.replace('app.py', 'parts'))\nimport words\n"
            "def answer(text):\n    return words.REPLY",
        ],
    )
    def test_are_refused_if_they_would_share_one(self, project, numbered, app):
        self.write(project, numbered, app)
        assert "each have a module" in project("gate", "--control", "old", code=2).stderr
