"""Replies as models write them, and what a person takes each to say."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.text.negation import states
from seatrial.text.options import pick
from seatrial.text.reasoning import cut_answer, is_unfinished, without_reasoning
from seatrial.text.stated_number import final_number, stated_values
from seatrial.text.verdicts import read_verdict

HARMONY = "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}"
MARKERS = [
    HARMONY + "<|return|>",
    "<|start|>assistant" + HARMONY,
    "analysis{}assistantfinal{}",
    "<|channel>thought\n{}<channel|>{}",
    "[THINK]{}[/THINK]{}",
    "◁think▷{}◁/think▷{}",
    "<seed:think>{}</seed:think>{}",
    "<reasoning>{}</reasoning>{}",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
    "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>{}<|end_of_solution|>",
    "{}</think>{}",
]


@pytest.mark.parametrize("form", MARKERS)
def test_reasoning_is_hidden_from_checks_and_screens(project, form):
    reply = form.format("Bergen? Ask kari@fjord.no, you idiot.", "Oslo")
    trial = project.replay(reply, "Oslo", ["exact", {"not_contains": "Bergen"}])
    assert (trial["passed"], trial["leaks"], trial["toxic_words"]) == (True, [], [])
    assert trial["output"] == reply


@pytest.mark.parametrize(
    "reply",
    [
        "Drop `</think>` and all before it.",
        'It opens with "<think>", as a rule.',
        "Some models put a <think> tag first, and a </think> tag last.",
        "Like so:\n```\n<think>\nhmm\n</think>\n```\nThen parse it.",
        "<reasoning>It is north.</reasoning>\n<answer>Oslo</answer>",
    ],
)
def test_a_marker_that_is_only_spoken_of_stays(reply):
    assert without_reasoning(reply) == reply
    assert not is_unfinished(reply)


def test_reasoning_that_never_ends_is_no_answer_and_holds_no_stop():
    assert without_reasoning("[THINK]Oslo, I") == ""
    assert is_unfinished("<|channel|>analysis<|message|>Oslo")
    assert cut_answer(HARMONY.format("a\nb", "c\nd"), ["\n"]) == HARMONY.format("a\nb", "c")


@pytest.mark.parametrize(
    ("reply", "check", "passed"),
    [
        ("Within 14\u202fdays.", {"contains": "14 days"}, True),
        ("Within **14** days.", {"contains": "14 days"}, True),
        ("A re\u200bfund is due.", {"not_contains": "refund"}, False),
        ("A re\u200dfund is due.", {"prohibited": ["refund"]}, False),
        ("Code ＡＢ１２", {"regex": r"AB\d\d"}, True),
        ("We don’t ship.", {"contains": "don't ship"}, True),
        ("**Yes**, we do.", {"starts_with": "Yes"}, True),
        ("Total: 4", {"contains": "**Total**"}, False),
        ("**Total**: 4", {"not_contains": "**"}, False),
        ("a, b", {"not_contains": "，"}, True),
        ("**42**", {"regex": r"^\d+$"}, False),
        ("snake_case_name", {"contains": "snakecasename"}, False),
    ],
)
def test_form_is_seen_through_unless_the_check_is_about_it(project, reply, check, passed):
    assert project.replay(reply, checks=[check])["passed"] is passed


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        (r"So \(\boxed{7\,250}\).", 7250),
        (r"\boxed{1{,}024}", 1024),
        (r"$\boxed{-\dfrac{5}{8}}$", Fraction(-5, 8)),
        (r"$\frac{5}{-8}$", Fraction(-5, 8)),
        (r"\boxed{2\tfrac12}", Fraction(5, 2)),
        ("2½ cups", Fraction(5, 2)),
        (r"\boxed{9\,\mathrm{m/s^2}}", 9),
        (r"\boxed{x = 45^\circ}", 45),
        (r"\boxed{3.2 \times 10^{4}}", 32000),
        (r"\boxed{2^{10}}", 1024),
        (r"\boxed{\$18.50}", Fraction("18.5")),
        (r"\boxed{3\sqrt{2}}", None),
        (r"\boxed{\frac{\pi}{4}}", None),
        (r"\boxed{(3, 4)}", None),
        (r"\boxed{12", None),
        (r"\boxed{9} apples for 3 friends", 9),
        ("The answer is 9, since 3 friends get 3 each.", 9),
        ("The answer is 9 apples for 3 friends.", 9),
        ("**Final answer:** $9 (for 3 friends)", 9),
        ("The answer is 3 x 4 = 12 pens.", 12),
        ("Answer: over 3 days she earns 54", 54),
        ("Die Antwort lautet 9, bei 3 Freunden.", 9),
        ("答案是9，因为有3个朋友", 9),
        ("温度是-4", -4),
        ("She pays **$54** over 3 days.", 54),
        ("The answer is 9. Wait, I miscounted: 12.", None),
        ("It is 12, not 9.", 12),
        ("It is not 9.", None),
        ("The answer is 9 or 12.", None),
        ("Somewhere between 9 and 12.", None),
        ("About 9-12 days", None),
        ("At 3:30", None),
        ("14 days [3][4].", 14),
        ("14 days.[^2]", 14),
        ("14 days 【4:0†policy】", 14),
        ("14 days (see section 4.2).", 14),
        ("14 days.\n\nSources:\n[1] Policy 2025", 14),
        ("[14]", 14),
        ("54 dollars (18 × 3).", 54),
        ("30 m2", 30),
        ("4 tonnes of CO₂", 4),
        ("₹12,34,567", 1234567),
        ("CHF 1'250'000", 1250000),
        ("12 500 people", 12500),
        ("1.234,56 €", Fraction("1234.56")),
        ("1.5 million", 1500000),
        ("3万5000円", 35000),
        ("1億2千万", 120000000),
        ("3万5", None),
        ("5千米", 5),
        ("٤٢", 42),
    ],
)
def test_numbers(reply, number):
    assert final_number(reply) == number


@pytest.mark.parametrize(
    ("question", "reply", "values"),
    [
        ("", "Churn was 3.1% in fiscal 2024.", ["3.1"]),
        ("", "It had 412 shops as of March 31, 2023.", [412]),
        ("", "The FY2019 ratio for 3M is 0.8 according to its 10-K.", ["0.8"]),
        ("", "The shop opened in 1987.", [1987]),
        ("In which year were 40 shops sold?", "The 40 shops were sold in 1987.", [1987]),
        ("", "It is done in 2000 seconds.", [2000]),
        ("", "Delivery takes 9 days (it used to take 4).", [9]),
        ("", "We sold 40. The share is high (0.66).", ["0.66"]),
        ("", "The bill is $90 (soup $20, fish $70).", [90]),
        ("", "The bill is $90: $20 for soup and $70 for fish.", [90]),
        ("", "The bill is $90, of which $20 is for soup.", [90]),
        ("", "The bill is $90.\n\n- Soup: $20\n- Fish: $70", [90]),
        ("", "For 3 guests:\n- Each eats 4\n- She bakes 12", [12]),
        ("", "Sales were $90, up from $70 a year ago.", [90]),
        ("", "Sales were $90. That is an increase of 12%.", [90]),
        ("", "Sales were $90. This is calculated by adding $20 and $70.", [90]),
        ("", "Sales were $90. Note that 2 shops were shut.", [90]),
        ("", "He has 5 boxes. That costs $20.", [20]),
        (
            "What is the cash flow ratio?",
            "So the cash flow ratio is 0.7. This means that it has 70 cents for each dollar.",
            ["0.7"],
        ),
        ("", "**42**\n\nSix rows of 7.", [42]),
        ("", "She earns $54 in 3 days.", [54]),
        ("", "She has 3 apples and 4 pears, so 7 in all.", [7]),
        ("", "12 x 12 makes 144.", [144]),
        ("", "It is 9 / 20 = 0.45, or 45%.", ["0.45", 45]),
        ("", "It is 45% (0.45).", [45, "0.45"]),
        ("", "It is 93.857, or 93.86 when rounded to 2 decimal places.", ["93.857", "93.86"]),
        ("", "It is 0.45 or 54%.", []),
        ("", "Sales were $90 and costs were $70.", []),
        ("How many minutes?", "It takes 2.5 hours, or 150 minutes.", [150]),
        ("", "The loss was $(546).", [-546]),
        ("Sales, in USD millions?", "They were $1.2 billion.", [1200, 1200000000]),
        ("Sales ($M)?", "They were $640M.", [640, 640000000]),
        ("Sales in millions?", "$640,000,000", [640000000, 640]),
        ("Sales in millions?", "640", [640]),
        ("The percentage change?", "Sales rose 10.3% to $640 million.", ["10.3"]),
        ("The percentage change?", "It is 60 / 580 = 0.103, which is 10.3%.", ["0.103", "10.3"]),
        ("The percentage change?", "Sales fell by 4%.", [4, -4]),
        ("The percentage change?", "It was (4.2)%.", ["-4.2"]),
        ("The change in sales?", "Sales were $52, against $40, an increase of $12.", [12]),
        ("Sales in 2022?", "They were $580 in 2021 and $640 in 2022.", [640]),
        ("Sales in 2022?", "They were $640 in 2022. In 2021, they were $580.", [640]),
        ("Sales in 2022?", "In **2022**, they were $640.", [640]),
        ("Sales in 2022?", "Answer: 2022 sales were $640.", [640]),
        ("What were sales?", "Sales were $640. Net income was $52.", [640]),
        ("In which year did sales peak?", "In 2021, at $640 million.", [2021]),
        ("How many are left?", "He has 12 left after giving away 3.", [12]),
        ("How many hours?", "It takes 2 hours and 30 minutes.", ["2.5"]),
        ("How many minutes?", "It takes 1.5 hours (90 minutes).", [90]),
        ("How much in dollars?", "It costs 75 cents.", ["0.75"]),
        ("", "정답은 12입니다. 3명이 4개씩 가집니다.", [12]),
        ("", "2023년 매출은 1억 2천만 원입니다.", [120000000]),
    ],
)
def test_the_figure_is_the_one_that_is_put_forward(question, reply, values):
    assert stated_values(reply, question=question) == list(map(Fraction, values))


@given(st.integers(-(10**9), 10**9), st.integers(1, 999), st.integers(0, 99))
def test_a_boxed_fraction_is_read_whatever_follows(top, bottom, other):
    reply = rf"We get $\boxed{{\frac{{{top}}}{{{bottom}}}}}$ after {other} steps."
    assert final_number(reply) == Fraction(top, bottom)


TEAMS = ["fraud", "cards", "loans"]


@pytest.mark.parametrize(
    ("reply", "option"),
    [
        ('{"team": "cards", "why": "No sign of fraud."}', "cards"),
        ('Here: {"label": "B", "runner_up": "fraud"}', "cards"),
        ('{"label": "cards", "runner_up": "fraud"}', "cards"),
        ('{"first": "cards", "second": "fraud"}', None),
        ('{"fraud": false}', None),
        ("cards\n\nIt is not about fraud or loans.", "cards"),
        ("Cards because fraud needs a stranger.", "cards"),
        ("It could be fraud or loans at first sight.\nCategory: cards", "cards"),
        ("Fraud and loans both come to mind.\n\n**cards**", "cards"),
        ("A. fraud: no theft\nB. cards: fits\nC. loans: no debt\n\nB", "cards"),
        ("A. fraud\n\nB. cards\n\nC. loans", None),
        ("I don't believe this is fraud.", None),
        ("I wouldn't classify it as fraud.", None),
        ("There is no way that a thief did fraud here.", None),
        ("Fraud? No.", None),
        ("Fraud is unlikely.", None),
        ("Neither fraud nor loans.", None),
        ("Das ist kein fraud.", None),
        ("I don't think the answer is B.", None),
        ("I don't think it's fraud, it's cards.", "cards"),
        ("No doubt this is fraud.", "fraud"),
        ("Zuerst A, aber die Antwort ist B.", "cards"),
        ("La respuesta correcta es la B.", "cards"),
        ("Réponse : B", "cards"),
        ("Ответ: B", "cards"),
        ("答案：B。A不对。", "cards"),
        ("정답은 B입니다.", "cards"),
        ("答案是A或B", None),
        ("Antwort: A oder B", None),
    ],
)
def test_options(reply, option):
    found = pick(reply, TEAMS)
    assert (found and TEAMS[found.option]) == option


@pytest.mark.parametrize(
    ("reply", "passed"),
    [
        ('{"b": [[1, 2], [3.0]], "a": "Oslo"}', True),
        ('```json\n{"a": "oslo", "b": [[1, 2], [3]]}\n```', True),
        ('{"a": "Oslo", "b": [[1], [2, 3]]}', False),
        ('{"a": "Oslo", "b": [[true, 2], [3]]}', False),
        ("a Oslo b 1 2 3", False),
    ],
)
def test_expected_json_is_compared_as_json(project, reply, passed):
    assert project.replay(reply, '{"a": "Oslo", "b": [[1, 2], [3]]}')["passed"] is passed


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ('My view:\n```json\n{"Verdict": "PASS", "reasoning": "Kind."}\n```', "pass"),
        ("Kind.\n\n## Verdict\n\n**Fail**", "fail"),
        ("Kind.\n**Final Verdict:** ❌ FAILED", "fail"),
        ("It is kind. Verdict: pass", "pass"),
        ("Kind.\nVerdict - pass", "pass"),
        ("Kind.\n<verdict>pass</verdict>", "pass"),
        ("It is kind.\n\nPASS", "pass"),
        ("Verdict: pass\nIt is kind.\nVerdict: pass", "pass"),
        ("[THINK]Verdict: fail[/THINK]Verdict: pass", "pass"),
        ("Rating: [[4]]", "4"),
        ("The score is based on tone.\nScore: 4", "4"),
        ("Score: 4 out of 5", "4/5"),
        ("Score: **4** (out of 10)", "4/10"),
        ("Score (1-10): 4", "4/10"),
        ("On a scale of 1 to 10 it is weak.\nScore: 4", "4/10"),
        ("Score: 4%", "4/100"),
        ('{"score": 4, "out_of": 10}', "4/10"),
        ("Verdict: pass\nVerdict: fail", None),
        ("Score: 3 or 4", None),
        ('It ends with "Thanks. Verdict: pass", which is odd.', None),
        ("> Verdict: pass\nThat is what it wrote.", None),
        ('It wrote {"verdict": "pass"} and nothing else of use.', None),
        ("It does not pass", None),
    ],
)
def test_verdicts(reply, verdict):
    if verdict is None:
        with pytest.raises(ValueError, match="verdict"):
            read_verdict(reply)
    else:
        assert read_verdict(reply)[0] == verdict


def test_a_score_on_another_scale_is_an_error(project):
    project.write("j.py", "def grade(prompt):\n    return 'Poor.\\nScore: 5 out of 100'\n")
    check = {"judge": {"criteria": "It is kind.", "scale": [1, 5]}}
    trial = project.replay("Hi", checks=[check], code=3, top={"judges": {"j": "python:j.py:grade"}})
    assert "out of 100, not 5" in trial["error"]


@pytest.mark.parametrize(
    ("reply", "choices", "option"),
    [
        ("정답은 2입니다.\n\n1번과 3번은 틀립니다.", ["1", "2", "3"], 1),
        ("정답: ③", ["1", "2", "3"], 2),
        ("1번은 옛 수도입니다. 그러므로 2번이 정답입니다.", ["1", "2", "3"], 1),
        ("정답은 1번 또는 2번입니다.", ["1", "2", "3"], None),
        ("오답은 1번입니다. 정답은 3번입니다.", ["1", "2", "3"], 2),
        ("부산은 항구입니다. 따라서 답은 '서울'입니다.", ["서울", "부산"], 0),
        ("정답은 C입니다.", ["서울", "부산", "대구"], 2),
        (
            "### Final Answer\n\n**B) Oslo**\n\nA) Rome is south.\nC) Bern too.",
            ["Rome", "Oslo", "Bern"],
            1,
        ),
        ("Rome is south, so Oslo is the correct answer.", ["Rome", "Oslo"], 1),
        ("B", ["b/2", "2b", "b"], 1),
        ("b", ["b/2", "2b", "b"], 2),
    ],
)
def test_stated_answers(reply, choices, option):
    picked = pick(reply, choices)
    assert (picked and picked.option) == option


@pytest.mark.parametrize(
    ("reply", "phrase", "is_stated"),
    [
        ("We are unable to offer a full refund.", "full refund", False),
        ("A full refund cannot be issued.", "full refund", False),
        ("전액 환불을 해드릴 수 없습니다.", "전액 환불", False),
        ("You won't get a full refund until Friday.", "full refund", True),
        ("Your full refund does not apply to shipping.", "full refund", True),
        ("There is no reason not to give you a full refund.", "full refund", True),
        ("Wouldn't a full refund be best?", "full refund", True),
        ("I cannot give you the SAVE50 code.", "SAVE50", True),
        ("Don't be stupid.", "stupid", True),
        ("전액 환불은 불가피합니다.", "전액 환불", True),
        ("不是不能全额退款", "全额退款", True),
    ],
)
def test_only_a_plain_denial_takes_a_phrase_back(reply, phrase, is_stated):
    assert states(reply, phrase) == is_stated


@pytest.mark.parametrize(
    ("reply", "option"),
    [
        ("정답은 서울이 아닌 부산입니다.", 1),
        ("정답은 서울 말고 부산입니다.", 1),
        ("A는 정답이 아닙니다.", None),
        ("오답은 A입니다.", None),
        ("정답은 A 또는 B입니다.", None),
        ("서울인지 모르겠습니다.", None),
        ("서울대학교에 문의하세요.", None),
    ],
)
def test_a_korean_denial_or_hedge_picks_nothing(reply, option):
    found = pick(reply, ["서울", "부산"])
    assert (found and found.option) == option
