import json
from itertools import product

import jsonschema
import pytest

CITIES = ["Bern", "Rome", "Oslo", "Riga", "Kyiv", "Lima", "Doha", "Suva", "Apia", "Baku"]


@pytest.mark.parametrize(
    ("output", "expected", "passes"),
    [
        ("The  North Sea!", "north sea", True),
        ("“Oslo”", "Oslo", True),
        ("**Oslo**.", "Oslo", True),
        ("Porto", ["Lisbon", "Porto"], True),
        ("[7.25]", "7.25", True),
        ("[7.25]", "725", False),
        ("-3", "3", False),
        (".5", "5", False),
        ("3/4", "34", False),
        ("1,000", "1000", True),
        ("3,50", "350", False),
        ("10²", "102", False),
        ("50%", "50", False),
        ("C#", "C", False),
        ("C++", "C", False),
        ("x = 1", "x != 1", False),
        ("A-", "A", False),
        ("(A)", "(B)", False),
        ("(A)", "a", True),
        ("?", "A", False),
        ("?", "!", False),
        ("Vitamin A", "Vitamin", False),
        ("card arrival", "card_arrival", True),
        ("U.S.", "US", True),
        ("Ma\u0301laga", "Málaga", True),
        ("GRÖSSE", "größe", True),
        ("１２", "12", True),
        ("好。", "好", True),
        ("−9", "-9", True),
        ("कि", "की", False),
        ("buyer pays seller", "seller pays buyer", False),
        ("red red red red", "red", False),
    ],
)
def test_match(project, output, expected, passes):
    trial = project.replay(output, expected)
    assert (trial["checks"][0]["name"], trial["passed"]) == ("match", passes)


@pytest.mark.parametrize(
    ("output", "passes"), [(" Málaga\n", True), ("málaga", False), ("Ma\u0301laga", False)]
)
def test_exact_stays_strict(project, output, passes):
    assert project.replay(output, "Málaga", ["exact"])["passed"] is passes


@pytest.mark.parametrize(
    ("output", "picked"),
    [
        ("Final answer: __C__", "Oslo"),
        (r"\boxed{C}", "Oslo"),
        (r"So we get $\boxed{\text{C}}$.", "Oslo"),
        ("[c]", "Oslo"),
        ("C) Oslo", "Oslo"),
        ("C.", "Oslo"),
        ("oslo", "Oslo"),
        ("It has to be Oslo, given the fjord.", "Oslo"),
        ("Not Rome; the answer is Oslo.", "Oslo"),
        ("It is Oslo, not Rome.", "Oslo"),
        ("Oslo. Rome is too far south.", "Oslo"),
        ("C\n\nB would be wrong because of the fjord.", "Oslo"),
        ('{"answer": "C"}', "Oslo"),
        ("The answer is A because of the bears.", "Bern"),
        ("A hard one, I pick F.", "Lima"),
        ("Answer: D. Hmm, no. Answer: C", "Oslo"),
        ("Answer: Cannot tell", None),
        ("Answer: D. No, wait. Answer: unsure", None),
        ("Answer: DC", None),
        ("Answer: A or B", None),
        ("I do not know.", None),
        ("The answer is a mystery.", None),
        ("Oslo or Rome", None),
        ("Either Oslo or Rome.", None),
        ("It is not Oslo.", None),
        ("A. Oslo", None),
        ("A. Bern\nB. Rome\nC. Oslo", None),
        ("Romeo", None),
        ("I cannot determine whether this is Oslo", None),
        ("A non-Oslo city", None),
        ("City: Oslo\nReason: Rome has no fjord", "Oslo"),
        ("Z", None),
    ],
)
def test_choice(project, output, picked):
    trial = project.replay(output, picked or "Riga", choices=CITIES)
    assert trial["passed"] is (picked is not None)
    assert trial["failure"] == (None if picked else "unreadable answer")


@pytest.mark.parametrize(
    ("choices", "output", "expected", "passes"),
    [
        (["card", "card_arrival"], "It is about card arrival", "card_arrival", True),
        (["yes", "no"], "Yes, there is no doubt.", "yes", True),
        (["yes", "no"], "Nobody knows", "no", False),
        (["B", "A"], "A", "A", True),
        (["B", "A"], "B", "A", False),
        (["3", "3.5", "-3"], "I get 3.5 here", "3.5", True),
        (["3", "4"], "I get -3 here", "3", False),
        (["C", "C#", "Go"], "I would use C# here", "C#", True),
        (["iron", "cork"], "cork", "(B)", True),
        (["猫", "狗"], "这是狗。", "狗", True),
    ],
)
def test_choice_prefers_an_options_text(project, choices, output, expected, passes):
    assert project.replay(output, expected, choices=choices)["passed"] is passes


@pytest.mark.parametrize(
    ("output", "expected", "passes"),
    [
        ("128", "8", False),
        ("14", "-14", False),
        ("6", "6.5", False),
        ("€4,350.00", "4350", True),
        (r"\$4350", "4350", True),
        ("It is 4350, I think, roughly.", "4350", True),
        ("From 80 it fell 35%", "35", True),
        ("From 80 it fell 35%", "80", False),
        ("It costs 18.00", "18", True),
        ("3 crates of 400 make 1,200 bolts.", "The answer is 1200.", True),
        ("a loss of -$5", "-5", True),
        ("pages 10-12", "12", True),
        (r"\frac{3}{4}", "0.75", True),
        ("1.5e3", "1500", True),
        ("5 m²", "5", True),
        ("1 000", "1000", True),
        ("1 1/2", "1.5", True),
        ("3,50", "50", False),
        ("9007199254740993", "9007199254740992", False),
        ("no idea", "0", False),
        ("42. Confidence: 90%", "42", True),
    ],
)
def test_number(project, output, expected, passes):
    assert project.replay(output, expected, ["number"])["passed"] is passes


@pytest.mark.parametrize(
    ("output", "expected", "check", "passes"),
    [
        ("3.15", "3.14", {"number": {"tolerance": 0.01}}, True),
        ("3.16", "3.14", {"number": {"tolerance": 0.01}}, False),
        ("1.003,5 €", "1003,50", {"number": {"decimal": ","}}, True),
        ("Refund in 30 days", None, {"contains": "30 days"}, True),
        ("Refund in 30 days", None, {"contains": "refund"}, False),
        ("Refund", None, {"contains": {"text": "REFUND", "ignore_case": True}}, True),
        ("red", None, {"contains": ["red", "blue"]}, False),
        ("red", None, {"not_contains": ["red", "blue"]}, False),
        ("green", None, {"not_contains": ["red", "blue"]}, True),
        ("It is Oslo", "Oslo", "contains", True),
        ("Yes, at high tide", "Yes", "starts_with", True),
        ("Nobody knows", "No", "starts_with", False),
        ("3.5 knots", None, {"starts_with": "3"}, False),
        ("Order A-17", None, {"regex": r"[A-Z]-\d+"}, True),
        ("Order A-17", None, {"not_regex": r"\d"}, False),
        ('{"a": [1]}', None, "json", True),
        ('{"a": NaN}', None, "json", False),
        ('```json\n{"a": 1}\n```', None, "json", False),
        ("[" * 100_000, None, "json", False),
        ('{"n": 3}', None, {"json_schema": {"properties": {"n": {"maximum": 5}}}}, True),
        ('{"n": 7}', None, {"json_schema": {"properties": {"n": {"maximum": 5}}}}, False),
        ("Rome", "Oslo", "not_match", True),
        ("q", None, {"not_contains": "{{ input }}"}, False),
        ("{{ 6*7 }}", None, {"contains": "{{ 6*7 }}"}, True),
        ("no idea", "5", "not_number", False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_checks_with_arguments(project, output, expected, check, passes):
    assert project.replay(output, expected, [check])["passed"] is passes


def test_a_schema_can_be_a_file_and_keeps_its_types_in_yaml(project):
    project.write("order.json", '{"required": ["id"]}')
    project.write(
        "seatrial.yaml",
        """
        scenarios:
          qa:
            checks:
              - json_schema: order.json
              - json_schema: {properties: {id: {const: 7}}, additionalProperties: false}
            cases:
              - {input: a, out: '{"id": 7}'}
              - {input: b, out: '{"id": "7"}'}
              - {input: c, out: '{}'}
        """,
    )
    project("run", "-t", "replay:out")
    assert [trial["passed"] for trial in project.trials()] == [True, False, False]


@pytest.mark.parametrize("others", [True, False, {"type": "boolean"}])
def test_patterns_for_keys_mean_what_they_do_in_jsonschema(project, others):
    schema = {
        "properties": {"id": {"type": "integer"}},
        "patternProperties": {"^x-": {"type": "string"}, "id$": {"enum": [1, "a"]}},
        "additionalProperties": others,
    }
    pairs = product(["id", "x-id", "x-name", "name"], [1, 2, "a", "b", True])
    values = [*({key: value} for key, value in pairs), {"id": 1, "x-a": "b", "c": 1}, ["x-a"], 3]
    cases = [{"input": str(value), "out": json.dumps(value)} for value in values]
    project.suite(cases, "replay:out", checks=[{"json_schema": schema}])
    project("run")
    is_valid = jsonschema.Draft202012Validator(schema).is_valid
    assert [trial["passed"] for trial in project.trials()] == [*map(is_valid, values)]


def test_a_schema_reference_is_never_fetched(project, server):
    trial = project.replay("{}", checks=[{"json_schema": {"$ref": server.url}}], code=3)
    assert "Only references within the schema" in trial["error"]
    assert server.requests == []


@pytest.mark.parametrize(
    ("output", "failure"),
    [
        ("<think>Perhaps Bern</think>Vienna", None),
        ("Perhaps Bern</think>Vienna", None),
        ("<think>Perhaps Vienna", "unfinished reasoning"),
        ("<think>Vienna</think>", "empty reply"),
    ],
)
def test_reasoning_is_hidden_from_checks_and_kept_in_the_record(project, output, failure):
    trial = project.replay(output, "Vienna", [{"not_contains": "Bern"}])
    assert (trial["failure"], trial["output"]) == (failure, output)


def test_an_empty_reply_is_wrong_even_if_it_breaks_no_ban(project):
    assert project.replay(" ", checks=[{"not_contains": "sorry"}, "no_leaks"])["score"] == 0


def test_extract_takes_the_last_match_and_feeds_only_checks_that_read_expected(project):
    reply = "Team: cards\nOn second thought:\nTeam: billing"
    assert project.replay(reply, "billing", [{"contains": "second"}], extract="Team: (.*)")[
        "passed"
    ]
    missed = project.replay("billing", "billing", extract="Team: (.*)")
    assert (missed["score"], missed["failure"]) == (0, "unreadable answer")


def test_the_scenarios_checks_come_first_and_the_lowest_decides(project):
    case = {"input": "q", "out": "Oslo", "expected": "Oslo", "checks": [{"contains": "Rome"}]}
    project.suite([case], "replay:out", checks=["no_leaks"])
    project("run")
    (trial,) = project.trials()
    assert [check["name"] for check in trial["checks"]] == ["no_leaks", "contains", "match"]
    assert trial["score"] == 0


def test_a_scenarios_check_can_use_each_cases_variables(project):
    cases = [{"input": n, "order": "A.1", "out": out} for n, out in enumerate(["A.1", "AX1"])]
    project.suite(cases, "replay:out", checks=[{"regex": "^{{ order }}$"}])
    project("run")
    assert [trial["passed"] for trial in project.trials()] == [True, False]


@pytest.mark.parametrize(
    ("output", "expected", "score"),
    [
        ("red red red red", "red", 0.4),
        ("订单已经发货", "订单已经发货", 1),
        ("订单尚未发货", "订单已经发货", 2 / 3),
        ("สวัสดี", "สวัสดี", 1),
        ("माल भेजा गया", "माल नहीं भेजा", 2 / 3),
    ],
)
def test_f1(project, output, expected, score):
    assert project.replay(output, expected, ["f1"])["score"] == pytest.approx(score)


class TestPython:
    def check(self, project, body, arguments="output", check="checks.py:tone", **options):
        project.write("checks.py", f"def tone({arguments}):\n    return {body}\n")
        return project.replay("Hello", checks=[{"python": check}], **options)

    def test_a_graded_check_is_worth_its_score(self, project):
        trial = self.check(project, "0.02")
        assert (trial["score"], trial["passed"]) == (0.02, False)
        assert project("show", "--json").value("tone") == 0.02

    def test_with_a_min_it_is_worth_one_or_nothing(self, project):
        assert (
            self.check(project, "0.3", check={"use": "checks.py:tone", "min": 0.25})["score"] == 1
        )
        assert self.check(project, "0.8", check={"use": "checks.py:tone", "min": 0.9})["score"] == 0

    @pytest.mark.parametrize("body", ["(False, 'curt')", "{'passed': False, 'reason': 'curt'}"])
    def test_it_can_give_a_reason(self, project, body):
        assert self.check(project, body)["checks"][0]["reason"] == "curt"

    def test_asking_for_expected_replaces_the_default_check(self, project):
        trial = self.check(project, "output[0] == expected[0]", "output, expected", expected="Hi")
        assert [(c["name"], c["passed"]) for c in trial["checks"]] == [("python", True)]

    @pytest.mark.parametrize(
        "body", ["float('nan')", "float('inf')", "None", "'false'", "2", "1/0"]
    )
    def test_anything_else_is_an_error_and_never_a_pass(self, project, body):
        trial = self.check(project, body, code=3)
        assert (trial["score"], trial["passed"]) == (None, None)
        assert "check tone" in trial["error"]
        assert project("show", "--json").run["errors"] == 1

    def test_a_negated_check_that_fails_to_run_is_an_error(self, project):
        project.write("checks.py", "def promises(output):\n    raise ConnectionError\n")
        trial = project.replay("Hi", checks=[{"not_python": "checks.py:promises"}], code=3)
        assert trial["passed"] is None


@pytest.mark.parametrize(
    ("output", "check", "passes"),
    [
        ("Sorry!", {"not_contains": ["sorry"]}, False),
        ("Sorry!", {"not_starts_with": "sorry"}, False),
        ("Sorry!", {"not_contains": {"text": "sorry", "ignore_case": False}}, True),
        ("Sorry!", {"contains": "sorry"}, False),
        ("as an ai, no", {"not_contains": "As an AI"}, False),
        ("She said so", {"not_contains": "AI"}, True),
        ("41112222", {"not_contains": "4111"}, False),
        ("Within 130 days", {"contains": "30 days"}, False),
        ("Within 130 days", {"contains": {"text": "30 days", "whole_numbers": False}}, True),
        ("Not 130 days but **30** days.", {"contains": "30 days"}, True),
        ("It is $30.50", {"contains": "$30"}, False),
        ("It is $30,000", {"contains": "$30"}, False),
        ("It is $30.00.", {"contains": "$30"}, True),
        ("In 1,5 Tagen", {"contains": "5 Tagen"}, False),
        ("At 09:30", {"contains": "9:30"}, True),
        ("[1,2,3]", {"contains": "2"}, True),
    ],
)
def test_bans_ignore_case_and_numbers_are_whole(project, output, check, passes):
    assert project.replay(output, checks=[check])["passed"] is passes


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("date", "2026-04-03", "next week"),
        ("date", None, "2026-02-30"),
        ("time", "00:00:00Z", "25:00:00"),
        ("date-time", "2026-04-03T10:00:00", "2026-04-03"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123"),
        ("ipv4", "192.0.2.1", "192.0.2.256"),
        ("ipv6", "2001:db8::1", "192.0.2.1"),
        ("email", "ann@example.com", "ann at example.com"),
        ("uri", "https://example.com/a?b", "example.com"),
    ],
)
def test_a_schemas_formats_are_checked(project, name, right, wrong):
    rows = [{"input": str(each), "out": json.dumps([each])} for each in (right, wrong)]
    project.suite(rows, "replay:out", checks=[{"json_schema": {"items": {"format": name}}}])
    project("run")
    assert {t["input"]: t["passed"] for t in project.trials()} == {str(right): True, wrong: False}


@pytest.mark.parametrize(
    ("expected", "reply", "passes"),
    [
        ("640", "It was $640 million.", True),
        ("$640 million", "640", True),
        ("640000000", "It was $0.64 billion.", True),
        ("640", "It was $640 billion.", False),
    ],
)
def test_a_number_is_in_the_unit_that_was_asked_for(project, expected, reply, passes):
    case = {"input": "Sales, in USD millions?", "expected": expected, "out": reply}
    project.suite([case], "replay:out", checks=["number"])
    project("run")
    assert project.trials()[0]["passed"] is passes
