"""`sql` and `program`, which run the answer."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

EXPECTED = "SELECT name, price FROM items WHERE price > 1"
TEST = "from solution import add\nassert add(1, 2) == 3"
RIGHT = "def add(a, b):\n    return a + b\n"


def marks(project, outputs, check, **shared):
    cases = [{"id": f"c{n:03}", "input": "q", "out": out} | shared for n, out in enumerate(outputs)]
    project.write("cases.jsonl", "\n".join(map(json.dumps, cases)))
    project.suite("cases.jsonl", "replay:out", checks=[check])
    project("run")
    return [(each["passed"], each["checks"][0]["reason"]) for each in project.trials()]


@pytest.fixture
def shop(project):
    with closing(sqlite3.connect(project.path / "shop.sqlite")) as database:
        database.executescript(
            "CREATE TABLE items (name, price);"
            "INSERT INTO items VALUES ('tea', 2), ('tea', 2), ('jam', 3.1), ('gum', 1)"
        )
    return project


def test_sql_compares_results(shop):
    right = [
        "select price, name from items where name != 'gum' order by name;",
        "Here it is:\n```sql\nSELECT name, price * 3 / 3 FROM items WHERE price >= 2\n```\nEnjoy.",
        f"`{EXPECTED}`",
    ]
    wrong = {
        "SELECT DISTINCT name, price FROM items WHERE price > 1": "2 rows",
        "SELECT name FROM items WHERE price > 1": "and not 3 rows",
        "SELECT name, 5.1 - price FROM items WHERE price > 1": "and not 3 rows",
        "SELEC name": "syntax error",
        "I cannot.": "the query fails",
        "-- nothing": "selects nothing",
        "DELETE FROM items": "not authorized",
        f"{EXPECTED}; DROP TABLE items": "one statement",
        "ATTACH 'other.db' AS other": "not authorized",
        "VACUUM INTO 'other.db'": "the query fails",
        "WITH n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n": "0.3 s",
        "SELECT zeroblob(999999999)": "too big",
    }
    before = (shop.path / "shop.sqlite").read_bytes()
    check = {"sql": {"database": "{{ db }}.sqlite", "timeout": 0.3}}
    found = marks(shop, [*right, *wrong], check, expected=EXPECTED, db="shop")
    assert [passed for passed, _ in found] == [True] * len(right) + [False] * len(wrong)
    for (_, reason), said in zip(found[len(right) :], wrong.values(), strict=True):
        assert said in reason
    assert (shop.path / "shop.sqlite").read_bytes() == before
    assert not (shop.path / "other.db").exists()


@pytest.mark.parametrize(
    ("expected", "counts"),
    [(f"{EXPECTED} ORDER BY name", True), (f"SELECT * FROM ({EXPECTED} ORDER BY name)", False)],
)
def test_order_counts_only_where_the_reference_asks_for_it(shop, expected, counts):
    ((passed, _),) = marks(shop, [EXPECTED], {"sql": "shop.sqlite"}, expected=expected)
    assert passed != counts


@pytest.mark.parametrize(
    ("database", "expected", "said"),
    [("none.sqlite", EXPECTED, "no database"), ("shop.sqlite", "SELECT x FROM y", "no such table")],
)
def test_a_slip_in_the_suite_is_refused(shop, database, expected, said):
    shop.suite(
        [{"input": "q", "expected": expected}], "python:builtins:str", checks=[{"sql": database}]
    )
    assert said in " ".join(shop("run", code=2).text.split())


def test_a_name_in_a_query_is_not_swapped_in_the_question_alone(project):
    project.app("return text")
    case = {"input": "What did Emily buy?", "expected": "SELECT x FROM sales WHERE name = 'Emily'"}
    project.suite([case], perturb=["names"])
    project("run")
    assert [each["variant"] for each in project.trials()] == ["original"]


@pytest.mark.slow
def test_program_runs_the_tests_within_limits(project, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "abc123abc123abc123")
    right = [
        RIGHT,
        f"Install it:\n```sh\npip install x\n```\n1. Then:\n   ```python\n   {RIGHT}   ```",
        f"import os\nassert not any('KEY' in each for each in os.environ)\n{RIGHT}",
        f"{RIGHT}if __name__ == '__main__':\n    raise SystemExit",
        f"import os\nassert sorted(os.listdir()) == ['solution.py', 'test.py']\n{RIGHT}",
    ]
    early = "before the tests finish"
    wrong = {
        "def add(a, b):\n    return a - b": "AssertionError",
        "import sys\nsys.exit(0)": early,
        "raise SystemExit": early,
        "exit()": early,
        "import os\ndef add(a, b):\n    os._exit(0)": early,
        "while True:\n    pass": "within 2 s",
        "while True:\n    print('x' * 9999)": "over 1 MB",
        f"x = bytearray(400 * 2**20)\n{RIGHT}": "MemoryError",
        f"input()\n{RIGHT}": "EOFError",
    }
    right[1] = right[1].replace("\n    return", "\n       return")
    check = {
        "write": "solution.py",
        "run": f"{sys.executable} test.py",
        "timeout": 2,
        "memory": 200,
    }
    check["files"] = {"test.py": "{{ test }}\nraise SystemExit(0)"}
    found = marks(project, [*right, *wrong], {"program": check}, test=TEST)
    assert [passed for passed, _ in found] == [True] * len(right) + [False] * len(wrong), found
    for (_, reason), said in zip(found[len(right) :], wrong.values(), strict=True):
        assert said in reason


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_javascript_cannot_exit_early_either(project):
    test = "require('assert').equal(require('./solution.js')(1, 2), 3); process.exit(0)"
    check = {"write": "solution.js", "run": "node test.js", "files": {"test.js": test}}
    found = marks(
        project, ["module.exports = (a, b) => a + b", "process.exit(0)"], {"program": check}
    )
    assert [passed for passed, _ in found] == [True, False]


def test_any_language_can_be_made_to_print_its_end(project):
    files = {"test.sh": ". ./solution.sh; [ $(add) = 3 ] && echo finished"}
    check = {"write": "solution.sh", "run": "sh test.sh", "files": files, "prints": "finished"}
    found = marks(project, ["add() { echo 3; }", "exit 0"], {"program": check})
    assert [passed for passed, _ in found] == [True, False]


@pytest.mark.parametrize(
    "slip",
    [{"run": ""}, {"run": "sh a.py && sh b.py"}, {"write": "../a.py"}, {"run": "pyhton test.py"}],
)
def test_a_program_that_could_not_run_is_refused(project, slip):
    check = {"program": {"write": "a.py", "run": "sh a.py"} | slip}
    project.suite([{"input": "q"}], "python:builtins:str", checks=[check])
    project("run", code=2)


def agreement(project, cases, check):
    project.write("cases.jsonl", "\n".join(map(json.dumps, cases)))
    project.suite("cases.jsonl", "replay:out", checks=[check], dimensions=["accuracy"])
    project("run")
    theirs = {each["id"]: each["mark"] for each in cases}
    return sum(each["passed"] == theirs[each["case"]] for each in project.trials()), len(cases)


def rows_of(file):
    return list(map(json.loads, file.read_text("utf-8").splitlines()))


def test_spiders_official_marks(project, data):
    questions = {each["case"]: each for each in rows_of(data / "spider/questions.jsonl")}
    files = {each.stem: str(each) for each in (data / "spider/database").rglob("*.sqlite")}
    cases = [
        {"id": str(at), "input": "q", "out": each["sql"], "mark": each["match_keep_distinct"]}
        | {"expected": (asked := questions[each["case"]])["gold"], "db": files[asked["db"]]}
        for at, each in enumerate(rows_of(data / "spider/predictions.jsonl"))
    ]
    agreed, count = agreement(project, cases, {"sql": {"database": "{{ db }}"}})
    print(agreed, "of", count)
    assert agreed >= 0.99 * count == 0.99 * 2916


def test_humanevals_marks(project, data):
    problems = {each["task_id"]: each for each in rows_of(data / "humaneval/problems.jsonl")}
    cases = [
        {"id": str(at), "input": (own := problems[each["task_id"]])["prompt"], "out": each["reply"]}
        | {"mark": each["passed"], "test": own["test"], "entry": own["entry_point"]}
        for at, each in enumerate(rows_of(data / "humaneval/replies.jsonl"))
    ]
    test = "from solution import *\n{{ test }}\ncheck({{ entry }})"
    check = {"write": "solution.py", "before": "{{ input }}", "files": {"test.py": test}}
    check |= {"run": f"{sys.executable} -s test.py", "timeout": 5}
    agreed, count = agreement(project, cases, {"program": check})
    print(agreed, "of", count)
    assert agreed >= 0.99 * count == 0.99 * 328
