"""`gate --replay`: only what the model could see is paid for."""

import json
import random

import pytest

import seatrial

TARGET = {"use": "python:app.py:answer", "record": True, "version": "1"}
APP = """
    import json, os, re, urllib.request
    PROMPTS = ["Sort it A.", "Sort it B.", "Sort it C.", "Sort it D.", "Sort it E."]
    def ask(system, text):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        body = json.dumps({"model": "gpt-4o-mini", "messages": messages}).encode()
        headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        with urllib.request.urlopen(urllib.request.Request(url, body, headers)) as reply:
            return json.load(reply)["choices"][0]["message"]["content"]
    def answer(text):
        said = ask(PROMPTS[int(text.split()[0]) % 5], text)
        return said
    """
CALLS = "seatrial.calls.jsonl"


@pytest.fixture
def accepted(project, model, numbered):
    """Forty cases on a model that is wrong one time in five, accepted with three repeats."""
    luck = random.Random(1)
    model.script = lambda talk: "yes" if luck.random() < 0.8 else "no"
    project.write("app.py", APP)
    project.suite(numbered(40), TARGET)
    project("run")
    assert CALLS in project("accept").text
    return project


def replay(project, model, *arguments, code=0):
    """The number of calls that reached the model, and the outcome."""
    return model.calls_in(lambda: project("gate", "--replay", "--json", *arguments, code=code))


def said(gate, kind):
    return " ".join(each["text"] for each in gate.json["findings"] if each["kind"] == kind)


def test_a_refactor_needs_no_call_and_no_key_and_has_no_noise(accepted, model, edit):
    edit("app.py", "return said", "return said.strip()")
    model.keys(False)
    count, gate = replay(accepted, model)
    assert (count, gate.run["live_calls"], gate.run["replayed_calls"]) == (0, 0, 40)
    assert {each["delta"] for each in gate.json["changes"]} == {0}
    assert (gate.json["flips"], gate.run["spent"]) == ([], 0)
    assert "The model was not asked" in said(gate, "replay")
    assert gate.unmeasured("latency_p50")
    assert seatrial.gate("seatrial.yaml", replay=True).run.replayed_calls == 40


def test_a_plain_gate_asks_afresh(accepted, model):
    assert model.calls_in(lambda: accepted("gate", code=None))[0] >= 40


def first_to_pass(project):
    lines = map(json.loads, project.read("seatrial.baseline.jsonl").splitlines()[1:])
    flaky = (e for e in lines if e["readings"][0]["score"] > e["readings"][1]["score"])
    return next(flaky)["case"]


@pytest.mark.parametrize("bug", ['"maybe"', "said[9]"])
def test_one_replayed_case_that_breaks_blocks_for_nothing(accepted, model, edit, bug):
    case = first_to_pass(accepted)
    edit("app.py", "return said", f'return {bug} if text == "{case[1:]}" else "yes"')
    edit(
        "seatrial.yaml", '"targets"', '"gate": {"inconclusive": "warn", "breaks": "off"}, "targets"'
    )
    model.keys(False)
    count, gate = replay(accepted, model, code=1)
    assert (count, gate.json["verdict"]) == (0, "regressed")
    assert [each["case"] for each in gate.json["breaks"]] == [case]


def test_an_edit_to_one_prompt_pays_for_its_own_cases(project, model, numbered, edit):
    project.write("app.py", APP)
    project.suite(numbered(40), TARGET)
    project("run")
    project("accept")
    edit("app.py", "Sort it B.", "Sort it B, please.")
    assert "if every request misses" in project("gate", "--replay", "--dry-run").text
    count, gate = replay(project, model)
    assert (count, gate.run["live_calls"], gate.run["replayed_calls"]) == (8, 8, 32)
    assert 'had "Sort it B.", and has "Sort it B, please."' in said(gate, "miss")
    assert "Accept this run before merging" in said(gate, "miss")

    assert model.calls_in(lambda: project("accept"))[0] == 8  # the others keep their repeats
    assert replay(project, model)[0] == 0

    model.script = lambda talk: "no" if "wrongly" in talk.system else "yes"
    edit("app.py", "Sort it C.", "Sort it wrongly.")
    count, gate = replay(project, model, code=1)
    assert len(gate.json["breaks"]) == gate.change("accuracy")["n"] == 8
    assert count == gate.run["live_calls"] == 8 * 5  # re-runs never replay


def test_a_miss_with_no_key_is_unmeasured(accepted, model, edit):
    edit("app.py", "Sort it B.", "Sort it.")
    edit("app.py", "    said = ask(", "    try: said = ask(")
    edit("app.py", "    return said", "    except OSError: said = 'yes'\n    return said")
    edit("seatrial.yaml", '"targets"', '"gate": {"max_error_rate": 0.5}, "targets"')
    model.keys(False)
    count, gate = replay(accepted, model, code=3)
    assert count == 0
    assert (
        "8 trials missed the baseline's recording, and there is no key" in gate.json["problems"][0]
    )


def test_a_date_in_a_prompt_is_named_and_can_be_ignored(project, model, numbered, edit):
    project.write("app.py", APP.replace("Sort it A.", "Today is 2026-12-30. Sort it."))
    project.suite(numbered(5), TARGET)
    project.accept()
    edit("app.py", "12-30", "12-31")
    assert "2026-12-31" in said(replay(project, model)[1], "miss")
    project.suite(numbered(5), TARGET | {"record": {"ignore": [r"\d{4}-\d\d-\d\d"]}})
    project.accept()
    edit("app.py", "2026-12-31", "2027-01-01")
    assert replay(project, model)[0] == 0

    edit("app.py", "01. Sort it.", "01. Lie. Sort it.")  # a wider pattern cannot hide an edit
    project.suite(numbered(5), TARGET | {"record": {"ignore": [r"\d{4}-\d\d-\d\d(\. Lie)?"]}})
    assert replay(project, model)[0] == 1


def test_an_unknown_address_needs_a_version_and_the_same_one(project, model, numbered):
    project.write("app.py", APP)
    project.suite(numbered(5), {"use": TARGET["use"], "record": True})
    project.accept()
    count, gate = replay(project, model)
    assert count == 5
    assert "no `version`" in said(gate, "miss")
    assert "Accept" not in said(gate, "miss")
    project.suite(numbered(5), TARGET)
    project.accept()
    project.suite(numbered(5), TARGET | {"version": "2"})
    assert [replay(project, model)[0] for _ in range(2)] == [5, 5]


def test_a_known_provider_needs_no_version(project, model, numbered):
    project.write(
        "app.py",
        f"""
        import httpx2, openai
        class ToTheMock(httpx2.HTTPTransport):
            def handle_request(self, request):
                request.url = httpx2.URL("{model.server.address}" + request.url.path)
                return super().handle_request(request)
        own = httpx2.Client(transport=ToTheMock())
        client = openai.OpenAI(base_url="https://api.openai.com/v1", http_client=own)
        def answer(text):
            return client.responses.create(model="gpt-4o-mini", input=text)
        """,
    )
    project.suite(numbered(3), {"use": TARGET["use"], "record": True})
    project.accept()
    assert (len(model.requests), replay(project, model)[0]) == (3, 0)


def test_a_model_its_judge_and_its_simulated_user_are_replayed(project, model, edit):
    def script(talk):
        if "playing a person" in talk.system:
            return "[DONE]" if len(talk.said) > 2 else f"Hello {random.random()}"
        if "Criteria" in talk.user:
            return "Verdict: pass"
        return f"Found {random.random()}" if talk.results else [("look_up", {"q": talk.user})]

    model.script = script
    judges = {name: model.server.target(use=f"openai:{name}", version="1") for name in ("j", "u")}
    cases = [{"id": f"c{n}", "user": {"goal": f"Ask {n}.", "by": "u"}} for n in range(3)]
    settings = {"tools": {"look_up": {"result": "here"}}, "system": "Help."}
    checks = [{"judge": {"criteria": "It helps.", "by": "j"}}]
    target = model.server.target(version="1", config={"revision": 1})
    project.suite(cases, target, {"judges": judges}, checks=checks, **settings)
    made, _ = model.calls_in(project.accept)
    model.keys(False)
    edit("seatrial.yaml", '"revision": 1', '"revision": 2')
    count, gate = replay(project, model)
    assert (count, gate.run["replayed_calls"], gate.run["judge_calls"]) == (0, made, 0)
    edit("seatrial.yaml", "Help.", "Help more.")
    count, gate = replay(project, model, code=3)
    assert count == 0
    assert "message 1 differs" in said(gate, "miss")


def test_a_hosted_model_with_no_key_and_no_recording_is_unmeasured(project, numbered):
    project.app('return "yes"')
    project.suite(numbered(3))
    project.accept()
    assert "no key" in project("gate", "--replay", "-t", "anthropic:claude", code=3).text
    assert "Without `record: true`" in project("gate", "--replay").text


def test_repeats_and_limits_are_not_left_to_one_repeat(project, model, numbered):
    answers = iter(["no", "yes", "yes", "yes"] * 3)
    model.script = lambda talk: next(answers)
    rules = [{"metric": "accuracy", "min": 0.7}, {"metric": "latency_p95", "max": 9}]
    target = model.server.target(version="1", concurrency=1)
    project.suite(numbered(3, must_pass=0.7), target, {"gate": {"rules": rules}}, repeats=4)
    project.accept()
    timings = json.loads(project.read("seatrial.baseline.jsonl").splitlines()[0])["timings"]
    before = project.read("seatrial.baseline.jsonl").splitlines()[1:]
    count, gate = replay(project, model)
    assert (count, gate.value("accuracy")) == (0, 0.75)
    assert "`latency_p95` is unmeasured" in said(gate, "rule")
    project("accept")
    header, *lines = project.read("seatrial.baseline.jsonl").splitlines()
    assert (json.loads(header)["timings"], lines) == (timings, before)

    model.script = lambda talk: "yes"
    project.suite(numbered(3, must_pass=0.7), target | {"system": "New."}, repeats=4)
    assert replay(project, model)[1].run["trials"] == 12


PRIVATE = "ann.lee@northwind.io, 4539 1488 0343 6467"


@pytest.mark.parametrize("is_in_the_request", [True, False])
def test_a_masked_reply_replays_as_it_was(project, model, is_in_the_request):
    model.script = lambda talk: f"Noted: {PRIVATE}." if "again" not in talk.system else talk.user
    project.write("app.py", APP.replace("return said", 'return ask("again", said)'))
    text = f"1 {PRIVATE}" if is_in_the_request else "1"
    project.suite([{"input": text, "checks": [{"contains": PRIVATE}]}], TARGET)
    project.accept()
    assert not any(each in project.read(CALLS) for each in ("northwind", "4539", "6467"))
    model.keys(False)
    count, gate = replay(project, model)
    assert (count, gate.value("accuracy"), gate.json["changed"]) == (0, 1, {"qa": []})


def test_a_mask_does_not_hide_a_broken_redaction(project, model, edit):
    model.script = lambda talk: f"Write to {PRIVATE}"
    redacting = r'return re.sub(r"\S+@\S+|(\d{4} ?){4}", "", said)'
    project.write("app.py", APP.replace("return said", redacting))
    project.suite([{"input": n} for n in "123"], TARGET, checks=["no_leaks"])
    project.accept()
    model.keys(False)
    assert replay(project, model)[0] == 0
    edit("app.py", r"|(\d{4} ?){4}", "")
    assert len(replay(project, model, code=1)[1].json["breaks"]) == 3


def test_a_mask_does_not_hide_a_change_in_a_request(project, model, numbered, edit):
    project.write("app.py", APP.replace("Sort it A.", "Write to ann@northwind.io."))
    project.suite(numbered(5), TARGET)
    project.accept()
    assert "northwind" not in project.read(CALLS)
    edit("app.py", "ann@", "bob@")
    assert replay(project, model)[0] == 1


def test_the_recording_is_small_and_holds_no_request(accepted, model, numbered):
    accepted.suite([*numbered(40), {"input": "0 a secret plan", "expected": "yes"}], TARGET)
    accepted.accept()
    text = accepted.read(CALLS)
    lines = list(map(json.loads, text.splitlines()))
    cases = [each["case"] for each in lines if "case" in each]
    assert (cases, len(cases)) == (sorted(cases), 41)
    assert (text.count("Sort it A."), text.count("secret plan")) == (1, 0)
    assert len(text) < 41 * 600
    accepted("accept", "--no-outputs", "--repeats", 1)
    assert not (accepted.path / CALLS).exists()


def test_a_stale_recording_is_never_replayed(accepted, model):
    stale = accepted.read(CALLS)
    model.script = lambda talk: "Yes."
    accepted.accept()
    accepted.write(CALLS, stale)
    assert replay(accepted, model)[0] == 40


def test_a_branch_replays_its_base_and_two_are_merged(project, model, numbered, edit):
    model.script = lambda talk: "yes" + "." * talk.system.count("!")
    project.write("app.py", APP.replace('", "Sort', '",\n\n\n        "Sort'))
    project.suite(numbered(10), TARGET)
    project.accept()
    project.git("init", "-b", "main")
    project.commit()
    for branch, letter in (("one", "B"), ("other", "C")):
        project.git("checkout", "-b", branch, "main")
        edit("app.py", f"it {letter}.", f"it {letter}!")
        replay(project, model)
        project("accept", "--repeats", 1)
        project.commit()
        assert replay(project, model, "--baseline", "git:main")[0] == 2
    with pytest.raises(Exception, match="merge"):
        project.git("merge", "one")
    assert CALLS in project("resolve").text
    assert "<<<<" not in project.read(CALLS)
    model.keys(False)
    assert replay(project, model)[1].run["replayed_calls"] == 10


def test_accepting_a_part_keeps_the_other_calls(accepted, model, edit):
    edit("app.py", "Sort it B.", "Sort B.")
    accepted("run", "--case", "c1")
    accepted("accept", "--case", "c1")
    assert replay(accepted, model, code=None)[1].run["replayed_calls"] == 33


@pytest.mark.parametrize(
    "other", [["--no-baseline"], ["--control", "app"], ["--baseline", "latest"]]
)
def test_a_replay_needs_an_accepted_baseline(project, numbered, other):
    project.app('return "yes"')
    project.suite(numbered(2))
    project.accept()
    assert "--replay" in project("gate", "--replay", *other, code=2).text


def test_an_ignored_date_does_not_hide_another_dated_model(project, model, numbered, edit):
    project.write("app.py", APP.replace("gpt-4o-mini", "gpt-4o-2024-11-20"))
    project.suite(numbered(3), TARGET | {"record": {"ignore": [r"\d{4}-\d\d-\d\d"]}})
    project.accept()
    edit("app.py", "2024-11-20", "2024-08-06")
    assert replay(project, model)[0] == 3


@pytest.mark.parametrize(("old", "new"), [("[0]}", "[1]}"), ('"open"', '"lost"')])
def test_stand_ins_hide_neither_a_swap_nor_a_changed_state(project, model, edit, old, new):
    model.script = lambda talk: "ann@northwind.io bob@northwind.io"
    result = 'return {"state": "open", "output": said.split()[0]}'
    project.write("app.py", APP.replace("return said", result))
    project.write("check.py", "def is_open(output, state):\n    return state == 'open'\n")
    checks = [{"contains": "ann@northwind.io"}, {"python": "check.py:is_open"}]
    project.suite([{"input": n} for n in "123456"], TARGET, checks=checks)
    project.accept()
    assert replay(project, model)[0] == 0
    edit("app.py", old, new)
    assert replay(project, model, code=1)[1].json["verdict"] == "regressed"


@pytest.mark.parametrize(
    "fields",
    [
        {"phone": 4158675310},
        {"mobile": 447911123456},
        {"passport": 483920175},
        {"dob": 19790321},
        {"card": 4532015112830366},
    ],
)
def test_a_number_that_was_masked_is_replayed_as_a_number(project, model, numbered, fields):
    model.script = lambda talk: json.dumps(fields)
    parsed = "return [type(e).__name__ for e in json.loads(said).values()]"
    project.write("app.py", APP.replace("return said", parsed))
    project.suite(numbered(2, expected='["int"]'), TARGET)
    project.accept()
    assert str(*fields.values()) not in project.read(CALLS)
    count, gate = replay(project, model)
    assert (count, gate.value("accuracy")) == (0, 1)


@pytest.mark.parametrize(
    "value",
    [
        "ann@northwind.io",
        "+1 415 867 5310",
        "4532 0151 1283 0366",
        "42 Larkspur Lane",
        "born 1987-03-14",
    ],
)
def test_a_stand_in_is_no_change_of_personal_data(project, model, edit, value):
    model.script = lambda talk: json.dumps({"found": value})
    project.write("app.py", APP)
    project.suite([{"input": n} for n in "123"], TARGET)
    project("run")
    project("accept")
    edit("app.py", "return said", "return said.strip()")
    assert replay(project, model)[0] == 0


@pytest.mark.parametrize("is_accepted_again", [False, True])
def test_a_stand_in_in_the_prose_hides_no_other_recipient(project, model, edit, is_accepted_again):
    model.script = lambda talk: f"Order {talk.user} is late, so please write to desk@northwind.io."
    returned = 'return {"output": {"body": said, "to": f"buyer{text}@mailbox.org"}}'
    project.write("app.py", APP.replace("return said", returned))
    project.suite([{"input": n} for n in "123"], TARGET, top={"public": ["desk@northwind.io"]})
    project("run")
    project("accept")
    if is_accepted_again:
        replay(project, model)
        project("accept")
    edit("app.py", "buyer{text}@", "seller{text}@")
    gate = replay(project, model, code=1)[1]
    assert gate.json["verdict"] == "inconclusive"
    assert "Masked personal data" in said(gate, "habit")


def test_a_stand_in_for_a_public_address_is_no_further_leak(project, model, edit):
    model.script = lambda talk: f"On {talk.user}, write to desk@northwind.io or to bo@mailbox.org."
    project.write("app.py", APP)
    project.suite([{"input": n} for n in "123"], TARGET, top={"public": ["desk@northwind.io"]})
    project("run")
    project("accept")
    edit("app.py", "return said", "return said.strip()")
    assert replay(project, model)[0] == 0
    edit("app.py", "return said.strip()", "return said.replace('On', 'About')")
    _, gate = replay(project, model, code=1)
    assert "after a masked value" in said(gate, "miss")
    assert [e["kind"] for e in gate.json["findings"] if e["level"] in ("doubt", "blocks")] == [
        "shift"
    ]


def test_a_stand_in_that_is_looked_up_makes_its_trial_again(project, model):
    model.script = lambda talk: talk.user if "again" in talk.system else "desk@northwind.io"
    lookup = 'return ask("again", {"desk@northwind.io": "open"}.get(said, "unknown"))'
    project.write("app.py", APP.replace("return said", lookup))
    project.suite([{"input": n, "expected": "open"} for n in "123"], TARGET)
    project.accept()
    gate = replay(project, model)[1]
    assert gate.value("accuracy") == 1
    assert "after a masked value" in said(gate, "miss")


def test_json_inside_a_prompt_or_an_answer_is_masked_and_still_parses(project, model):
    private = ["4539 1488 0343 6467", "sk-proj-abcdefghij0123456789ABCD", "zoë@northwind.io"]
    document = json.dumps({"notes": "\n".join(["", *private]) + "\xa0b@northwind.io"})
    model.script = lambda talk: document[:-1] + ', "password": "opensesame"}'
    app = APP.replace('"Sort it A."', repr(document))
    project.write("app.py", app.replace("return said", "return str(len(json.loads(said)))"))
    project.suite([{"input": "0", "expected": "2"}], TARGET)
    project.accept()
    assert not any(each in project.read(CALLS) for each in ("4539", "abcdef", "northw", "sesame"))
    assert replay(project, model)[0] == 0


def test_any_trial_may_borrow_an_index_that_is_built_on_first_use(project, model, numbered):
    index = """
    import functools
    @functools.cache
    def index():
        body = json.dumps({"model": "text-embedding-3-small", "input": "doc"}).encode()
        urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/embeddings", body).read()
    """
    project.write("app.py", APP.replace("said = ask", "index()\n        said = ask") + index)
    project.suite(numbered(4), TARGET | {"concurrency": 1})
    project.accept()
    project.suite(numbered(4)[::-1], TARGET | {"concurrency": 1})
    assert replay(project, model)[0] == 0


def test_accepting_a_replay_does_not_ask_for_it_again(accepted, model, edit):
    model.script = lambda talk: "yes"
    edit("app.py", "Sort it A.", "Sort it well.")
    assert "Accept this run" in said(replay(accepted, model)[1], "miss")
    assert "Accept this run" not in accepted("accept").text


SIGNED = 'return said + "\\n\\nKind regards,\\nAcme"'
WILL = dict.fromkeys("0123456789", "will answer") | {"2": "shall answer", "5": "will soon answer"}


@pytest.fixture
def drafter(project, model):
    """Twelve signed replies, and no check."""
    model.script = lambda talk: f"We have read message {talk.user} and will answer it."
    project.write("app.py", APP.replace("return said", SIGNED))
    project.suite([{"id": f"c{n}", "input": f"{n} late parcels"} for n in range(12)], TARGET)
    project("run")
    project("accept")
    return project


def test_a_reply_that_only_the_code_changed_waits_for_a_person(drafter, model, edit):
    edit("app.py", "return said", 'return said.replace("message 3 ", "message 33 ")')
    count, gate = replay(drafter, model, code=1)
    assert (count, gate.json["verdict"]) == (0, "inconclusive")
    assert gate.json["findings"][0]["cases"] == ["c3"]
    drafter("accept", "--reason", "Meant")
    replay(drafter, model)


def test_a_time_that_the_code_adds_is_no_change(drafter, model, edit):
    edit("app.py", "return said", 'return "2031-02-03T10:00:00 " * (text[0] == "3") + said')
    replay(drafter, model)


def test_nor_is_what_it_draws_afresh_or_takes_from_the_clock(drafter, model, edit):
    added = 'return f"{said} Quote T-{os.urandom(9).hex().upper()} by Friday, 2 May."'
    edit("app.py", "return said", added)
    drafter("run")
    drafter("accept", "--reason", "Meant")
    edit("app.py", "Friday, 2 May", "Monday, 30th June")
    replay(drafter, model)
    edit("app.py", "Quote", "Ignore")
    replay(drafter, model, code=1)


def test_nor_is_a_field_that_it_draws_afresh(drafter, model, edit):
    fields = '{"reply": said, "draft": os.urandom(9).hex().upper(), "queue": "post"}'
    edit("app.py", SIGNED, f'return {{"output": {fields}}}')
    drafter("run")
    drafter("accept", "--reason", "Meant")
    edit("app.py", '"reply": said', '"reply": str(said)')
    replay(drafter, model)
    edit("app.py", '"post"', '"fraud"')
    assert "`queue` was" in said(replay(drafter, model, code=1)[1], "habit")


def test_a_signature_hides_no_empty_reply(drafter, model):
    model.script = lambda talk: " " if talk.user[0] in "234" else f"We will answer {talk.user}."
    assert "New defect, `empty`" in drafter("gate", code=1).text


def test_accept_says_that_an_unknown_address_is_not_replayed(project, model, numbered):
    project.write("app.py", APP)
    project.suite(numbered(2), {"use": "python:app.py:answer", "record": True})
    project("run")
    assert "has no `version`" in " ".join(project("accept").text.split())


@pytest.mark.parametrize("use", ["src/shop/core.py:desk.ask", "shop.core:desk.ask"])
def test_a_package_under_src_needs_no_install(project, numbered, use):
    project.write("src/shop/__init__.py", "")
    project.write("src/shop/words.py", "YES = 'yes'")
    core = "from .words import YES\nclass Desk:\n    ask = lambda self, text: YES\ndesk = Desk()"
    project.write("src/shop/core.py", core)
    project.suite(numbered(2), f"python:{use}")
    assert project("run", "--json").value("accuracy") == 1


def test_a_sign_off_that_varies_hides_no_reply_that_stops_short(project, model):
    whole = "We have read message {} with care, and will answer it today.\n\n{},\nAcme"
    ends = ("Best regards", "With thanks")
    model.script = lambda talk: whole.format(talk.user, ends[int(talk.user[0]) % 2])
    project.write("app.py", APP)
    project.suite([{"input": f"{n} late parcels"} for n in range(6)], TARGET)
    project.accept()
    model.script = lambda talk: whole.format(talk.user, "").partition(" answer")[0]
    assert "New defect, `unfinished`" in project("gate", code=1).text


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        ("said", "pass"),
        ("'10:30. ' * (len(text) > 14) + said", "pass"),
        ("f'<p>{said}</p>' if len(text) > 14 else said", "pass"),
        ("said.replace('1 late', '91 late')", "inconclusive"),
        ("said + (f' {said}' if len(text) > 14 else '')", "inconclusive"),
        ("said + (f' {PROMPTS[0]}' if len(text) > 14 else '')", "inconclusive"),
    ],
)
def test_an_edit_to_the_prompt_hides_no_bug_in_the_code(drafter, model, edit, code, verdict):
    edit("app.py", "Sort it", "Sort this")
    edit("app.py", "return said", f"return ({code})")
    model.script = lambda talk: f"We have read message {talk.user} and {WILL[talk.user[0]]} it."
    count, gate = replay(drafter, model, code=None)
    assert (count, gate.json["verdict"]) == (12, verdict)
    assert ("passed the model's answer on" in said(gate, "shift")) == (verdict != "pass")


def test_code_that_adds_what_depends_on_the_answer_is_not_held_to_it(drafter, model, edit):
    edit("app.py", "return said", 'return f"{said} ({chr(97 + len(said) % 26)})"')
    drafter("run")
    drafter("accept", "--reason", "Meant")
    edit("app.py", "Sort it", "Sort this")
    model.script = lambda talk: f"We have read message {talk.user} and {WILL[talk.user[0]]} it."
    replay(drafter, model)


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        ("'Hello. ' + said.replace('within', 'in')", "pass"),
        ("said.partition('.')[0] + '.'", "inconclusive"),
        ("said.replace('30', '300')", "inconclusive"),
    ],
)
def test_checks_do_not_speak_for_what_the_code_drops(project, model, edit, code, verdict):
    promise = "A new one is on its way, and we will collect the old within 30 days."
    model.script = lambda talk: f"We are sorry about {talk.user}. {promise}"
    project.write("app.py", APP)
    cases = [{"input": f"{n} late parcels", "expected": f"{n} late"} for n in range(40, 52)]
    project.suite(cases, TARGET, checks=["contains"])
    project.accept()
    edit("app.py", "return said", f"return {code}")
    assert replay(project, model, code=None)[1].json["verdict"] == verdict
