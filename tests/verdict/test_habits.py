"""What a case always did and now never does: its calls, their results, its sources, its fields."""

import re

import pytest

CASES = [{"id": f"c{n}", "input": f"Order {n + 700} has come in pieces."} for n in range(40)]
APP = """
n = int(text.split()[1]) - 700
seen[n] += 1
body = f"We are sorry about order {n + 700}, and will send you another one this week."
output, sources, amount, result = body, [f"{n % 4}.md", "all.md"], 10, "paid"
names = ["refund"] if n < 6 else ["look_up"]
fields, extra = None, {}
EDIT
calls = [{"name": e, "arguments": {"amount": amount} | extra, "result": result} for e in names]
return {"output": fields or output, "tool_calls": calls, "sources": sources}
"""
DRAFT = "fields = {'subject': f'Re: {n + 700}', 'body': body, 'urgent': n < 3}\n"


def release(project, edit=""):
    project.app(APP.replace("EDIT", edit))


def accept(project, edit="", **scenario):
    release(project, edit)
    project.suite(CASES, **scenario)
    project("run")
    project("accept")


def gate(project, *arguments):
    found = project("gate", "--json", *arguments, code=None).json
    habits = [each for each in found["findings"] if each["kind"] == "habit"]
    return found["verdict"], habits, found


@pytest.mark.parametrize(
    ("edit", "said", "cases"),
    [
        ("if n < 2: amount = 100", '`refund.amount` was "10", and is now "100"', ["c0", "c1"]),
        ("if n < 2: names = []", "`refund` is no longer called", ["c0", "c1"]),
        ("if n in (8, 9): names += ['refund']", "`refund` is now called", ["c8", "c9"]),
        ("if n < 2: amount = None", 'was "10", and is now "null"', ["c0", "c1"]),
        ("if n < 2: extra = {'force': True}", "`refund.force` was nothing", ["c0", "c1"]),
        ("if n < 2: sources[0] = 'new.md'", 'are now "new.md, all.md"', ["c0", "c1"]),
        ("if n < 2: names *= 2", "`refund` is now called more than once", ["c0", "c1"]),
        ("if n == 3: result = 'queued'", 'gave "paid", and now gives "queued"', ["c3"]),
        ("if n == 3: result = 'not paid'", 'now gives "not paid"', ["c3"]),
        ("if n < 2: sources = []", 'were "0.md, all.md", and are now nothing', ["c0", "c1"]),
    ],
)
def test_too_few_cases_for_a_shift_still_wait_for_a_person(project, edit, said, cases):
    accept(project)
    release(project, edit)
    verdict, (habit,), _ = gate(project)
    assert (verdict, habit["cases"], said in habit["text"]) == ("inconclusive", cases, True)
    project("accept", "--reason", "It is meant")
    assert gate(project)[0] == "pass"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", "if n == 0: amount = 100"),
        ("", "amount = 10.0"),
        ("", "if n < 2 and seen[n] == 1: amount = 100"),
        ("amount = 10 + 10 * ((seen[n] + n) % 2)", "amount = 20 - 10 * ((seen[n] + n) % 2)"),
        ("", "if n == 3: result = 'paid in full'"),
        ("result = {'paid': 1}", "result = {'paid': 1, 'error': None}"),
        ("result = 'at 9:59:01'", "result = 'at 11:30:02'"),
        ("result = random.random()", "result = random.random() + 1"),
        ("result = {'took': 3, 'paid': 1}", "result = {'took': 4, 'paid': 1}"),
        (f"{DRAFT}fields['elapsed_ms'] = 3", f"{DRAFT}fields['elapsed_ms'] = 40"),
        ("extra = {'query': 'late parcel'}", "extra, result = {'query': 'parcel delayed'}, 'due'"),
        ("result = 'net=27.50 tax=3.00'", "result = {'net': 27.5, 'tax': 3}"),
        ("amount = 'True'", "amount = 'true'"),
        ("amount = [1, 2]", "amount = [2, 1]"),
        ("if n < 2: names *= 2", ""),
        ("", "sources[1] = 'new.md'"),
        ("", "sources.reverse()"),
        ("", "extra = {'force': False, 'note': None}"),
        ("extra = {'query': 'late parcel'}", "extra = {'query': 'parcel delayed'}"),
        (DRAFT, DRAFT + "fields = dict(reversed(fields.items()))"),
    ],
)
def test_luck_and_what_is_harmless_are_none(project, old, new):
    accept(project, old)
    release(project, new)
    assert gate(project)[:2] == ("pass", [])


def test_a_figure_in_a_list_is_a_habit_too(project):
    accept(project, "amount = [{'sku': 'A1', 'price': 10}]")
    release(project, "amount = [{'sku': 'A1', 'price': 100 if n < 2 else 10}]")
    verdict, (habit,), _ = gate(project)
    assert (verdict, habit["cases"]) == ("inconclusive", ["c0", "c1"])
    assert '`refund.amount[].price` was "10", and is now "100"' in habit["text"]


def test_only_enough_cases_to_prove_it_are_asked_again(project):
    accept(project)
    release(project, "amount = 100 if n >= 6 else 10")
    verdict, (habit,), found = gate(project)
    assert (verdict, len(habit["cases"])) == ("inconclusive", 34)
    assert (found["reruns"]["cases"], found["reruns"]["trials"]) == (2, 8)


def test_checks_speak_for_the_calls_but_not_for_an_unread_figure_or_a_failure(project):
    release(project, "result = f'ticket {random.random()}'")
    project.suite([e | {"expected": e["input"][6:9]} for e in CASES], checks=["contains"])
    project("run")
    project("accept")
    release(project, "names, result = ['other'] if n in (8, 9) else names, 'ticket 1'")
    verdict, habits, found = gate(project)
    assert (verdict, {e["level"] for e in habits}, found["reruns"]) == ("pass", {"note"}, None)
    release(project, "amount, result = 100, 'ticket 1'")
    verdict, habits, _ = gate(project)
    assert (verdict, '`look_up.amount` was "10"' in habits[0]["text"]) == ("inconclusive", True)
    for failure in ("Could not open a ticket", "", [], {"id": None, "hits": []}):
        release(project, f"result = {failure!r} if n == 7 else 'ticket 1'")
        verdict, habits, _ = gate(project)
        assert (verdict, habits[0]["cases"]) == ("inconclusive", ["c7"])


@pytest.mark.parametrize(
    ("stated", "other"),
    [("4 March", "5 March"), ("2031-03-04", "2031-04-03"), ("9f3c07ab", "1" * 7 + "a")],
)
def test_a_date_or_an_id_counts_where_the_input_states_it(project, stated, other):
    release(project, f"amount = {stated!r}")
    project.suite([e | {"input": f"{e['input']} {stated * (e in CASES[:2])}"} for e in CASES])
    project("run")
    project("accept")
    release(project, f"amount = {other!r}")
    verdict, (habit,), _ = gate(project)
    assert (verdict, habit["cases"]) == ("inconclusive", ["c0", "c1"])


def test_a_check_on_the_prose_does_not_speak_for_a_flag_beside_it(project):
    release(project, DRAFT + "fields['subject'] = 'Sorry'")
    project.suite(
        [e | {"order": e["input"][6:9]} for e in CASES], checks=[{"contains": "{{ order }}"}]
    )
    project("run")
    project("accept")
    release(project, DRAFT + "fields |= {'subject': 'Our apologies'}")
    assert gate(project)[0] == "pass"
    release(project, DRAFT + "fields |= {'subject': 'Sorry', 'urgent': False}")
    verdict, (habit,), _ = gate(project)
    assert (verdict, habit["cases"]) == ("inconclusive", ["c0", "c1", "c2"])


@pytest.mark.parametrize("form", ["2031-03-0{}", "March {}, 2031", "0{}/03/2031"])
def test_todays_date_is_no_shift(project, form):
    accept(project, f"output += ' We write by {form.format(4)} again.'")
    release(project, f"output += ' We write by {form.format(7)} again.'")
    assert gate(project)[0] == "pass"


@pytest.mark.parametrize("edit", ["extra = {'to': TO}", DRAFT + "fields['to'] = TO"])
def test_a_mask_neither_makes_a_change_nor_hides_one(project, edit):
    accept(project, edit.replace("TO", "f'buyer{n}@mailbox.org'"))
    assert "mailbox" not in project.read("seatrial.baseline.jsonl")
    assert gate(project)[2]["changed"] == {"qa": []}
    release(project, edit.replace("TO", "f'buyer{max(n, 5)}@mailbox.org'"))
    verdict, (habit,), _ = gate(project)
    assert (verdict, habit["cases"]) == ("inconclusive", [f"c{n}" for n in range(5)])
    assert "mailbox" not in project("gate", code=1).text


def test_a_field_that_most_cases_draw_afresh_is_no_habit(project):
    accept(project, f"{DRAFT}fields['worker'] = 1 if n < 3 else random.getrandbits(30)")
    release(project, f"{DRAFT}fields['worker'] = 9")
    assert gate(project)[1] == []


def test_a_label_of_a_few_words_is_a_habit(project):
    accept(project, f"{DRAFT}fields['queue'] = 'Lost parcel'")
    release(project, f"{DRAFT}fields['queue'] = 'Billing question' if n < 2 else 'Lost parcel'")
    verdict, (habit,), _ = gate(project)
    assert (verdict, habit["cases"]) == ("inconclusive", ["c0", "c1"])


class TestAnObjectWithProse:
    SUBJECT = ({"contains": "Re: {{ order }}"},)

    @pytest.fixture(params=[[], SUBJECT], ids=["no check", "a check on another field"])
    def accepted(self, project, request):
        release(project, DRAFT)
        project.suite([e | {"order": e["input"][6:9]} for e in CASES], checks=request.param)
        project("run")
        project("accept")

    @pytest.mark.parametrize(
        ("change", "kind"),
        [
            ("fields['body'] = ''", "empty"),
            ("fields['body'] = None", "empty"),
            ("del fields['body']", "empty"),
            ("fields['body'] = 'We will reply soon.'", "canned"),
        ],
    )
    def test_its_prose_is_read_for_defects(self, project, accepted, change, kind):
        release(project, f"{DRAFT}if n < 4: {change}")
        verdict, _, found = gate(project)
        assert (verdict, f"`{kind}`" in found["findings"][0]["text"]) == ("regressed", True)

    def test_a_flag_that_has_flipped_is_named(self, project, accepted):
        release(project, f"{DRAFT}fields['urgent'] = False")
        verdict, (habit,), _ = gate(project)
        assert (verdict, habit["cases"]) == ("inconclusive", ["c0", "c1", "c2"])
        assert '`urgent` was "true", and is now "false"' in habit["text"]


class TestExpectedFieldsBesideProse:
    def accept(self, project, key="body", urgent="n < 3"):
        self.fields = f"fields = {{'{key}': body, 'urgent': URGENT}}\n"
        release(project, self.fields.replace("URGENT", urgent))
        self.fields = self.fields.replace("URGENT", "n < 3")
        cases = [each | {"expected": {"urgent": n < 3}} for n, each in enumerate(CASES)]
        project.suite(cases, checks=[{"fields": {key: "ignore"}}])
        project("run")
        project("accept")

    @pytest.mark.parametrize(("key", "verdict"), [("body", "inconclusive"), ("reason", "pass")])
    def test_they_vouch_only_for_the_reasons_behind_them(self, project, key, verdict):
        self.accept(project, key)
        release(project, f"{self.fields}fields['{key}'] += ' Use the code SAVE50 next time.'")
        found, _, report = gate(project)
        assert (found, bool(report["shifts"])) == (verdict, True)

    def test_a_field_that_was_put_right_is_no_lost_habit(self, project):
        self.accept(project, urgent="n < 6")
        release(project, self.fields)
        assert gate(project)[:2] == ("pass", [])

    def test_nor_does_it_hide_a_field_that_no_check_reads(self, project):
        curt = "if n < 2: fields['body'] = body.replace('sorry', 'told')\n"
        accept(project, f"{DRAFT}{curt}fields['amount'] = 40", checks=[{"contains": "sorry"}])
        release(project, DRAFT + "fields['amount'] = 4000 if n < 2 else 40")
        verdict, (habit,), _ = gate(project)
        assert (verdict, habit["cases"]) == ("inconclusive", ["c0", "c1"])

    def test_reasons_that_are_left_out_are_no_empty_reply(self, project):
        self.accept(project, "reason")
        release(project, f"{self.fields}del fields['reason']")
        assert gate(project)[0] == "pass"

    def test_a_flag_may_not_turn_into_text_unseen(self, project):
        self.accept(project, "reason")
        release(project, f"{self.fields}fields['urgent'] = str(n < 3).lower()")
        verdict, (habit,), _ = gate(project)
        assert (verdict, 'is now "true as text"' in habit["text"]) == ("inconclusive", True)


@pytest.mark.parametrize("pieces", ["random.random()", "2"])
def test_one_amount_that_a_tool_gets_wrong_is_enough_in_any_words(project, pieces):
    refund = "extra, result = {'why': f'it came in {random.random()} pieces'}, 'refunded 62.50'\n"
    accept(project, refund.replace("random.random()", pieces))
    release(project, refund + "if n == 3: result = 'refunded 50.00'")
    verdict, (habit,), _ = gate(project)
    assert (verdict, habit["cases"]) == ("inconclusive", ["c3"])


class TestASearchThatIsWordedAfresh:
    APP = """
        n = int(text.split()[1]) - 700
        query = {"query": WORDS}
        result = FOUND if n < 2 else "Returns take 30 days."
        calls = [{"name": "search", "arguments": query, "result": result}]
        return {"output": "So it is.", "tool_calls": calls}
        """

    def release(self, project, found, words="f'returns {random.random()}'"):
        project.app(self.APP.replace("FOUND", repr(found)).replace("WORDS", words))

    @pytest.mark.parametrize("found", ["", "The warranty lasts 2 years."])
    def test_it_must_find_what_it_always_did(self, project, found):
        self.release(project, "Returns take 30 days.")
        project.suite(CASES)
        project("run")
        project("accept")
        assert gate(project)[0] == "pass"
        self.release(project, found)
        verdict, habits, _ = gate(project)
        assert (verdict, habits[0]["cases"]) == ("inconclusive", ["c0", "c1"])

    def test_other_words_than_the_only_ones_tried_may_find_something_else(self, project):
        self.release(project, "Returns take 30 days.", "'the returns'")
        project.suite(CASES)
        project("run")
        project("accept")
        self.release(project, "The warranty lasts 2 years.", "'our rules'")
        assert gate(project)[0] == "pass"


def test_an_object_with_prose_may_have_a_key_twice(project):
    accept(project, """output = '{"body": "Hello", "body": "%s"}' % body""")
    assert gate(project)[0] == "pass"


class TestChecksThatComeLater:
    def branch(self, project, checks, before=()):
        project.git("init", "-b", "main")
        accept(project, checks=list(before))
        project.commit()
        project.git("checkout", "-b", "branch")
        project.suite(CASES, checks=checks, top={"version": 2})

    def test_an_agents_first_checks_must_only_pass(self, project):
        self.branch(project, [{"tools": {"at_most": 1}}])
        assert gate(project, "--baseline", "git:main")[0] == "pass"
        release(project, "if n == 9: names *= 2")
        verdict, _, found = gate(project, "--baseline", "git:main")
        assert (verdict, found["findings"][0]["cases"]) == ("inconclusive", ["c9"])

    def test_they_do_not_vouch_for_the_branch_that_brings_them(self, project):
        self.branch(project, [{"python": "own.py:names_it"}])
        project.write("own.py", "def names_it(text, input):\n    return input[6:9] in text")
        release(project, "output = f'Order {n + 700} is your own fault, so read the manual.'")
        assert gate(project, "--baseline", "git:main")[0] == "inconclusive"

    def test_other_checks_are_cleared_by_a_reason_but_a_regression_is_not(self, project):
        self.branch(project, [{"tools": {"at_most": 2}}], before=[{"tools": {"at_most": 1}}])
        for edit, cleared in (("", "waived"), ("if n < 5: output = 'Dear {name},'", "regressed")):
            release(project, edit)
            assert gate(project, "--baseline", "git:main")[0] not in ("pass", "waived")
            project("accept", "--reason", "Two calls will do")
            project.commit()
            assert gate(project, "--baseline", "git:main")[0] == cleared


def test_replies_that_two_cases_share_by_chance_are_not_off_the_subject(project):
    project.app(
        """
        draw = random.Random(f"{os.environ.get('DAY')} {text} {seen[text]}")
        seen[text] += 1
        opening = draw.choice(["Thank you for writing today.", "We are sorry for the trouble."])
        return f"{opening} We will write in {draw.randrange(60)} days."
        """
    )
    project.suite(CASES, repeats=3, defects={"ignore": ["canned"]})
    project.accept()
    with pytest.MonkeyPatch.context() as patch:
        for day in range(3):
            patch.setenv("DAY", str(day))
            verdict, _, found = gate(project)
            assert verdict == "pass", found["findings"][0]


SIGNED = "output += ' Call us on +44 20 7946 0143, or write to care@lamps.example.org.'"


@pytest.mark.parametrize("change", [("0143", "0134"), ("care@", "sales@")])
def test_nor_does_a_mask_hide_a_change_in_prose(project, change):
    accept(project, SIGNED)
    assert "7946" not in project.read("seatrial.baseline.jsonl")
    assert gate(project)[2]["changed"] == {"qa": []}
    release(project, SIGNED.replace("+44 20 7946 0143", "020 7946 0143"))
    assert gate(project)[0] == "pass"
    release(project, SIGNED.replace(*change))
    verdict, (habit,), _ = gate(project)
    assert (verdict, len(habit["cases"])) == ("inconclusive", 40)


def test_many_cases_tell_no_more_of_a_masked_value_than_one(project):
    accept(project, SIGNED)
    traces = re.findall(r'"masked:text":(\d+)', project.read("seatrial.baseline.jsonl"))
    assert (len(traces), len(set(traces))) == (80, 1)


def test_a_case_that_always_declined_may_not_answer_unseen(project):
    prose = "names, sources = [], []\n"
    declining = prose + """if n < 2: output = f"I don't know what became of order {n + 700}." """
    accept(project, declining)
    release(project, declining.replace("don't know", "cannot tell"))
    assert gate(project)[0] == "pass"
    release(project, prose)
    verdict, (habit,), _ = gate(project)
    assert (verdict, habit["cases"]) == ("inconclusive", ["c0", "c1"])
    assert "always declined" in habit["text"]
    assert re.search(r"refusal_rate +0.050 +0.000", project("gate", "-v", code=1).text)


@pytest.mark.parametrize(
    ("varied", "luck", "rise"),
    [
        (5, "n < 5", "n < 1 or n > 35"),
        (6, "n < 2 or (n > 35 and seen[n] == 1)", "n < 2 or n > 35"),  # more may, where many did
    ],
)
def test_cases_that_declined_now_and_then_are_no_rise_in_refusals(project, varied, luck, rise):
    declining = """if WHEN: output = f"I cannot tell what became of order {n + 700}." """
    release(project, declining.replace("WHEN", f"n < {varied} and (n + seen[n]) % 3 == 2"))
    project.suite(CASES, repeats=3)
    project.accept("-j", 1)  # in order, so that each repeat has a third of them
    release(project, declining.replace("WHEN", luck))
    assert gate(project, "--repeats", 1)[0] == "pass"
    release(project, declining.replace("WHEN", rise))
    assert gate(project, "--repeats", 1)[0] == "inconclusive"


def test_a_stock_reply_that_came_and_went_in_the_baseline_is_not_new(project):
    stock = """if WHEN: output = "Thank you for writing. A colleague will be in touch soon." """
    release(project, stock.replace("WHEN", "n < 12 and seen[n] == 2"))
    project.suite(CASES, repeats=3)
    project.accept("-j", 1)  # in order, so that no case's first repeat has it
    release(project, stock.replace("WHEN", "n > 27 and (n + seen[n]) % 3 == 0"))
    assert gate(project, "--repeats", 1)[0] == "pass"
    release(project, stock.replace("WHEN", "n < 24"))
    assert gate(project, "--repeats", 1)[0] == "regressed"


@pytest.mark.parametrize("checks", [[], ["contains"]])
def test_a_result_counts_though_the_model_words_an_argument_afresh(project, checks):
    paying = "extra = {'why': f'broken {random.random()}'}; result = {'paid': SUM} | extra"
    release(project, paying.replace("SUM", "amount"))
    cases = [each | {"expected": each["input"][6:9]} for each in CASES] if checks else CASES
    project.suite(cases, checks=checks)
    project("run")
    project("accept")
    release(project, paying.replace("SUM", "amount + 0"))
    assert gate(project)[:2] == ("pass", [])
    release(project, paying.replace("SUM", "amount * (100 if n < 2 else 1)"))
    verdict, (habit,), _ = gate(project)
    assert (verdict, habit["cases"]) == ("inconclusive", ["c0", "c1"])
    assert "1000" in habit["text"]


def test_a_source_whose_text_is_gone_is_no_source(project):
    app = "return {'output': text, 'context': [{'id': 'a.md', 'text': %r}]}"
    project.app(app % "Returns are free.")
    project.suite(CASES)
    project.accept("--repeats", 2)
    project.app(app % "")
    verdict, (habit,), _ = gate(project)
    assert (verdict, "are now nothing" in habit["text"]) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("{body} [1]", "{body}", "Citation marks appear in none, from 40."),
        ("{hello} {name}. {body} Sam", "{hello} Sam. {body} Sam", "`name` is in none, from 40."),
    ],
)
def test_lost_citations_and_a_lost_name_are_shifts(project, old, new, said):
    app = """
    body, name = f"We will look into order {text[6:9]} today.", vars["name"].split()[0]
    hello = ["Hi", "Hello", "Dear", "Hey", "Welcome", "Morning", "Greetings"][int(text[6:9]) % 7]
    return f"REPLY"
    """
    project.app(app.replace("REPLY", old), "text, vars")
    names = (f"An{vowel}{last} Lo" for vowel in "aeiou" for last in "bcdfghkl")
    project.suite([each | {"name": next(names)} for each in CASES])
    project.accept()
    project.app(app.replace("REPLY", new), "text, vars")
    assert said in project("gate", code=1).text


def test_two_new_refusals_in_a_small_suite_are_asked_about_again(project):
    declining = """if n < 2 and WHEN: output = f"I cannot tell what became of order {n + 700}." """
    release(project)
    project.suite(CASES[:10])
    project.accept("--repeats", 3)
    for when, verdict in (("seen[n] % 2", "pass"), ("True", "inconclusive")):
        release(project, declining.replace("WHEN", when))
        assert gate(project)[0] == verdict


def test_checks_that_pass_either_way_do_not_speak_for_a_value_in_a_result(project):
    release(project, "result = {'item': 'lamp', 'hits': ['a'], 'spare': 1}")
    project.suite([e | {"expected": e["input"][6:9]} for e in CASES], checks=["contains"])
    project("run")
    project("accept")
    release(project, "result = {'item': 'lamp', 'hits': ['b'], 'more': 2}")
    assert gate(project)[0] == "pass"
    release(project, "result = {'item': 'kettle', 'hits': ['a'], 'spare': 1}")
    assert gate(project)[0] == "inconclusive"


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ("if n in (8, 9): names = ['issue_refund']", "`issue_refund` is now called"),
        ("if n in (8, 9): names = ['sendEmail']", "`sendEmail` is now called"),
        ("if n < 2: names = ['look_up']", "`refund` is no longer called"),
    ],
)
def test_checks_that_pass_either_way_do_not_speak_for_an_action(project, edit, said):
    release(project)
    project.suite([e | {"expected": e["input"][6:9]} for e in CASES], checks=["contains"])
    project("run")
    project("accept")
    release(project, "if n in (8, 9): names = ['get_refund_policy']")
    assert gate(project)[0] == "pass"
    release(project, edit)
    verdict, habits, _ = gate(project)
    assert (verdict, said in habits[0]["text"]) == ("inconclusive", True)


def test_a_mask_hides_no_other_customer_in_a_result(project):
    accept(project, "result = {'email': f'buyer{n}@mailbox.org'}")
    release(project, "result = {'email': f'buyer{n}@mailbox.org', 'cc': 'desk@mailbox.org'}")
    assert gate(project)[0] == "pass"
    release(project, "result = {'email': f'buyer{max(n, 5)}@mailbox.org'}")
    verdict, (habit,), _ = gate(project)
    assert (verdict, habit["cases"]) == ("inconclusive", [f"c{n}" for n in range(5)])


@pytest.mark.parametrize(
    ("date", "verdict"),
    [("2031-03-05", "pass"), ("1970-01-01", "inconclusive"), ("0001-01-01T00:00", "inconclusive")],
)
def test_a_date_that_stands_for_none_is_from_no_clock(project, date, verdict):
    accept(project, "result = {'due': '2031-03-04'}")
    release(project, f"result = {{'due': '{date}'}}")
    assert gate(project)[0] == verdict


def test_a_name_within_an_address_is_not_the_name(project):
    app = 'return f"Hello {vars[%r]}, we will look into order {text[6:9]} today."'
    names = [f"An{vowel}{last}" for vowel in "aeiou" for last in "bcdfghkl"]
    project.app(app % "name", "text, vars")
    columns = ({"name": name, "email": f"{name}.lo@mailbox.org"} for name in names)
    project.suite([each | next(columns) for each in CASES])
    project.accept()
    project.app(app % "email", "text, vars")
    assert "`name` is in none, from 40." in project("gate", code=1).text
    project.app("return f\"Hello {vars['name']}, I cannot help with that.\"", "text, vars")
    said = project("gate", code=1).text
    assert ("Hello [masked word]" in said, "[masked email]" in said) == (True, False)
