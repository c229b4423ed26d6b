"""Personal data in the cases that `sample` and `add` make. Nobody here is real."""

import json

import pytest


def case_of(project, line, *options):
    project.write("log.jsonl", json.dumps(line))
    project("sample", "log.jsonl", "-o", "case.jsonl", *options)
    return json.loads(project.read("case.jsonl"))


@pytest.mark.parametrize(
    ("text", "replaced"),
    [
        ("Send it to Priya Raghunathan today", "Send it to Alex Doe today"),
        ("Ask Zorka M. Quill, then Quill's boss", "Ask Alex Doe, then Doe's boss"),
        ("Tell Jürgen van Brakel and Petra van Brakel", "Tell Alex Doe and Sam Doe"),
        ("Is Ilka Sorokinova there?", "Is Alex Doe there?"),
        ("text sarah that the bill is due", "text Alex that the bill is due"),
        ("my name is tadhg", "my name is Alex"),
        ("My son Mark asks: mark it as paid", "My son Alex asks: mark it as paid"),
        ("Alex and Maria", "Sam and Robin"),
        ("I live at 12 Elm Street, Leeds LS1 4AB.", "I live at 1 Example Street."),
        ("Born on 3 March 1985, passport X9912345", "Born on 1970-01-01, passport X0000001"),
    ],
)
def test_personal_data_gets_a_stand_in(project, text, replaced):
    assert case_of(project, {"input": text})["input"] == replaced


@pytest.mark.parametrize(
    "text",
    [
        "Will my Bill Payment reach Morgan Stanley in May?",
        "Don't mark the Grace Period as over. Frank answers, please.",
        "Flights from Austin to San Francisco, Geneva or St. Louis",
        "My MacBook and Apple Pay fail at McDonalds and the Helen Keller Hospital",
        "Hi, my name is wrong on the card. A. Paris B. London",
        "Order 12345678 of 2024-03-01 cost 1,200",
    ],
)
def test_words_places_products_and_companies_stay(project, text):
    assert case_of(project, {"input": text})["input"] == text


def test_a_value_has_one_stand_in_throughout_a_case(project):
    line = {
        "input": "Maria here, born 3 March 1985, passport 551234567. 12 Elm Street, Leeds LS1 4AB",
        "reply": "Dear Ms Schmidt: 551234567 goes to MARIA SCHMIDT, 12 Elm Street",
        "expected": "1985-03-03",
        "customer_name": "Maria Schmidt",
        "dob": "1985-03-03",
    }
    assert case_of(project, line, "--keep", "customer_name", "--keep", "dob") == {
        "input": "Alex here, born 1970-01-01, passport X0000001. 1 Example Street",
        "draft": "Dear Ms Doe: X0000001 goes to Alex Doe, 1 Example Street",
        "expected": "1970-01-01",
        "customer_name": "Alex Doe",
        "dob": "1970-01-01",
        "origin": "real",
    }


def test_many_people_stay_apart(project):
    people = "Anna, Boris, Carlos, Daniel, Emma, Fatima, Greta, Hassan, Igor, Julia"
    replaced = case_of(project, {"input": people})["input"].split(", ")
    assert len(set(replaced) - set(people.split(", "))) == 10


def test_add_spares_what_is_public_and_lint_minds_only_leaks(project):
    cases = [{"input": "Maria Schmidt of 12 Elm Street, born 1985-03-03", "expected": "a"}]
    project.suite(cases, top={"public": ["Albert Einstein", "5 High Street"]})
    assert "Personal data" not in project("lint").stdout
    text = "Did Albert Einstein or Emma Jones, of 9 Mill Road, see 5 High Street? 王伟说"
    said = project("add", text, "--expected", "no", "--name", "王伟").stdout
    assert "Replaced: address 1, name 2." in said
    added = "Did Albert Einstein or Sam Roe, of 1 Example Street, see 5 High Street? Alex说"
    assert added in project.read("seatrial.yaml")
