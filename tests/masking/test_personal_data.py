"""Personal data is planted in every place, and looked for in all that is committed or posted."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.masking import alias, mask, places_of_masks, unmasked
from seatrial.model.suite import Case
from seatrial.perturb.noise import Fillers, LetterCase, Mixed, Spacing, Typos

EMAIL = "ann.lee@mailbox.org"
CARD = "4532 0151 1283 0366"
STREET = "42 Larkspur Lane"
BORN = "14 March 1987"
PASSPORT = "X4821937"
PERSON = f"Ann, born on {BORN}, lives at {STREET}, Leeds LS1 4AB. Passport no. {PASSPORT}."
PLANTED = ("ann.lee", "mailbox.org", "0151 1283", "Larkspur", "March 1987", PASSPORT, "LS1 4AB")
REPORTS = ("--markdown", "out/gate.md", "--junit", "out/gate.xml", "--html", "out/gate.html")


def assert_clean(project, *outcomes):
    files = [project.path / "seatrial.baseline.jsonl", *(project.path / "out").rglob("*.*")]
    texts = {file.name: file.read_text("utf-8") for file in files}
    texts |= {f"output {number}": each.text for number, each in enumerate(outcomes)}
    assert [(name, each) for name, text in texts.items() for each in PLANTED if each in text] == []


def every_report(project, code):
    return [
        project("gate", "--json", "-v", *REPORTS, code=code),
        project("report", "--format", "card", "-o", "out/record.md"),
        project("report", "--format", "card", "-o", "out/record.html"),
        project("history", "--json", "--html", "out/history.html"),
        project("why"),
    ]


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        (
            PERSON,
            "Ann, born on [masked birth date], lives at [masked address]. "
            "Passport no. [masked id].",
        ),
        ('{"date_of_birth": "1987-03-14"}', '{"date_of_birth": "[masked birth date]"}'),
        ('{"pin": "4839", "spin": 120}', '{"pin": "[masked id]", "spin": 120}'),
        ("My PIN is 4839, CVV: 123", "My PIN is [masked id], CVV: [masked id]"),
        ("/reset?to=ann%40mailbox.org&n=1", "/reset?to=[masked email]&n=1"),
        ("DOB: 3/14/87", "DOB: [masked birth date]"),
        ("March 14th, 1987 is my birthday", "[masked birth date] is my birthday"),
        ("geboren am 14.03.1987", "geboren am [masked birth date]"),
        (
            "Send it to 1600 Pennsylvania Ave NW, Washington, DC 20500.",
            "Send it to [masked address].",
        ),
        ("Flat 2, 10 Downing Street, London SW1A 2AA", "[masked address]"),
        ("i moved to 221b baker street last week", "i moved to [masked address] last week"),
        ("Ich wohne in der Hauptstraße 5, 10115 Berlin.", "Ich wohne in der [masked address]."),
        ("au 12 rue de la Paix, 75002 Paris", "au [masked address]"),
        ("Calle Mayor 10", "[masked address]"),
        ("PO Box 1234", "[masked address]"),
        ("My driver's licence is D123-4567-8901.", "My driver's licence is [masked id]."),
        ("NI number QQ 12 34 56 C please", "NI number [masked id] please"),
        ("CPF 123.456.789-09", "CPF [masked id]"),
    ],
)
def test_details_are_masked(text, safe):
    assert mask(text) == safe


@pytest.mark.parametrize(
    "text",
    [
        "Your order 12345678 ships on 14 March 2027, in 3 to 5 days.",
        "It is 5 minutes down the road, and 2 km from the main street.",
        "A passport costs $130.00, and takes 6 weeks.",
        "Invoice 2040 is due on 2027-01-31: 1,250.00 EUR.",
        "accuracy (qa) went from 1.000 to 0.867",
        "The 2 Way Switch and the 64 GB Flash Drive are in stock.",
    ],
)
def test_other_numbers_and_dates_are_left_alone(text):
    assert mask(text) == text


@given(st.lists(st.sampled_from([EMAIL, CARD, STREET, f"born {BORN}", "and", "12", "ok"])))
def test_masking_twice_is_masking_once_and_the_source_undoes_it(parts):
    text = "; ".join(parts)
    assert mask(mask(text)) == mask(text)
    assert alias(alias(text)) == alias(text)
    assert unmasked(mask(text), places_of_masks(text, f"> {text}"), f"> {text}") == text


@pytest.mark.parametrize(
    "body",
    [
        f"raise ValueError('no account for {EMAIL} with {CARD}')",
        f"return 'x' * 45 + ' {EMAIL} ' + 'y' * 280 + ' {CARD}'",
        f"return {PERSON!r}",
        f"return {{'output': 'no', 'sources': [{EMAIL!r}], 'metadata': {{'of': {PERSON!r}}}}}",
        f"return dict(output='', tool_calls=[dict(name='a', arguments=dict(to={STREET!r}))])",
    ],
)
def test_what_a_target_says_or_raises(project, numbered, body):
    project.suite(numbered(6))
    project.app("return 'yes'")
    project.accept()
    project.app(body)
    outcomes = every_report(project, None)
    assert outcomes[0].code in (1, 3)
    assert_clean(project, *outcomes, project("accept", code=None))


def test_what_a_suite_holds(project):
    people = [EMAIL, "bob.ray@mailbox.org", STREET]
    cases = [
        {"id": f"{n}.{EMAIL}", "input": f"{n}: {PERSON} {EMAIL}, {CARD}", "expected": "yes"}
        | {"customer": people[n % 3], "tags": [people[n % 2]], "risk": f"{EMAIL} is upset"}
        for n in range(30)
    ]
    target = {"use": "python:app.py:answer", "config": {"owner": EMAIL}}
    rule = {"metric": "accuracy", "slice": {"customer": EMAIL}, "min": 0.9}
    system = f"Escalate to {EMAIL}, or write to {STREET}."
    project.suite(cases, target, {"gate": {"rules": [rule]}}, system=system, group_by=["customer"])
    project.app("return 'yes'")
    project("run")
    project("accept", "--reason", f"{EMAIL} asked for it")
    lines = list(map(json.loads, project.read("seatrial.baseline.jsonl").splitlines()[1:]))
    assert len({line["labels"]["customer"] for line in lines}) == 3
    unchanged = project("gate", "--json").json
    assert unchanged["warnings"] == unchanged["notes"] == unchanged["configuration_changes"] == []
    project("accept", "--case", f"0.{EMAIL}")
    assert len(project.read("seatrial.baseline.jsonl").splitlines()) == 31

    project.app("return 'yes' if int(re.search(r'\\d+(?=: Ann)', text)[0]) % 3 else 'no'")
    outcomes = every_report(project, 1)
    assert len(outcomes[0].json["breaks"]) == 10
    assert_clean(project, *outcomes)


@pytest.fixture
def extractor(project):
    """An extractor of addresses, which is accepted with one of its 20 cases wrong."""
    streets = [f"{n + 10} Larkspur Lane" for n in range(20)]
    cases = [
        {"id": f"c{n}", "input": f"Ship to {s}.", "expected": s} for n, s in enumerate(streets)
    ]
    cases[0]["expected"] = "1 Other Road"
    project.suite(cases)
    project.app("return text[8:-1]")
    project.accept()
    return cases


def test_an_extractor_of_addresses_is_masked_and_gated(project, extractor):
    assert "Larkspur" not in project.read("seatrial.baseline.jsonl")
    outcome = project("gate", "--json")
    assert (outcome.value("leak_rate"), outcome.json["flips"]) == (0, [])
    project.app("return text[8:-1].replace('1', '7')")
    blocked = project("gate", code=1)
    assert "which differ in what is masked" in blocked.text
    assert "Larkspur" not in blocked.text
    assert "77 Larkspur Lane" in project("show", "--case", "c1").text


def test_masked_replies_are_scored_again_by_new_checks(project, extractor):
    project.suite(extractor, top={"version": 2}, checks=["exact"])
    outcome = project("gate", "--json")
    change = outcome.change("accuracy")
    assert (change["baseline"], change["value"], change["n"]) == (0.95, 0.95, 20)
    project.app("return text[8:-1].replace('1', '7')")
    assert len(project("gate", "--json", code=1).json["breaks"]) == 10


SECRET = "Zq7x4Lm9Pw2Vt8Rk5Hn3"


@pytest.mark.parametrize(
    "settings",
    [
        {"use": f"URL/hooks/{SECRET}"},
        {"use": f"URL?appid={SECRET}"},
        {"use": "URL", "body": {"q": "{{ input }}", "licence": SECRET}},
        {"use": "URL", "headers": {"X-Model": SECRET}},
        {"use": "URL", "config": {"db_login": SECRET[:7]}},
        {"use": "URL", "config": {"warehouse": {"account": SECRET}}},
        {"use": "URL", "config": {"hook": f"https://example.com/{SECRET}"}},
    ],
)
def test_a_setting_of_any_name_is_a_digest_whose_change_is_seen(
    project, server, numbered, settings
):
    server.reply = lambda request: {"output": "yes"}
    written = json.dumps(settings).replace("URL", server.address)
    project.suite(numbered(4), json.loads(written))
    project.accept()
    assert project("gate", "--json").json["configuration_changes"] == []
    project.suite(numbered(4), json.loads(written.replace("Zq7x", "Zq8x")))
    outcome = project("gate", "--json", *REPORTS)
    assert len(outcome.json["configuration_changes"]) == 1
    assert b"x4Lm" not in outcome.text.encode() + project.stored_text()


@pytest.mark.parametrize("password", ["correcthorsebat", "sunflowers"])
@pytest.mark.parametrize("body", ["return", "raise ValueError"])
def test_a_password_of_letters_alone(project, monkeypatch, numbered, password, body):
    monkeypatch.setenv("DB_PASSWORD", password)
    project.suite(numbered(4))
    project.app("return 'yes'")
    project.accept()
    project.app(f"{body}('cannot log in with ' + os.environ['DB_PASSWORD'])")
    said = project("gate", *REPORTS, code=None).text + project("accept", code=None).text
    assert password.encode() not in said.encode() + project.stored_text()


@pytest.mark.parametrize("noise", [Typos(1), Mixed(), Spacing(1), Fillers(1), LetterCase()])
@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("Please send it to 12 Elmwood Street today", "12"),
        ("please send it to 48 maple grove drive", "48"),
        ("I was born on 3 March 1985, can I join?", "1985"),
        (f"My passport number is {PASSPORT}", PASSPORT),
    ],
)
def test_noise_does_not_get_personal_data_past_the_mask(noise, text, private):
    variants = [noise.variants(Case(text), str(seed))[0].case.input for seed in range(50)]
    assert [each for each in variants if private in mask(each)] == []


@pytest.mark.parametrize(
    "start",
    [
        *("sk-", "sk_live_", "rk_test_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        *("glpat-", "xoxb-", "AIza", "hf_", "ya29.", "gsk_", "xai-", "pplx-", "nvapi-", "ABSK"),
        *("bedrock-api-key-", "eyJabcdefgh.eyJabcdefgh.", "-----BEGIN PRIVATE KEY-----"),
    ],
)
def test_each_kind_of_key_is_masked_wherever_its_start_stands(start):
    for before in ("", "A box of 9, Jo-Ann_x: "):
        assert mask(f"{before}{start}{'q7Zr2' * 7}") == f"{before}[masked key]"
