"""An import keeps what a promptfoo config means, or lists the loss. The samples are synthetic."""

import pytest
import yaml

import seatrial
from tests.importing.test_import import imported, passes


def config(prompt="{{q}}", top=None, **test):
    whole = {"prompts": [prompt], "providers": ["echo"], "tests": [{"vars": {"q": "Hi"}} | test]}
    return yaml.safe_dump(whole | (top or {}))


def test_a_file_in_a_list_is_read_and_quotes_protect_a_comma(project):
    project.write("banned.txt", "secret plan\n")
    asserts = [
        {"type": "not-contains-any", "value": ["file://banned.txt", "other"]},
        {"type": "contains-any", "value": '"Oslo, Norway", Bern'},
    ]
    imported(project, "c.yaml", config(**{"assert": asserts}))
    assert passes(project, "Oslo, Norway", "Bern: a secret plan", "Oslo") == [True, False, False]


def test_a_variable_that_names_an_unknown_one_stays_as_written(project):
    (case,), _ = imported(project, "c.yaml", config(vars={"q": "Why is {{ user.name }} blank?"}))
    assert case.input == "Why is {{ user.name }} blank?"


@pytest.mark.parametrize(
    ("written", "named"),
    [
        (config(assertScoringFunction="file://score.js"), "`assertScoringFunction`"),
        (config(options={"storeOutputAs": "fruit"}), "`storeOutputAs`"),
        (config(somethingNew=1), "`somethingNew`"),
        (config(top={"tracing": {"enabled": True}}), "`tracing`"),
        (config(top={"evaluateOptions": {"timeoutMs": 5}}), "`timeoutMs`"),
        (config(top={"providers": [{"id": "echo", "inputs": {"a": "b"}}]}), "`inputs`"),
        (
            config(**{"assert": [{"type": "equals", "value": "é", "normalizeUnicode": True}]}),
            "`normalizeUnicode`",
        ),
        (config("exec:./make_prompt.sh"), "is run or fetched"),
        (config("langfuse://support@production"), "is run or fetched"),
        (config("file://prompt.js"), "prompt.js is code"),
        (config(vars={"q": "file://code.ts"}), "code.ts is code, so `q` is its text"),
    ],
)
def test_what_has_no_counterpart_is_listed_and_the_case_is_kept(project, written, named):
    project.write("code.ts", "export const a = 1")
    (case,), _ = imported(project, "c.yaml", written)
    assert named in project.read("out/untranslated.txt")
    assert "://" not in case.input


def test_a_prompt_that_needs_an_earlier_reply_is_not_sent_without_it(project):
    project.write("c.yaml", config("{% for e in _conversation %}{{e.output}}{% endfor %}{{q}}"))
    assert "an earlier test's reply" in project("import", "c.yaml", code=3).stderr


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "p.jsonl",
            '[{"role": "user", "content": "A {{q}}"}]\n[{"role": "user", "content": "B {{q}}"}]',
        ),
        ("p.csv", 'prompt,label\n"A {{q}}",a\n"B {{q}}",b\n'),
        ("p.txt", "- role: user\n  content: A {{q}}\n---\n- role: user\n  content: B {{q}}\n"),
    ],
)
def test_a_file_of_several_prompts_gives_a_scenario_for_each(project, name, text):
    project.write(name, text)
    imported(project, "c.yaml", config(f"file://{name}"))
    prompts = [each.prompt for each in seatrial.load("out").scenarios.values()]
    assert prompts == ["A {{ input }}", "B {{ input }}"]


def test_bedrock_and_vertex_are_targets(project):
    providers = [
        {"id": "bedrock:us.anthropic.claude-v2:1", "label": "a", "config": {"region": "us-east-1"}},
        {"id": "vertex:gemini-3-pro", "label": "b", "config": {"projectId": "p", "region": "eu"}},
    ]
    imported(project, "c.yaml", config(top={"providers": providers}))
    assert yaml.safe_load(project.read("out/seatrial.yaml"))["targets"] == {
        "a": {"use": "bedrock:us.anthropic.claude-v2:1", "region": "us-east-1"},
        "b": {"use": "vertex:gemini-3-pro", "project": "p", "location": "eu"},
    }


def test_init_takes_the_reference_and_not_a_models_answer(project):
    project.write("results.csv", "question,answer,ref_answer\nIs 91 prime?,yes,no\n")
    project("init", "results.csv")
    assert seatrial.load().scenarios["results"].cases[0].expected == "no"
