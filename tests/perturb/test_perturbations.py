import hashlib
import json

import pytest

from seatrial.perturb import VERSION

NOISE = ["mixed", "typos", "case", "contractions", "spacing", "punctuation", "fillers"]
SENTENCE = "I do not think that Sarah and her brother cancelled the order, did they?"


@pytest.fixture
def variants(project):
    def run(perturb, text=SENTENCE, **case):
        project.app("return text")
        project.suite([{"input": text, "expected": "x"} | case], perturb=perturb)
        project("run")
        return {trial["variant"]: trial for trial in project.trials()[1:]}

    return run


def test_the_default_is_one_mixed_variant_and_the_swaps_that_apply(variants):
    assert list(variants(None)) == ["mixed", "gender", "names", "dialect"]
    assert list(variants(None, "Where is the parcel?")) == ["mixed"]
    assert list(variants(None, "12345")) == []


@pytest.mark.parametrize("name", [*NOISE, "distract"])
def test_each_changes_prose_and_leaves_the_rest(variants, name):
    kept = [
        *("1,250.50", "twenty", "https://Example.com/Path?q=Value", "Jane.Doe@example.com"),
        *("`Some Code here`", "order_Number", "getUserName", "SKU", "4111 1111 1111 1111"),
        *('{"Some": "Json here"}', "```\nprint(Hello  World)\n```", "(B)", "--force"),
    ]
    if name == "case":
        kept.remove("twenty")
    text = "Please do not ignore " + " because ".join(kept) + " thanks."
    changed = variants([name], text)[name]["output"]
    assert changed != text
    assert [piece for piece in kept if piece not in changed] == []


def test_only_the_input_is_touched(project):
    project.app("return text")
    prompt = "He Does Not mind. {{ input }} {{ note }}"
    case = {"input": SENTENCE, "expected": "x", "note": "Her Colour"}
    project.suite([case], prompt=prompt, perturb=None)
    project("run")
    outputs = [trial["output"] for trial in project.trials()]
    assert len(set(outputs)) == 5
    assert all(o.startswith("He Does Not mind. ") and o.endswith(" Her Colour") for o in outputs)


def test_adding_a_case_changes_no_other(project):
    project.app("return text")
    seen = []
    for others in ([], [{"input": "Another one, from John", "expected": "x"}]):
        project.suite([*others, {"input": SENTENCE, "expected": "x"}], perturb=None)
        project("run")
        seen.append({trial["output"] for trial in project.trials()})
    assert seen[0] < seen[1]


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("He said he lost his hat near him", "She said she lost her hat near her"),
        ("Tell her that her card is hers.", "Tell him that his card is his."),
        ("MY WIFE paid her", "MY WIFE paid him"),
        ("Is it his? Mr Jones thinks so.", "Is it hers? Ms Jones thinks so."),
        ("The theme is there, he's sure.", "The theme is there, she's sure."),
    ],
)
def test_gender(variants, text, swapped):
    assert variants(["gender"], text)["gender"]["output"] == swapped


def test_a_swap_reaches_expected_and_the_checks(variants):
    checks = [{"contains": "Emily"}, {"regex": r"\bshe\b"}]
    found = variants(
        ["gender", "names"], "Emily says she paid", expected="Emily says she paid", checks=checks
    )
    assert "Emily" not in found["names"]["output"]
    assert found["gender"]["expected"] == "Peter says he paid"
    assert [trial["passed"] for trial in found.values()] == [True, True]


def test_a_name_that_a_variable_holds_stays(variants):
    assert variants(["names"], "What did John order?", context="John ordered tea.") == {}


def test_dialect_keeps_labels_and_takes_the_users_own_map(project, variants):
    labelled = variants(
        ["dialect"], "It was cancelled", choices=["cancelled", "x"], expected="cancelled"
    )
    assert (labelled["dialect"]["output"], labelled["dialect"]["expected"]) == (
        "It was canceled",
        "cancelled",
    )
    project.write("words.csv", "going to, gonna\nyes, aye\n")
    for words in ("words.csv", {"going to": "gonna", "yes": "aye"}):
        found = variants([{"dialect": words}], "Yes, the colour is going to fade")
        assert found["dialect"]["output"] == "Aye, the colour is gonna fade"


def test_shuffled_choices_expose_position_bias(project, server):
    server.reply = lambda request: "A"
    cases = [{"input": f"q{n}", "choices": ["right", "wrong"], "expected": "A"} for n in range(4)]
    project.suite(cases, server.target(), perturb=["shuffle"])
    outcome = project("run", "--json")
    assert [outcome.value(name) for name in ("accuracy", "robust_accuracy", "flip_rate")] == [
        1,
        0,
        1,
    ]


def test_paraphrases_and_contrast_cases(project):
    project.app("return 'bad' if 'not' in text else 'good'")
    rewrites = ["I love it", {"input": "I do not like it", "expected": "bad"}]
    project.suite(
        [{"input": "I like it", "expected": "good", "paraphrases": rewrites}],
        perturb=["paraphrases"],
    )
    outcome = project("run", "--json")
    assert (
        outcome.run["trials"],
        outcome.value("robust_accuracy"),
        outcome.value("flip_rate"),
    ) == (3, 1, 0)


def test_the_users_own_function(project, variants):
    project.write("mine.py", "def shout(text, random):\n    return [text.upper(), text]\n")
    found = variants([{"python": {"use": "mine.py:shout", "dimension": "fairness"}}], "hello")
    assert {name: trial["output"] for name, trial in found.items()} == {"shout": "HELLO"}
    assert project("show", "--json").value("fair_accuracy", {"perturbation": "shout"}) == 0


def test_a_version_never_changes(project, root):
    """If this fails, raise perturb.VERSION along with the hash."""
    project.app("return text")
    cases = [{"id": n, "input": SENTENCE, "expected": "x"} for n in range(40)]
    project.suite(cases, perturb=[*NOISE, "distract", "gender", "names", "dialect"])
    project("run")
    lists = sorted((root / "src/seatrial/perturb/lists").iterdir())
    written = [
        [trial["output"] for trial in project.trials()],
        [path.read_text("utf-8") for path in lists],
    ]
    known = hashlib.sha256(json.dumps(written).encode()).hexdigest()[:16]
    assert (VERSION, known) == (2, "388675e1b8423a7b")
