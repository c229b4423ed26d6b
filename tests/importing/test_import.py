"""Other tools' suites and cases. The samples are synthetic."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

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
            assert:
              - {type: javascript, value: "require('fs').openSync('ran', 'w')"}
              - {type: contains, value: a}
          - description: transformed
            vars: {q: two}
            options: {transform: "process.exit()"}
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
        ('{"a": 1}', "--input COLUMN"),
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
    inner = [{"$ref": "#/assertionTemplates/a"}, {"type": "javascript", "value": "process.exit()"}]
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


def config(**parts):
    tests = [{"vars": {"q": "Is it open?"}, "assert": [{"type": "contains", "value": "open"}]}]
    return json.dumps({"prompts": ["{{q}}"], "providers": ["echo"], "tests": tests} | parts)


def test_an_http_provider(project, server, monkeypatch):
    server.reply = lambda request: {"data": [{"said": request.body["ask"]}]}
    settings = {
        "url": f"{server.address}/chat",
        "method": "POST",
        "headers": {"X-Api-Key": "dummy-4821", "X-Team": "{{env.TEAM}}"},
        "body": '{"ask": {{ prompt | dump }}, "about": "{{q}}"}',
        "transformResponse": "json.data[0].said",
    }
    providers = [{"id": "http", "config": settings}]
    _, said = imported(project, "c.yaml", config(providers=providers, prompts=["Q: {{q}}"]))
    assert "4821" not in said + project.read("out/seatrial.yaml")
    monkeypatch.setenv("SERVICE_X_API_KEY", "dummy-4821")
    monkeypatch.setenv("TEAM", "blue")
    assert project("run", "out", "--json").value("accuracy") == 1
    (request,) = server.requests
    assert request.body == {"ask": "Q: Is it open?", "about": "Is it open?"}
    assert (request.headers["x-api-key"], request.headers["x-team"]) == ("dummy-4821", "blue")


@pytest.mark.parametrize("reply", [{"state": "open"}, b"It is open."])
def test_an_http_provider_with_no_transform_gives_its_whole_reply(project, server, reply):
    server.reply = lambda request: (200, reply)
    check = "output.state === 'open'" if isinstance(reply, dict) else "output.includes('open')"
    tests = [{"vars": {"q": "a b"}, "assert": [{"type": "javascript", "value": check}]}]
    providers = [{"id": server.address, "config": {"queryParams": {"q": "{{prompt}}"}}}]
    imported(project, "c.yaml", config(providers=providers, tests=tests))
    assert project("run", "out", "--json").value("accuracy") == 1
    assert (server.requests[0].method, server.requests[0].path) == ("GET", "/?q=a+b")


def test_a_python_provider_runs_only_when_the_suite_does(project):
    project.write(
        "lib/provider.py",
        """
        open("ran", "w").close()

        async def call_api(prompt, options, context):
            return {"output": f"{options['config']['word']} {prompt} {context['vars']['q']}"}
        """,
    )
    providers = [{"id": "file://lib/provider.py", "config": {"word": "So:"}}]
    _, said = imported(project, "c.yaml", config(providers=providers, prompts=["Q {{q}}"]))
    assert ("Not translated" in said, (project.path / "ran").exists()) == (False, False)
    project("run", "out")
    assert project.trials("--suite", "out")[0]["output"] == "So: Q Is it open? Is it open?"


def test_no_case_or_criterion_is_lost_to_code(project):
    rubric = {"type": "g-eval", "value": "It is polite.", "provider": "file://grader.js"}
    tests = [{"vars": {"q": "Is it open?"}, "assert": [rubric]}]
    (case,), said = imported(project, "c.yaml", config(prompts=["file://p.py:make"], tests=tests))
    assert (case.input, case.checks[0]["judge"]["criteria"]) == ("Is it open?", "It is polite.")
    assert all(part in said for part in ("p.py:make is code", "has another judge"))


def test_a_tests_transform_comes_before_its_assertions(project):
    default = {"options": {"transform": "JSON.parse(output).state"}}
    imported(project, "c.yaml", config(defaultTest=default))
    replies = ['{"state": "open"}', '{"state": "shut", "open": 0}', "open"]
    assert passes(project, *replies) == [True, False, False]


def test_code_keeps_its_meaning_or_is_listed(project):
    rounded = {"type": "javascript", "value": "parseFloat(output).toFixed(0) === '3'"}
    prompted = {"type": "python", "value": "output != context.get('prompt')"}
    _, said = imported(
        project, "c.yaml", config(tests=[{"vars": {"q": "a"}, "assert": [rounded, prompted]}])
    )
    assert "reads `prompt` of its context" in said
    assert passes(project, "2.5", "2.4") == [True, False]


def test_a_chat_in_a_text_file_stays_a_chat(project):
    project.write(
        "p.txt",
        '[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{q}}"}]',
    )
    imported(project, "c.yaml", config(prompts=["file://p.txt"]))
    assert [each.system for each in seatrial.load("out").scenarios.values()] == ["Be brief."]


def test_providers_get_what_promptfoo_would_send(project):
    both = {"temperature": 0, "max_tokens": 9, "max_completion_tokens": 7}
    providers = [
        *(
            {"id": id, "config": both}
            for id in ("openai:gpt-6-luna", "openrouter:openai/o3", "openai:gpt-4.1")
        ),
        "openai:responses:gpt-6-sol",
        {"id": "azure:chat:mine", "config": {"apiHost": "team.openai.azure.com"}},
    ]
    unfit = [
        "openai:chat",
        "openai:moderation:omni",
        "openai:embeddings:a",
        "anthropic:claude-agent-sdk",
    ]
    _, said = imported(project, "c.yaml", config(providers=providers + unfit))
    targets = yaml.safe_load(project.read("out/seatrial.yaml"))["targets"]
    luna, o3, older, sol, azure = targets.values()
    assert luna["params"] == o3["params"] == {"max_completion_tokens": 7}
    assert older["params"] == {"temperature": 0, "max_tokens": 9}
    assert (sol["api"], azure["base_url"]) == ("responses", "https://team.openai.azure.com")
    assert all(f"provider {each} is left out" in said for each in unfit)


def test_deepevals_expectations_become_criteria(project):
    row = {
        "input": "Refund me",
        "expectations": {"must": ["ask for the order"], "must_not": ["promise money"]},
        "retrieval_context": ["deepeval_source=faq.md,deepeval_context=Within 30 days."],
    }
    (case,), _ = imported(project, "d.jsonl", [row])
    criteria = [each["judge"]["criteria"] for each in case.checks]
    assert criteria == [
        "The reply must do this: ask for the order",
        "The reply must not do this: promise money",
    ]
    assert case.vars["retrieval_context"] == ["Within 30 days."]


@pytest.mark.parametrize("choices", ["red blue", "red, blue,"])
def test_inspects_choices_in_one_cell(project, choices):
    (case,), _ = imported(
        project, "d.jsonl", [{"input": "Sky?", "choices": choices, "target": "B"}]
    )
    assert (case.choices, case.expected) == (["red", "blue"], "blue")


def wrapped(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    return {"stringValue": value if isinstance(value, str) else json.dumps(value)}


def pairs(mapping):
    return [{"key": key, "value": wrapped(value)} for key, value in mapping.items()]


def span(id, operation, **more):
    said = {
        "gen_ai.input.messages": [USER],
        "gen_ai.output.messages": [{"role": "assistant", "content": "cards"}],
    }
    attributes = {"gen_ai.operation.name": operation} | said | more
    return {"traceId": "t", "spanId": id, "attributes": pairs(attributes)}


CHAT = span("a", "chat")
TAGS = [
    {"key": e["key"], "type": "string", "value": e["value"]["stringValue"]}
    for e in CHAT["attributes"]
]
DETAILS = "gen_ai.client.inference.operation.details"
RECORDS = [
    {
        "spanId": "a",
        "eventName": "gen_ai.user.message",
        "body": wrapped({"content": "Card declined"}),
    },
    {
        "spanId": "a",
        "attributes": pairs({"event.name": "gen_ai.choice"}),
        "body": wrapped({"message": {"content": "cards"}}),
    },
]
TRACES = {
    "tempo": {"batches": [{"instrumentationLibrarySpans": [{"spans": [CHAT]}]}]},
    "tempo 2": {"trace": {"resourceSpans": [{"scopeSpans": [{"spans": [CHAT]}]}]}},
    "jaeger": {
        "data": [{"traceID": "t", "spans": [{"spanID": "a", "tags": TAGS}]}],
        "errors": None,
    },
    "logs": {"resourceLogs": [{"scopeLogs": [{"logRecords": RECORDS}]}]},
    "details": {"spanId": "a", "attributes": [], "events": [CHAT | {"name": DETAILS}]},
    "agent": {"spans": [span("b", "chat"), span("c", "execute_tool"), span("a", "invoke_agent")]},
}


@pytest.mark.parametrize("name", TRACES)
def test_one_request_in_any_trace_is_one_case(project, name):
    (case,), said = imported(project, "t.jsonl" if name == "details" else "t.json", [TRACES[name]])
    assert (case.id, case.input, case.vars["output"]) == ("a", "Card declined", "cards")
    assert "Not translated" not in said
    project("sample", *project.path.glob("t.json*"), "-o", "s.jsonl")
    assert json.loads(project.read("s.jsonl"))["draft"] == "cards"


def test_a_span_keeps_its_tools(project):
    tools = {
        "gen_ai.tool.definitions": [{"type": "function", "name": "find", "description": "Finds."}]
    }
    (case,), _ = imported(project, "t.jsonl", [span("a", "chat", **tools)])
    assert list(case.tools) == ["find"]


@pytest.mark.parametrize("command", ["init", "import"])
@pytest.mark.parametrize(
    "row",
    [
        {"inputs": {"question": "Is it open?"}, "outputs": {"answer": "yes"}},
        {"input": {"ask": "Is it open?"}, "expected": {"said": "yes"}, "span_id": "a"},
        {"question": "Is it open?", "Golden Answer": "yes"},
        {"question": "Is it open?", "answers": {"text": ["yes"], "answer_start": [3]}},
        {"n": 1, "ticket body": "Is it open?", "label": "yes"},
    ],
)
def test_a_plain_file_is_read_unaided(project, command, row):
    project.write("data/d.jsonl", json.dumps(row))
    project(command, "data/d.jsonl", *["-o", "out"] * (command == "import"))
    (scenario,) = seatrial.load("out" if command == "import" else ".").scenarios.values()
    assert (scenario.cases[0].input, scenario.cases[0].answers) == ("Is it open?", ["yes"])


def test_init_takes_another_tools_suite(project):
    project.write("promptfooconfig.yaml", config())
    assert "from promptfoo" in project("init", "promptfooconfig.yaml").stdout
    assert project("run", "--json").value("accuracy") == 1


def test_init_starts_an_extractor_from_a_column_a_field(project):
    project.write("orders.csv", 'document,total,skus\nOrder one,7,"[""a"", ""b""]"\n')
    project(
        "init", "orders.csv", "--input", "document", "--expected", "total", "--expected", "skus"
    )
    run = seatrial.run("seatrial.yaml", lambda text: {"total": 7, "skus": ["a", "b"]})
    assert run.metric("field_accuracy").value == 1


@pytest.mark.parametrize(
    ("kind", "value", "output", "passes"),
    [
        ("not-contains", "sorry", "Sorry!", True),
        ("not-icontains", "AI", "She said so", False),
        ("contains", "30 days", "Within 130 days", True),
    ],
)
def test_an_imported_contains_stays_a_plain_substring(project, kind, value, output, passes):
    tests = [{"vars": {"q": output}, "assert": [{"type": kind, "value": value}]}]
    config = {"prompts": ["{{q}}"], "providers": ["echo"], "tests": tests}
    project.write("promptfooconfig.yaml", json.dumps(config))
    project("import", "promptfooconfig.yaml")
    project("run")
    assert project.trials()[0]["passed"] is passes


ASKED = ["How do I pay?", "Hi, is $1,000 too much?", "Reset it; I forgot my password"]
QUOTED = "".join(f'"{text}"\n' for text in ASKED)


@pytest.mark.parametrize(
    ("name", "content", "inputs", "is_copied"),
    [
        ("q.csv", f"question\n{QUOTED}", ASKED, False),
        ("q.csv", f"Customer ask\n{QUOTED}", ASKED, False),
        ("q.csv", "Search queries\nred boats and sails\n", ["red boats and sails"], False),
        ("q.csv", "Prompts\nboats\nsails\n", ["boats", "sails"], False),
        ("q.csv", "\n".join(["question", *ASKED]), ASKED, True),
        ("q.csv", "\n".join(["Customer ask", *ASKED]), ASKED, True),
        ("q.csv", QUOTED, ASKED, True),
        ("q.csv", "\r\n".join(ASKED), ASKED, True),
        ("q.csv", "\n".join(ASKED[1:]), ASKED[1:], True),
        ("q.csv", '"Two\nlines"\nAnd one.', ["Two\nlines", "And one."], True),
        ("q.csv", "red boats\nblue sails\n", ["red boats", "blue sails"], True),
        ("q.csv", "怎么付款？\n在哪里？\n", ["怎么付款？", "在哪里？"], True),
        ("q.txt", "\ufeff" + "\r\n\r\n".join(ASKED), ASKED, True),
        ("q.txt", 'Hello\n"Hi" {{ name }}\n', ["Hello", '"Hi" {{ name }}'], True),
        ("q.jsonl", QUOTED, ASKED, True),
        ("q.json", json.dumps(ASKED), ASKED, True),
        ("q.jsonl", '{"input": "Hi"}\n{"input": "Bye"}', ["Hi", "Bye"], False),
        ("q.jsonl", '{"q": "Hi"}\n{"q": "Bye"}', ["Hi", "Bye"], False),
    ],
)
def test_inputs_alone_make_a_suite_with_no_checks(project, name, content, inputs, is_copied):
    project.write(name, content.encode())
    said = project("init", name).text.lower()
    assert "check" not in said
    assert "expected" not in said
    assert "checks:" not in project.read("seatrial.yaml")
    assert (project.path / "q.cases.jsonl").exists() == is_copied
    project.app("return 'Go to the shop.'")
    project("run", "-t", "python:app.py:answer")
    assert [t["input"] for t in project.trials() if t["variant"] == "original"] == inputs


@pytest.mark.parametrize("header", ["Body,Team", "Body, Team", "Body;Team"])
def test_a_table_is_not_taken_for_a_list_of_inputs(project, header):
    separator = header[4:-4]
    project.write("q.csv", f"{header}\nI was charged twice.{separator}billing\n")
    assert "Input: Body" in project("init", "q.csv").stdout


def test_a_list_with_no_inputs_writes_nothing(project):
    project.write("q.txt", b"\n \n")
    assert "holds no cases" in project("init", "q.txt", code=3).stderr
    assert not (project.path / "seatrial.yaml").exists()
