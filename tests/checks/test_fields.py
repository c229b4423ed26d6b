import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.text.dates import dates_in
from seatrial.text.objects import json_in

A, B = {"sku": "a", "n": 1}, {"sku": "b", "n": 2}
DAY = {"v": "2026-04-03"}


@pytest.mark.parametrize(
    ("expected", "got", "ways", "reason"),
    [
        ({"v": "Acme Ltd."}, {"v": " acme  LTD"}, None, None),
        ({"v": "a@b.com"}, {"v": "a@bcom"}, None, "v is"),
        ({"v": "Acme"}, {"v": "acme"}, {"v": "exact"}, "v is"),
        ({"v": "The Acme, Ltd"}, {"v": "acme ltd"}, {"v": "match"}, None),
        ({"v": 3, "w": 4}, {"w": 4.0, "v": "3"}, None, None),
        ({"v": 1234.5}, {"v": "1.234,50 €"}, None, None),
        ({"v": 12}, {"v": "11 or 12"}, None, "v is"),
        ({"v": 5}, {"v": -5}, None, "v is"),
        ({"v": "007"}, {"v": 7}, None, "v is"),
        ({"v": "1.10"}, {"v": "1.1"}, None, "v is"),
        ({"v": "130"}, {"v": "130.00"}, None, None),
        ({"v": "$12.50"}, {"v": "12.5"}, None, None),
        ({"v": "$130"}, {"v": "€130"}, None, "v is"),
        ({"v": "INV 42"}, {"v": "42"}, None, "v is"),
        ({"v": 130}, {"v": "130%"}, None, "v is"),
        ({"v": 19}, {"v": "19%"}, {"v": "number"}, None),
        ({"v": 1234}, {"v": "12 34"}, None, "v is"),
        ({"v": 1234}, {"v": "1 234"}, None, None),
        ({"v": True}, {"v": 1}, None, "v is"),
        ({"v": 0}, {"v": False}, None, "v is"),
        ({"v": 0}, {}, None, "v is missing"),
        ({"v": 10.0}, {"v": 10.01}, {"v": {"tolerance": 0.01}}, None),
        ({"v": 10.0}, {"v": 10.02}, {"v": {"tolerance": 0.01}}, "v is"),
        (DAY, {"v": "Friday, April 3rd 2026"}, {"v": "date"}, None),
        (DAY, {"v": "3. April 2026"}, None, "v is"),
        (DAY, {"v": "March 4, 2026"}, {"v": "date"}, "v is"),
        (DAY, {"v": "03/04/2026"}, {"v": "date"}, "could be two dates"),
        (DAY, {"v": "03/04/2026"}, {"v": {"date": "dmy"}}, None),
        (DAY, {"v": "03/04/2026"}, {"v": {"date": "mdy"}}, "v is"),
        ({"v": "a", "w": None}, {"v": "a", "x": None}, None, None),
        ({"v": "a", "w": None}, {"v": "a", "w": "b"}, None, "not nothing"),
        ({"v": "a"}, {"v": "a", "x": 1}, None, "x should not be there"),
        ({"v": "a"}, {"v": "a", "x": 1}, {"*": "ignore"}, None),
        ({"v": "a", "x": 2}, {"v": "a", "x": 1}, {"x": "ignore"}, None),
        ({"o": {"v": "a"}}, {"o": {"v": "b"}}, None, "o.v is"),
        ({"o": {"v": "a"}}, {"o": "a"}, None, "o is"),
        ({"o": DAY}, {"o": {"v": "3 avril 2026"}}, {"o": {"v": "date"}}, None),
        ({"l": [A, B]}, {"l": [B, A]}, None, "l[0].sku is"),
        ({"l": [A, B]}, {"l": [B, A]}, {"l": {"match_by": "sku"}}, None),
        ({"l": [A, B]}, {"l": [B]}, {"l": {"match_by": "sku"}}, "l[a] is missing"),
        ({"l": [A]}, {"l": [A, A]}, {"l": {"match_by": "sku"}}, "not nothing"),
        ({"l": [A]}, {"l": [A | {"n": 1.1}]}, {"l[*].n": {"tolerance": 0.2}}, None),
        ({"l": ["x", "y"]}, {"l": ["Y", "x"]}, {"l": "any_order"}, None),
        ({"l": ["x"]}, {"l": ["x", None]}, None, "l has 2 items"),
    ],
)
def test_a_field_is_compared_as_the_suite_says(project, expected, got, ways, reason):
    trial = project.replay(json.dumps(got), expected, [{"fields": ways}] if ways else [])
    assert trial["passed"] is (reason is None)
    assert (reason or "every field is right") in trial["checks"][0]["reason"]


@pytest.mark.parametrize(
    ("reply", "passes"),
    [
        ('```json\n{"v": 1}\n```', True),
        ('Here you are:\n```\n{"v": 1}\n```\nAnything {else}?', True),
        ('Sure! {"v": 1} Done.', True),
        ('```json\n{"v": 2}\n```\nor\n```json\n{"v": 1}\n```', False),
        ('{"v": 1', False),
        ('[{"v": 1}]', False),
        ('{"v": 1}, {"v"', False),
        ("{'v': 1}", False),
        ("", False),
    ],
)
def test_malformed_json_fails_and_spares_what_comes_after(project, reply, passes):
    project.write("own.py", "def one(output, data):\n    return data['v']")
    own = [{"python": "own.py:one"}]
    metrics = [{"python": {"use": "own.py:one", "name": "v"}}] if reply else []
    trial = project.replay(reply, {"v": 1}, own, metrics=metrics)
    assert (trial["passed"], trial["error"], trial["fields"]) == (passes, None, {"v": passes})


def test_a_python_check_does_not_run_on_what_json_has_failed(project):
    project.write("own.py", "import json\ndef one(output):\n    return json.loads(output)")
    trial = project.replay("{", checks=["json", {"python": "own.py:one"}])
    assert ([each["name"] for each in trial["checks"]], trial["passed"]) == (["json"], False)


@pytest.mark.parametrize(
    ("ways", "message"),
    [
        ({"dya": "date"}, "Did you mean `day`"),
        ({"day": "data"}, "Did you mean `date`"),
        ({"day": {"tolerence": 1}}, "Did you mean `tolerance`"),
        ({"day": "date"}, "as one date"),
        ({"day": "ignore"}, "nothing to compare"),
    ],
)
def test_settings_that_cannot_hold_are_refused(project, ways, message):
    project.suite([{"input": "q", "expected": {"day": "03/04/2026"}}], checks=[{"fields": ways}])
    error = project("run", code=2).stderr
    assert message in error
    assert "seatrial.yaml:" in error


def test_whole_numbers_are_still_grades_for_a_ranking(project):
    assert project.replay("d2, d1", {"d1": 0, "d2": 2}, ["ndcg"])["score"] == 1


def test_a_table_gives_the_fields_as_columns_and_needs_no_input(project):
    project.write("cases.csv", "Invoices\n\nscan,land,Sum,who\nthe sum is 12.50 euros,DE,12.50,\n")
    project.app(
        "return {'total': 12.5} if 'the sum' in text and vars['scan'] in text else {}", "text, vars"
    )
    fields = {"expected": {"total": "sum", "payer": "who"}}
    project.suite("cases.csv", fields=fields, prompt="{{ land }}: {{ scan }}", perturb=["case"])
    run = project("run", "--json")
    assert (run.value("accuracy"), run.value("robust_accuracy")) == (1, 0)
    assert project.trials()[0]["input"] == "the sum is 12.50 euros"
    project.suite("cases.csv", fields=fields, prompt="{{ input }}")
    assert "no column is called `input`" in project("run", code=2).stderr


def extractor(project, bad_dates, gate=None):
    cases = [{"input": str(n), "expected": {"date": "d", "o": {"total": n}}} for n in range(24)]
    project.app(f"return {{'date': 'x' if int(text) < {bad_dates} else 'd', 'o': {{'total': -1}}}}")
    project.suite(cases, top={"gate": gate or {}})


def test_one_field_s_fall_blocks_where_the_cases_failed_already(project):
    extractor(project, 0)
    project.accept()
    extractor(project, 9)
    verdict = project("gate", "--json", code=1)
    assert verdict.change("accuracy")["delta"] == 0
    assert verdict.change("field_accuracy", {"field": "date"})["status"] == "regressed"
    assert verdict.change("field_accuracy", {"field": "o.total"})["status"] == "steady"
    assert verdict.value("field_accuracy") == pytest.approx(15 / 48)
    assert "date fell from 1.00 to 0.62" in verdict.stderr


@pytest.mark.parametrize(("field", "code"), [("date", 0), ("o.total", 1), ("dat", 2)])
def test_a_rule_can_name_a_field(project, field, code):
    rule = {"metric": "field_accuracy", "slice": {"field": field}, "min": 0.9}
    extractor(project, 1, {"rules": [rule]})
    project("gate", "--no-baseline", code=code)


@given(
    st.dates(date(1970, 1, 1), date(2068, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%d %b %y", "%B %d, %Y", "%a, %d-%b-%Y 09:30 PM",
         "%Y-%m-%dT23:59:00+01:00", "%Y年%m月%d日", "%Y/%m/%d"]
    ),
)  # fmt: skip
def test_a_date_is_read_back_from_any_spelling(day, spelling):
    assert dates_in(day.strftime(spelling)) == {day}
    assert day in dates_in(day.strftime("%m/%d/%Y"))


@pytest.mark.parametrize("text", ["4. März 2026", "4 de marzo de 2026", "le 4 mars 2026"])
def test_months_are_known_in_other_languages(text):
    assert dates_in(text) == {date(2026, 3, 4)}


@pytest.mark.parametrize("text", ["March 2026", "2026-02-30", "4 or 5 March 2026", "soon"])
def test_what_is_no_one_day_is_no_date(text):
    assert not dates_in(text)


VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=6,
)


@pytest.mark.slow
@given(st.dictionaries(st.text(max_size=3), VALUES, max_size=3), st.data())
def test_json_is_found_whole_and_never_when_cut_off(value, data):
    text = json.dumps(value)
    assert json_in(f"Here:\n```json\n{text}\n```") == json_in(f"It is {text}.") == value
    with pytest.raises(ValueError, match="."):  # noqa: RUF043
        json_in(text[: data.draw(st.integers(0, len(text) - 1))])


def test_a_key_with_two_values_is_malformed():
    assert json_in('{"a": 1, "a": 1}') == {"a": 1}
    with pytest.raises(ValueError, match="`total` twice"):
        json_in('Here: {"invoice": {"total": 99, "total": 130}}')
