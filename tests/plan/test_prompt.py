import pytest

SINKS = {"input": "Which sinks?", "choices": ["lead", "foam"], "expected": "A"}


def prompts(project):
    project("run")
    return [trial["messages"][-1]["content"] for trial in project.trials()]


def test_an_application_gets_the_bare_input_and_a_model_the_standard_prompt(project, server):
    project.app("return text")
    project.suite([SINKS])
    assert prompts(project) == ["Which sinks?"]
    project.suite([SINKS, {"input": "Why?"}], server.target())
    assert prompts(project) == [
        "Which sinks?\n\nA. lead\nB. foam\n\nAnswer with the letter only.",
        "Why?",
    ]


def test_nothing_is_added_to_the_users_prompt(project, server):
    project.suite([SINKS], server.target(), prompt="{{ input }} {{ choices | join('/') }}")
    assert prompts(project) == ["Which sinks? lead/foam"]


def test_helms_joint_prompt(project, server):
    project.suite(
        [SINKS],
        server.target(),
        system="Pick one.",
        prompt="Question: {{ input }}\n{{ choices }}\nAnswer:",
        shots=1,
        examples=[{"input": "Which floats?", "choices": ["iron", "cork"], "expected": "cork"}],
    )
    project("run")
    assert "\n\n".join(message["content"] for message in server.requests[0].body["messages"]) == (
        "Pick one.\n\nQuestion: Which floats?\nA. iron\nB. cork\nAnswer: B\n\n"
        "Question: Which sinks?\nA. lead\nB. foam\nAnswer:"
    )


def test_values_are_never_templates(project, server):
    text = '{{ 6*7 }} {{ expected }} {% if "quoted" \\ back\nslash ${HOME}'
    case = {"input": text, "note": text, "expected": "secret"}
    project.suite([case], server.target(), prompt="{{ input }}|{{ note }}")
    project("run")
    assert server.requests[0].body["messages"] == [{"role": "user", "content": f"{text}|{text}"}]


def test_a_conversation_keeps_its_turns_and_the_prompt_wraps_the_last(project, server):
    turns = [("user", "Hi"), ("assistant", "Hello"), ("user", "Bye")]
    case = {"input": [{"role": role, "content": content} for role, content in turns], "Plan": "pro"}
    project.suite([case], server.target(), prompt="<{{ input }}>", system="Plan: {{ plan }}")
    project("run")
    sent = [message["content"] for message in server.requests[0].body["messages"]]
    assert sent == ["Plan: pro", "Hi", "Hello", "<Bye>"]


def test_examples_go_round_the_labels_from_the_commonest(project):
    labels = ["no", "yes", "maybe", "yes", "no", "yes", "yes"]
    examples = [{"input": f"e{n}:", "expected": label} for n, label in enumerate(labels)]
    project.app("return text")
    project.suite([{"input": "a:"}, {"input": "b:"}], shots=6, examples=examples)
    first, second = (prompt.split("\n\n")[:-1] for prompt in prompts(project))
    assert [each.split()[1] for each in first] == ["yes", "no", "maybe", "yes", "no", "yes"]
    assert first == second


@pytest.mark.parametrize("perturb", [[], ["mixed"]])
def test_no_prompt_holds_its_own_case(project, perturb):
    cases = [
        {"id": f"c{n}", "input": f"Question number {n}", "expected": f"a{n}"} for n in range(4)
    ]
    project.app("return text")
    project.suite(cases, shots=3, perturb=perturb)
    project("run")
    for trial in project.trials():
        shown = [f"a{n}" for n in range(4) if f"a{n}" in trial["output"]]
        assert len(shown) == 3
        assert trial["expected"] not in shown

    project.suite(cases, shots=4)
    assert "only 3 examples" in project("run", code=2).stderr
