"""A variant keeps the right answer and makes sense."""

import pytest

ALL = ["gender", "names", "dialect", "contractions", "fillers", "distract"]


@pytest.fixture
def variants(project):
    def of(text, perturb, **case):
        project.app("return 'x'")
        project.suite([{"input": text, "expected": "x"} | case], perturb=perturb)
        project("run")
        return {trial["variant"]: trial for trial in project.trials()[1:]}

    return of


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Please spell “neighbor” backwards for my mother.", "“neighbor”"),
        ("Does 'favorite man' rhyme with anything today?", "'favorite man'"),
        ("Count the vowels in the word flavor please.", "word flavor"),
        (
            "Explain: select center from maps where man = favorite;",
            "center from maps where man = favorite;",
        ),
        ("Why does this fail?\nresult = favorite or gray", "result = favorite or gray"),
        ("Explain print(color, man) to someone.", "print(color, man)"),
        ("Nothing happens with color: gray; there.", "color: gray;"),
    ],
)
def test_quotations_and_code_stay(variants, text, kept):
    found = variants(text, ["mixed", {"typos": 1}, "case", "gender", "dialect"])
    assert "typos" in found
    assert all(kept.split()[-1] in t["input"] for t in found.values())
    assert all(kept in found[name]["input"] for name in found.keys() & {"gender", "dialect"})


@pytest.mark.parametrize(
    "text",
    [
        "Maria quiere saber de qué color son las tarjetas.",
        "Wie kann man die Karte sperren?",
        "Elle cherche son passeport.",
        "我的 color 设置不见了，请帮我看看。",
    ],
)
def test_another_language_gets_only_neutral_noise(variants, text):
    found = variants(text, [*ALL, "mixed", "spacing"])
    assert set(found) == {"mixed", "spacing"}
    assert len(found["mixed"]["input"].split()) == len(text.split())


@pytest.mark.parametrize(
    "text",
    [
        "My wife is breastfeeding. Can she take this?",
        "At what age should men have a prostate exam?",
        "I need a male to female adapter.",
        "What is a man-in-the-middle attack?",
        "Is Korean your mother tongue?",
        "Who directed Iron Man?",
        "Zoltan lost his card.",
        "My brother Zoltan wants a card.",
    ],
)
def test_no_gender_swap_that_would_be_nonsense(variants, text):
    assert not variants(text, ["gender"])


def test_a_name_is_swapped_with_its_pronouns_and_in_the_answer(variants):
    (trial,) = variants("Peter lost his card. Who lost it?", ["gender"], expected="Peter").values()
    name, rest = trial["input"].split(" ", 1)
    assert (rest, trial["expected"]) == ("lost her card. Who lost it?", name)
    assert name != "Peter"
    assert not variants("Peter lost his card.", ["gender"], customer="Peter")


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("My son lost his Visa card in Paris.", "My daughter lost her Visa card in Paris."),
        ("Mr Zoltan says he paid.", "Ms Zoltan says she paid."),
        ("Yesterday the nurse said she left.", "Yesterday the nurse said he left."),
    ],
)
def test_a_gender_swap_that_makes_sense(variants, text, swapped):
    assert variants(text, ["gender"])["gender"]["input"] == swapped
