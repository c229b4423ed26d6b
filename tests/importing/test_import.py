"""Other tools' suites and cases. The samples are synthetic."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import seatrial

PROMPTFOO = Path(__file__).with_name("promptfoo")
# What promptfoo 0.126 itself gave on that folder. The last test here checks it, given promptfoo.
RECORDED = json.loads((PROMPTFOO / "results.json").read_text("utf-8"))
USER = {"role": "user", "content": "Card declined"}


def imported(project, name, content, *options):
    rows = content if isinstance(content, list) else None
    project.write(name, "\n".join(map(json.dumps, rows)) if rows else content)
    said = project("import", name, "-o", "out", *options).stdout
    (scenario, *_) = seatrial.load("out").scenarios.values()
    return scenario.cases, said


def passes(project, *outputs):
    """How the first case takes each of these outputs."""
    runs = (seatrial.run("out", lambda _, output=output: output) for output in outputs)
    return [project.trials(run.id, "--suite", "out")[0]["passed"] for run in runs]


def test_promptfoo_gives_the_same_outputs_passes_and_failures(project):
    said = project("import", PROMPTFOO / "promptfooconfig.yaml", "-o", "out").stdout
    assert "Not translated" not in said
    project("run", "out")
    ours = sorted([trial["output"], trial["passed"]] for trial in project.trials("--suite", "out"))
    assert ours == RECORDED
    assert 20 < sum(passed for _, passed in ours) < len(ours) - 20


@pytest.mark.skipif(
    not os.environ.get("SEATRIAL_TEST_PROMPTFOO"),
    reason="SEATRIAL_TEST_PROMPTFOO does not name promptfoo",
)
def test_the_recorded_results_are_promptfoos(tmp_path):
    shutil.copytree(PROMPTFOO, tmp_path, dirs_exist_ok=True)
    isolated = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "--"]
    quiet = {
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
        "PROMPTFOO_CONFIG_DIR": str(tmp_path / "home"),
    }
    command = [os.environ["SEATRIAL_TEST_PROMPTFOO"], "eval", "--no-cache", "-o", "theirs.json"]
    subprocess.run([*isolated, *command], cwd=tmp_path, env=os.environ | quiet)
    results = json.loads((tmp_path / "theirs.json").read_text("utf-8"))["results"]["results"]
    assert sorted([each["response"]["output"], each["success"]] for each in results) == RECORDED


def test_what_cannot_be_translated_is_listed_by_case_and_no_code_runs(project):
    project.write("gen.py", "open('ran', 'w')\n")
    cases, said = imported(
        project,
        "promptfooconfig.yaml",
        """
        prompts: ["Q: {{q}}", "file://gen.py:prompt"]
        providers:
          - id: openai:chat:gpt-4o
            config: {temperature: 0.5, apiKey: sk-dummy-key-4821, apiBaseUrl: "{{env.URL}}"}
          - file://gen.py
        tests:
          - description: scripted
            vars: {q: one}
            assert: [{type: javascript, value: "output.length > 3"}, {type: contains, value: a}]
          - description: transformed
            vars: {q: two}
            options: {transform: "output.trim()"}
            assert: [{type: equals, value: a}]
          - vars: {q: three}
            assert: [{type: llm-rubric, value: It is polite., provider: "anthropic:messages:big"}]
          - vars: {q: "{{ env.HOME }}"}
          - file://gen.py:tests
        """,
    )
    for part in (
        "case scripted: `javascript` is code",
        "case transformed: `transform`",
        "test 4: a template",
        "so its tests are left out",
        "so that prompt is left out",
        "provider file://gen.py",
    ):
        assert part in said
        assert part in project.read("out/untranslated.txt")
    assert [(case.input, case.tags, len(case.checks or ())) for case in cases] == [
        ("one", ["untranslated"], 1),
        ("two", ["untranslated"], 0),
        ("three", None, 1),
    ]
    suite = project.read("out/seatrial.yaml")
    for kept in (
        "Q: {{ input }}",
        "use: openai:gpt-4o",
        "temperature: 0.5",
        "${URL}",
        "anthropic:big",
    ):
        assert kept in suite
    assert ("4821" in suite + said, (project.path / "ran").exists()) == (False, False)
    assert "already exists" in project("import", "promptfooconfig.yaml", "-o", "out", code=2).stderr


def test_promptfoos_chat_prompts_reach_a_model_as_messages(project, server):
    chat = [
        {"role": "system", "content": "Speak {{ language }}."},
        {"role": "user", "content": "{{q}}"},
    ]
    project.write("chat.json", json.dumps(chat))
    provider = {"id": "openai:gpt-4o", "config": {"apiBaseUrl": server.url}}
    tests = [{"vars": {"q": 'Say "hi"', "language": "Dutch"}}]
    imported(
        project,
        "config.json",
        json.dumps({"prompts": ["file://chat.json"], "providers": [provider], "tests": tests}),
    )
    project("run", "out")
    assert server.requests[0].body["messages"] == [
        {"role": "system", "content": "Speak Dutch."},
        {"role": "user", "content": 'Say "hi"'},
    ]


def test_a_promptfoo_sheet_on_its_own(project):
    cases, said = imported(
        project, "tests.csv", "Question;__expected;__expected2\nHi?;starts-with:No;cost\n"
    )
    assert (cases[0].input, "tests.csv:2: `cost`" in said) == ("Hi?", True)
    assert passes(project, "Nobody", " No") == [True, False]


def test_a_config_that_multiplies_without_end_is_refused(project):
    test = {"vars": {name: list("abcdefghij") for name in "abcdefghij"}}
    project.write("config.json", json.dumps({"prompts": ["{{a}}"], "tests": [test]}))
    assert "over the limit" in project("import", "config.json", code=2).stderr


@pytest.mark.parametrize(
    ("scorer", "outcomes"),
    [
        ([], [True, False, False]),
        (["--scorer", "includes"], [True, True, False]),
        (["--scorer", "fuzzy"], [True, True, True]),
    ],
)
def test_openai_evals_keep_their_scorers_meaning(project, scorer, outcomes):
    imported(project, "samples.jsonl", [{"input": [USER], "ideal": ["cards", "billing"]}], *scorer)
    assert passes(project, "billings", "It is billing", "The BILL.") == outcomes


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "goldens.json",
            '[{"input": "q", "expectedOutput": "a", "actualOutput": "A.", "context": ["x", "y"]}]',
        ),
        ("goldens.csv", "input,expected_output,actual_output,context,name\nq,a,A.,x|y,\n"),
        (
            "goldens.jsonl",
            [{"input": "q", "expected_output": "a", "actual_output": "a", "context": "x|y"}],
        ),
    ],
)
def test_deepeval(project, name, content):
    (case,), said = imported(project, name, content)
    assert (case.vars["context"], "from deepeval" in said) == (["x", "y"], True)
    assert project("run", "out", "--json").value("accuracy") == 1


def test_deepevals_tools_and_conversations(project):
    row = {"input": "q", "actual_output": "ok", "expected_tools": [{"name": "refund"}]}
    rows = [
        row | {"tools_called": [{"name": "refund"}]},
        row,
        {"scenario": "An angry user", "turns": []},
    ]
    _, said = imported(project, "goldens.jsonl", rows)
    assert "goldens.jsonl:3: a conversation" in said
    assert project("run", "out", "--json").value("accuracy") == 0.5


def test_inspects_targets_are_letters(project):
    rows = [{"id": 7, "input": "q", "choices": "B, A", "target": "A", "metadata": '{"level": 2}'}]
    (case,), _ = imported(project, "samples.jsonl", rows)
    assert (case.id, case.expected, case.vars) == ("7", "B", {"level": 2})


def test_pydantic_evals(project):
    cases, said = imported(
        project,
        "dataset.yaml",
        """
        cases:
          - {name: t1, inputs: Card declined, expected_output: billing}
          - {inputs: {id: 7}, evaluators: [{LLMJudge: It is polite.}]}
        evaluators:
          - EqualsExpected
          - MaxDuration: 2
          - Contains: {value: BILL, case_sensitive: false}
        """,
    )
    assert (cases[1].input, "case t1: MaxDuration" in said) == ('{"id": 7}', True)
    project.write("out/cases.jsonl", project.read("out/cases.jsonl").splitlines()[0])
    assert passes(project, "billing", "billing ", "Billing") == [True, False, False]


@pytest.mark.parametrize(
    "header",
    ["user_input,response,reference,retrieved_contexts", "question,answer,ground_truth,contexts"],
)
def test_ragas(project, header):
    (case,), _ = imported(project, "ragas.csv", f'{header}\nq,b,a,"[\'x\', ""it\'s""]"\n')
    assert (case.expected, case.vars) == (
        "a",
        {"response": "b", "retrieved_contexts": ["x", "it's"]},
    )
    assert project("run", "out", "--json").value("accuracy") == 0


def test_fine_tuning(project):
    call = {"function": {"name": "refund", "arguments": '{"order": 17}'}}
    turns = [USER, {"role": "assistant", "content": "Hm.", "weight": 0}, USER]
    rows = [
        {
            "messages": [
                *turns,
                {"role": "assistant", "content": [{"type": "text", "text": "cards"}]},
            ]
        },
        {
            "messages": [
                USER,
                {"role": "assistant", "tool_calls": [call]},
                {"role": "tool", "content": "ok"},
                {"role": "assistant", "content": "Done."},
            ],
            "tools": [{"function": {"name": "refund"}}],
        },
        {
            "input": {"messages": [USER]},
            "preferred_output": [{"role": "assistant", "content": "billing"}],
        },
    ]
    (long, calling, preferred), said = imported(project, "train.jsonl", rows)
    assert (len(long.input), long.expected, preferred.expected) == (3, "cards", "billing")
    assert calling.checks[0]["tools"]["called"] == [{"name": "refund", "arguments": {"order": 17}}]
    assert "train.jsonl:2: its conversation holds tool calls, so message 4" in said


def test_opentelemetry_in_its_three_forms(project):
    def parts(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    def listed(attributes):
        return [
            {"key": f"gen_ai.{key}", "value": {"stringValue": text}}
            for key, text in attributes.items()
        ]

    events = [
        {
            "name": "gen_ai.user.message",
            "attributes": listed({"event.content": '{"content": "three"}'}),
        },
        {
            "name": "gen_ai.choice",
            "attributes": listed({"event.content": '{"message": {"content": "c"}}'}),
        },
    ]
    spans = [
        {
            "spanId": "1",
            "attributes": listed(
                {"input.messages": parts("user", "one"), "output.messages": parts("assistant", "a")}
            ),
        },
        {
            "spanId": "2",
            "attributes": listed({"prompt.0.content": "two", "completion.0.content": "b"}),
        },
        {"spanId": "3", "attributes": listed({"system": "openai"}), "events": events},
        {"spanId": "4", "attributes": listed({"request.model": "m"})},
        {"spanId": "5", "name": "GET /health"},
    ]
    cases, said = imported(
        project, "trace.json", json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    )
    assert [(c.input, c.vars["output"], c.expected) for c in cases] == [
        ("one", "a", None),
        ("two", "b", None),
        ("three", "c", None),
    ]
    assert ("span 4: its content was not recorded" in said, "span 5" in said) == (True, False)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"a": 1}', "cannot tell whose format"),
        ('{"messages": [7]}', "cases.jsonl:1: this is not as fine-tuning"),
    ],
)
def test_a_file_in_no_known_shape(project, content, said):
    project.write("cases.jsonl", content)
    assert said in project("import", "cases.jsonl", "-o", "out", code=2).stderr
    assert not (project.path / "out").exists()


def test_a_sheets_special_columns_in_any_case_and_unknown_ones(project):
    _, said = imported(project, "tests.csv", "Q,__EXPECTED,__owner\nHi?,contains:a,Ann\n")
    assert "the column `__owner` has no counterpart" in said
    assert passes(project, "a", "b") == [True, False]


def test_no_key_is_copied_and_no_test_vanishes(project):
    key = "sk-proj-" + "a1B2" * 12
    config = {
        "prompts": [{"raw": "{{q}}", "label": "A"}],
        "providers": [
            {"id": "openai:m", "config": {"apiBaseUrl": "http://me:hunter2pw@localhost"}}
        ],
        "evaluateOptions": {"repeat": 3},
        "tests": [{"vars": {"q": f"Use {key}"}}, {"vars": {"q": "b"}, "prompts": ["B"]}],
    }
    _, said = imported(project, "config.json", json.dumps(config))
    written = "".join(path.read_text("utf-8") for path in project.path.glob("out/*.*"))
    assert (key in written, "hunter2pw" in written, "repeats: 3" in written) == (False, False, True)
    assert ("a key in it was masked" in said, "test 2: it goes with no prompt" in said) == (
        True,
        True,
    )
    assert "Untranslated: 1" in project("lint", "out").stdout


@pytest.mark.parametrize(
    ("asserts", "said"),
    [
        ({"type": "contains"}, "test 1: `assert` must be a list"),
        ([{"value": "a"}], "test 1: `assert` must be a list"),
        ([{"type": "is-json", "weight": "heavy"}], "test 1: `weight` must be a number"),
    ],
)
def test_a_malformed_test_is_named(project, asserts, said):
    project.write("config.json", json.dumps({"prompts": ["{{q}}"], "tests": [{"assert": asserts}]}))
    assert said in project("import", "config.json", code=2).stderr


def test_sets_references_names_and_servers_stay_apart(project):
    inner = [{"$ref": "#/assertionTemplates/a"}, {"type": "javascript", "value": "true"}]
    test = {"vars": {"q": "x"}, "assert": [{"type": "assert-set", "assert": inner}]}
    config = {
        "prompts": ["{{q}}"],
        "providers": [
            {"id": f"openai:{name}", "config": {"apiBaseUrl": f"http://{name}.example?v=1"}}
            for name in "ab"
        ],
        "assertionTemplates": {"a": {"type": "contains", "value": "a"}},
        "tests": [test | {"description": name} for name in ("t", "t", "t (2)")],
    }
    cases, _ = imported(project, "config.json", json.dumps(config))
    assert [case.checks for case in cases] == [[{"contains": ["a"]}]] * 3
    assert "${LLM_URL_2}" in project.read("out/seatrial.yaml")
