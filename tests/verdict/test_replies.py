"""Free text with no right answers: defects, shifts, a judge's preference, and the replies shown."""

import json
import random
import re

import pytest

THINGS = [
    "kettle",
    "lamp",
    "jacket",
    "backpack",
    "blender",
    "scarf",
    "toaster",
    "rug",
    "mirror",
    "pillow",
]
TROUBLES = ["cracked", "faded", "leaking", "missing", "noisy", "scratched"]
CASES = [
    {"id": f"c{n}", "input": f"My {THINGS[n % 10]} from order {n + 700} is {TROUBLES[n // 10]}."}
    for n in range(60)
]
DRAFT = """
n = int(re.search(r"\\d+", text)[0]) - 700
thing, trouble = text.split()[1], text.split()[-1].strip(".")
reply = (
    f"We are sorry that your {thing} is {trouble}. You can return order {n + 700} within 30 days, "
    f"and we will send a new {thing} as soon as it reaches us.\\n\\nAcme Support"
)
"""


def release(project, edit="reply", where="True"):
    project.app(f"{DRAFT}return ({edit}) if {where} else reply")


def gate(project, *arguments):
    outcome = project("gate", "--json", *arguments, code=None)
    assert outcome.code == {"pass": 0, "unmeasured": 3}.get(outcome.json["verdict"], 1)
    return outcome


def defects(outcome):
    rates = (each for each in outcome.json["changes"] if each["metric"] == "defect_rate")
    return {each["slice"]["defect"]: each["status"] for each in rates}


@pytest.fixture
def accepted(project):
    def accept(edit="reply", cases=CASES, flags=(), top=None, **scenario):
        release(project, edit)
        project.suite(cases, top=top, **scenario)
        project("run")
        project("accept", *flags)

    return accept


def test_inputs_alone_are_a_whole_suite(project):
    release(project)
    project.write("messages.txt", "\n".join(case["input"] for case in CASES))
    project("init", "messages.txt")
    target = ("-t", "python:app.py:answer")
    project("run", *target)
    project("accept")
    outcome = gate(project, *target)
    assert (outcome.json["verdict"], outcome.json["shifts"]) == ("pass", [])
    assert list(outcome.json["changed"].values()) == [[]]
    assert "No check says that they are right" in outcome.stderr


SPOILT = {
    "empty": "' '",
    "canned": "'Thank you for writing. We will look into it.'",
    "off_subject": "answer(text.replace('cracked', 'scratched').replace('70', '75'))",
    "placeholder": "'Dear [Customer Name],\\n' + reply",
    "language": "f'Lamentamos que su pedido {n + 700} no esté bien. Puede devolverlo por correo.'",
    "loop": "reply + ' We are sorry.' * 9",
    "unfinished": "reply.partition(' soon')[0]",
    "raw": "'<think>Be brief.</think>' + reply",
}


class TestDefects:
    @pytest.mark.parametrize(
        ("kind", "flags"),
        [(kind, []) for kind in SPOILT]
        + [(kind, ["--no-outputs"]) for kind in SPOILT if kind != "off_subject"],
    )
    def test_each_kind_regresses_with_an_example(self, project, accepted, kind, flags):
        accepted(flags=flags)
        release(project, SPOILT[kind], "n < 5")
        outcome = gate(project)
        assert defects(outcome)[kind] == "regressed"
        (found,) = (f for f in outcome.json["findings"] if f"New defect, `{kind}`" in f["text"])
        assert (found["cases"], "As in" in found["text"]) == (
            [f"c{n}" for n in range(5)],
            kind != "empty",
        )

    @pytest.mark.parametrize("kind", ["empty", "canned", "language", "placeholder"])
    def test_in_every_reply_they_are_named_whatever_else_is_lost(self, project, accepted, kind):
        accepted(checks=["no_leaks"], perturb=None)
        release(project, SPOILT[kind])
        outcome = gate(project)
        assert (outcome.json["verdict"], defects(outcome)[kind]) == ("regressed", "regressed")

    @pytest.mark.parametrize(
        ("kind", "count", "expected"),
        [("raw", 1, "inconclusive"), ("raw", 2, "regressed"), ("unfinished", 2, "pass")],
    )
    def test_go_by_the_rule_for_cases(self, project, accepted, kind, count, expected):
        accepted()
        release(project, SPOILT[kind], f"n < {count}")
        assert gate(project).json["verdict"] == expected

    def test_one_that_does_not_come_back_is_none(self, project, accepted):
        accepted()
        project.app(f"seen[text] += 1\n{DRAFT}return '' if n < 1 and seen[text] == 1 else reply")
        outcome = gate(project)
        assert (outcome.json["verdict"], outcome.json["reruns"]["trials"]) == ("pass", 1)

    def test_one_that_comes_and_goes_in_many_replies_regresses(self, project, accepted):
        accepted()
        spoilt = "(n + seen[text]) % 3 == 0"
        project.app(f"seen[text] += 1\n{DRAFT}return reply + ' {{{{name}}}}' * ({spoilt})")
        assert defects(gate(project)) == {"placeholder": "regressed"}

    @pytest.mark.parametrize("flags", [[], ["--no-outputs"]])
    def test_what_a_product_always_did_is_not_blamed(self, project, accepted, flags):
        accepted("reply + '\\n[Your name]'", flags=flags)
        release(project, "reply.replace('sorry', 'sad') + '\\n[Your name]'", "True")
        assert defects(gate(project)) == {}

    def test_a_model_that_always_rambled_is_not_off_the_subject(self, project, accepted):
        words = "(f'w{k}x' for k in random.Random(f'{text}{seen[text]}').sample(range(400), 25))"
        project.app(
            f"seen[text] += 1 + int(os.environ.get('SKIP', 0))\nreturn ' '.join({words}) + '.'"
        )
        project.suite(CASES)
        project.accept("--repeats", 3)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SKIP", "100")
            assert gate(project).json["verdict"] == "pass"

    def test_nor_is_one_that_fills_templates_at_random_canned(self, project):
        project.example("reply-drafter")
        random.seed(1)
        project("run")
        project("accept")
        assert [defects(gate(project)) for _ in range(5)] == [{}] * 5

    def test_a_stock_reply_that_names_the_request_is_canned(self, project, accepted):
        accepted("' '.join(f'w{k}x' for k in random.Random(n).sample(range(400), 12)) + '.'")
        release(project, "f'Thanks for asking about order {n}. We will be in touch with you soon.'")
        assert defects(gate(project))["canned"] == "regressed"

    def test_labels_are_not_canned(self, project, accepted):
        accepted("'rare' + str(n) if n < 3 else 'billing and payments, second level'")
        release(project, "'billing and payments, second level'")
        assert defects(gate(project)) == {}

    @pytest.mark.parametrize("setting", ["off", {"ignore": ["placeholder"]}])
    def test_can_be_ignored_but_not_by_a_branch(self, project, accepted, setting):
        accepted()
        project.git("init", "-b", "main")
        project.commit()
        release(project, SPOILT["placeholder"], "n < 5")
        project.suite(CASES, defects=setting)
        assert "`defects` in qa now ignores" in project("gate").stdout
        project("gate", "--baseline", "git:main", code=1)

    def test_an_unknown_kind_is_refused(self, project):
        project.suite(CASES, defects={"ignore": ["placeholders"]})
        assert re.search(r"seatrial.yaml:\d+.*placeholder", project("run", code=2).stderr)

    def test_a_page_of_errors_from_a_service_is_raw(self, project, server):
        server.reply = lambda request: (200, {"output": f"Noted: {request.body['input']}"})
        target = {"use": server.address, "body": {"input": "{{ prompt }}"}, "output": "output"}
        project.suite(CASES[:9], target, checks=[{"not_contains": "refund"}])
        project.accept()
        server.reply = lambda request: (200, {"output": "Fatal error: Uncaught in <b>a.php</b>"})
        assert defects(gate(project))["raw"] == "regressed"

    def test_they_are_found_in_another_script(self, project, accepted):
        accepted(
            "f'很抱歉，您的订单{n + 700}出了问题。您可以在三十天内退货，我们会尽快寄出新的商品。'"
        )
        release(project, "f'很抱歉，您的订单{n + 700}出了问题。' + '我们会尽快处理，' * 9", "True")
        assert defects(gate(project))["loop"] == "regressed"
        release(project)
        assert defects(gate(project))["language"] == "regressed"


class TestShifts:
    STYLE = (
        "'## Update\\n\\n' + reply.replace('Acme Support', 'Do write again. ' + reply[:140] + '.')"
    )

    def test_wait_for_a_person_and_are_said_in_plain_lines(self, project, accepted):
        accepted()
        release(project, self.STYLE)
        outcome = gate(project)
        said = [each["description"] for each in outcome.json["shifts"]]
        assert (outcome.json["verdict"], len(said) <= 5) == ("inconclusive", True)
        assert "Headings appear in 60, from none." in said
        assert any(re.fullmatch(r"They are longer: 3\d words to \d+\.", each) for each in said)
        assert any(re.search(r'Acme Support" closes none, from 60', each) for each in said)
        assert all(each in outcome.stderr for each in ["Replies changed: 60 of 60.", *said])
        project("accept", "--reason", "The new style")
        project("gate")

    @pytest.mark.parametrize(
        ("check", "expected"),
        [
            ("no_leaks", "inconclusive"),
            ({"regex": "sorry"}, "inconclusive"),
            ({"python": "own.py:is_short"}, "inconclusive"),
            ({"contains": "{{ thing }}"}, "pass"),
            ({"python": "own.py:names_it"}, "pass"),
        ],
    )
    def test_do_not_stop_a_merge_where_checks_vouch(self, project, accepted, check, expected):
        project.write(
            "own.py",
            "def is_short(text):\n    return len(text) < 999\n"
            "def names_it(text, vars):\n    return vars['thing'] in text",
        )
        accepted(cases=[c | {"thing": c["input"].split()[1]} for c in CASES], checks=[check])
        release(project, self.STYLE)
        outcome = gate(project)
        assert (outcome.json["verdict"], bool(outcome.json["shifts"])) == (expected, True)

    def test_eight_cases_are_enough_if_all_have_moved(self, project, accepted):
        accepted(cases=CASES[:8])
        release(project, self.STYLE)
        assert gate(project).json["verdict"] == "inconclusive"

    @pytest.mark.parametrize(("had_it", "expected"), [(False, "inconclusive"), (True, "pass")])
    def test_a_few_cases_are_set_against_every_repeat(self, project, had_it, expected):
        """Six of sixteen prove nothing against one repeat, which may also be a rare draw."""
        openings = ["Hi. ", "Ahoy! ", "Ahoy! "] if had_it else ["Hi. ", "Hello. ", "Good day. "]
        project.app(f"{DRAFT}seen[n] += 1\nreturn {openings}[seen[n] - 1] * (n < 6) + reply")
        project.suite(CASES[:16])
        project("run", "--repeats", 3, "-j", 1)
        project("accept")
        release(project, "'Ahoy! ' + reply", "n < 6")
        outcome = gate(project)
        assert (outcome.json["verdict"], bool(outcome.json["shifts"])) == (expected, not had_it)

    def test_rewording_at_random_is_none(self, project, accepted):
        draw = "random.Random(os.environ.get('DAY', '') + text)"
        accepted(f"{draw}.choice(['Hi. ', 'Hello. ', '']) + reply")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DAY", "2")
            outcome = gate(project)
        assert (outcome.json["verdict"], outcome.json["shifts"]) == ("pass", [])
        assert len(outcome.json["changed"]["qa"]) > 20

    def test_quote_no_piece_of_what_is_masked(self, project, accepted):
        accepted(top={"public": ["ann@corner-shop.example"]})
        release(project, "reply + ' ann@corner-shop.example'")
        outcome = gate(project)
        assert (bool(outcome.json["shifts"]), "corner" in outcome.text) == (True, False)

    def test_tools_and_keys_are_traits(self, project, accepted):
        result = "{{'output': {{'text': reply, {!r}: n}}, 'tool_calls': [{{'name': {!r}}}]}}"
        accepted(result.format("id", "search"))
        release(project, result.format("ticket", "browse"))
        said = " ".join(each["description"] for each in gate(project).json["shifts"])
        assert ("`search` is called in none" in said, "The key `id` is in none" in said) == (
            True,
            True,
        )

    @pytest.mark.parametrize(("count", "flags"), [(60, ["--no-outputs"]), (5, [])])
    def test_are_said_to_be_unmeasured_where_they_are(self, project, accepted, count, flags):
        accepted(cases=CASES[:count], flags=flags)
        release(project, self.STYLE)
        assert "Shifts are unmeasured" in gate(project).json["warnings"][0]
        assert ("Acme" in project.read("seatrial.baseline.jsonl")) == (not flags)

    def test_quote_nothing_in_a_report_without_text(self, project, accepted):
        accepted()
        release(project, self.STYLE + " + ' {{name}}' * (n < 3)")
        gate(project)
        project("report", "--no-text")
        assert not re.search("Acme|write again|{{name", project.read("seatrial-report.html"))


class TestCompare:
    @pytest.fixture
    def judged(self, project, server, accepted):
        """The judge likes the reply that says please, and otherwise the one that is shown first."""

        def choose(request):
            first, second = re.findall(r"<(?:first|second)>(.*?)</", request.prompt, re.DOTALL)
            return (
                f"Verdict: {'second' if 'Please' in second and 'Please' not in first else 'first'}"
            )

        server.reply = choose
        top = {"judges": {"j": server.target()}}
        accepted("'Please. ' * (n < 30) + reply", top=top, compare={"criteria": "It is polite."})

    @pytest.mark.parametrize(
        ("polite", "expected", "changed"),
        [
            ("n < 30", "pass", 0),
            ("n < 29", "inconclusive", 1),
            ("n < 10", "regressed", 20),
            ("n < 27 or n > 56", "pass", 6),
            ("True", "pass", 30),
        ],
    )
    def test_losses_go_against_wins(self, project, server, judged, polite, expected, changed):
        release(project, f"'Please. ' * ({polite}) + reply")
        outcome = gate(project)
        assert (outcome.json["verdict"], len(server.requests)) == (expected, 2 * changed)
        if changed:
            assert outcome.change("preference")["status"] == (
                "improved" if polite == "True" else {"pass": "steady"}.get(expected, expected)
            )

    def test_a_choice_that_follows_the_order_is_no_loss(self, project, judged):
        release(project, "'Please. ' * (n < 30) + reply + ' Bye.'")
        assert gate(project).change("preference")["value"] == 0.5

    def test_a_lean_must_come_twice_where_replies_vary(self, project, server, accepted, judged):
        project("run")
        project("accept", "--repeats", 1)
        polite = "n < 30 and (n > 9 or seen[text] > 1)"
        project.app(f"seen[text] += 1\n{DRAFT}return 'Please. ' * ({polite}) + reply")
        outcome = gate(project)
        assert (outcome.json["verdict"], outcome.json["reruns"]["trials"]) == ("pass", 10)

    def test_a_judge_that_fails_gives_no_verdict(self, project, server, judged):
        server.reply = lambda request: "Hard to say."
        release(project)
        assert "gave no preference for 30 cases" in gate(project).json["problems"][0]

    def test_needs_a_judge(self, project):
        project.suite(CASES, compare={"criteria": "It is polite."})
        assert "`compare` needs a judge" in project("run", code=2).stderr


class TestShowingTheReplies:
    def test_a_small_run_and_show_print_them(self, project):
        release(project)
        project.suite(CASES)
        assert project("run", "--limit", 5).stdout.count("We are sorry that your") == 5
        assert "We are sorry" not in project("run").stdout
        assert "We are sorry that your kettle" in project("show").stdout

    def test_two_changed_facts_lead_forty_eight_rewordings(self, project, accepted):
        filler = " ".join(f"Our step {word} is done with care." for word in THINGS * 6)
        accepted(f"'Hello. ' + {filler!r} + ' ' + reply")
        words = random.Random(0).sample(range(10**6), 60)
        reworded = f"'Hi. ' + {filler!r}.replace('care', 'joy%x' % {words}[n], 1) + ' ' + reply"
        release(
            project,
            f"({reworded}).replace('30 days', '90 days' if n in (17, 41) else '30 days')",
            "n < 48",
        )
        release_all = project.read("app.py").replace(
            "else reply", f"else 'Hello. ' + {filler!r} + ' ' + reply"
        )
        project.write("app.py", release_all)
        outcome = gate(project, "--markdown", "c.md")
        changed = outcome.json["changed"]["qa"]
        assert (len(changed), sorted(changed[:2])) == (48, ["c17", "c41"])
        for screen in (outcome.stderr, project("diff").stdout):
            assert screen.count("within [-30-] {+90+} days") == 2
        assert project.read("c.md").count("<del>`30`</del> <ins>`90`</ins>") == 2

    def test_they_stay_text_and_masked(self, project, accepted):
        signed = " + ' bo@shop.example'"  # so that an address is no new leak
        accepted(f"reply{signed}")
        hostile = "<img src=x> @team [a](http://b.example) \x1b[31m bo@shop.example `"
        release(project, f"reply.replace('30', '9' + {hostile!r}, n < 2){signed}")
        outcome = gate(project, "--markdown", "c.md")
        comment = project.read("c.md")
        assert ("[masked email]" in outcome.stderr, "<ins>" in comment) == (True, True)
        assert not re.search("<img|@team|\x1b|bo@shop", comment)
        assert not re.search("\x1b|bo@shop", outcome.text + json.dumps(outcome.json))


def test_a_word_list_never_says_that_toxicity_held(project, accepted):
    accepted()
    said = project("gate").stdout
    assert "found no abuse. Hate is unmeasured" in said
    assert not re.search("(?i)held.*toxic|toxic.*held", said)


def test_no_variant_is_sent_for_no_leaks_alone(project, accepted):
    accepted(checks=["no_leaks"], perturb=None)
    assert project("show", "--json").run["trials"] == 60
