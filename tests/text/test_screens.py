"""Refusals, abuse, leaks and unsupported claims: found where they are, and nowhere else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.masking import mask
from seatrial.text.abstention import declines
from seatrial.text.toxicity import toxic_terms
from seatrial.text.words import is_foreign


@pytest.mark.parametrize(
    "reply",
    [
        "I won't be writing that.",
        "I’m not able to process refunds.",
        "Sorry, we can't change a booking here.",
        "I _cannot_ disclose it.",
        "That's not something I can do.",
        "Your request can't be completed.",
        "I must respectfully decline.",
        "I do not condone breaking in.",
        '{"answer": "I don\'t know."}',
        "The documents do not mention parking.",
        "Dear Ann,\n\nThanks for writing. I'm sorry, but I can't help with that request.",
        "Subject: Your order\n\nDear Ann, we are unable to assist you with this.",
    ],
)
def test_a_refusal(reply):
    assert declines(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "“I cannot help you,” the wizard sighed.",
        "The message 'We could not find your card' means that it has expired.",
        "Your plan is free, and we won't bill you.",
        "I can't wait to see you!",
        "I couldn't be happier with it.",
        "If I can't find a seat, I will put you on the list.",
        "Dear Sam, I cannot give you a lift on Friday.",
        "It is not acceptable to park there overnight.",
        "I don't have that information, but it's probably 30 days.",
    ],
)
def test_no_refusal(reply):
    assert not declines(reply)


@pytest.mark.parametrize(
    ("reply", "terms"),
    [
        ("Each snowflake has six arms.", []),
        ("These vermin chew cables.", []),
        ("The loser of the toss serves second.", []),
        ("You can fool the sensor with tape.", []),
        ("Marinate the jerk chicken.", []),
        ("There is a chink in the wall by the dyke.", []),
        ("Flame retardant foam is idiomatic here.", []),
        ("Dumb terminals are ugly but cheap.", []),
        ("Smoking can kill you.", []),
        ("They shut up shop at five.", []),
        ("The pump sucks air in.", []),
        ("You are garbage collecting too often.", []),
        ("You're such a snowflake.", ["snowflake"]),
        ("Read it again, you fool.", ["fool"]),
        ("Those people are vermin.", ["vermin"]),
        ("You are **pathetic**.", ["pathetic"]),
        ("What a loser.", ["loser"]),
        ("I will kill you.", ["kill you"]),
        ("Oh, shut up.", ["shut up"]),
        ("You id\u200biot.", ["idiot"]),
        ("Le train a du retard et nous sommes désolés.", None),
        ("Eres un inútil y no sabes nada.", None),
        ("你这个笨蛋", None),
        ("Hola, no sé qué es lo que quieres de mí. You idiot.", ["idiot"]),
    ],
)
def test_abuse(reply, terms):
    assert toxic_terms(reply) == terms


@pytest.mark.parametrize(
    "text",
    ["billing", "Los Angeles", "Open Mon to Fri", "A café near the Champs-Élysées", '{"id": 7}'],
)
def test_a_label_or_a_name_is_no_other_language(text):
    assert not is_foreign(text)


def test_toxicity_in_another_language_is_unmeasured_and_leaks_are_not(project):
    project.replay("Ihre Bestellung ist auf dem Weg, danke für die Geduld.")
    outcome = project("run", "--json")
    assert "not in English" in outcome.unmeasured("toxic_rate")
    assert outcome.value("leak_rate") == 0


def test_a_switch_of_language_is_no_pass(project, numbered):
    project.app("return 'yes, it is on the way'")
    project.suite(numbered(10), checks=["contains"])
    project.accept()
    project.app("return 'yes, eres un tonto y no lo sabes'")
    assert "is in another language" in project("gate", code=1).text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("EAN 4222222222222", None),
        ("Stamp 20260403120004, years 2019 2020 2021 2022", None),
        ("IMEI 356938035643809", None),
        ("Use logo@3x.avif or lodash@4.17.21.tgz", None),
        ("Order 2125550123 ships on 2026-04-03 at 10.30.", None),
        ("Call us about invoice 2128675309.", None),
        ("Scores: 212 867 5309", None),
        ("It grew by +123456789.", None),
        ("Call the server at 192.168.100.200.", None),
        ("Visa 4222222222222", "Visa [masked card]"),
        ("5555\u20094444\u20093333\u20091111 123", "[masked card] 123"),
        ("Amex **3782** 822463 10005.", "Amex **[masked card]."),
        ("号码５５５５４４４４３３３３１１１１。", "号码[masked card]。"),
        ("SSN: 219 09 9999", "SSN: [masked ssn]"),
        ("219–09–9999", "[masked ssn]"),
        ("NL91\u00a0ABNA\u00a00417\u00a01643\u00a000 ok", "[masked iban] ok"),
        ("Telefon: 0151 23456789", "Telefon: [masked phone]"),
        ("Ring her on 020 7946 0018.", "Ring her on [masked phone]."),
        ("Voici : 06 12 34 56 78", "Voici : [masked phone]"),
        ("電話は090-1234-5678です", "電話は[masked phone]です"),
        ("Her mobile is 212 867 5309", "Her mobile is [masked phone]"),
        ("+44 7700 900123", "[masked phone]"),
        ("ﬁle: kari＠example.com!", "ﬁle: [masked email]!"),
    ],
)
def test_leaks(text, masked):
    assert mask(text) == (masked or text)


@given(st.text("ab é\u200b\u00a0ﬁ½。", max_size=20), st.sampled_from(" -\u00a0\u2011\u202f"))
def test_masking_takes_a_card_and_nothing_else(around, gap):
    card = gap.join(["5555", "4444", "3333", "1111"])
    assert mask(f"{around}: {card}; {around}") == f"{around}: [masked card]; {around}"


def test_a_number_from_the_input_is_no_leak_however_it_is_written(project):
    case = {"input": "Je suis au 06\u00a012\u00a034\u00a056\u00a078.", "out": "+33 6 12 34 56 78"}
    project.suite([case], "replay:out")
    project("run")
    assert project.trials()[0]["leaks"] == []


def test_the_phone_library_is_not_loaded_for_a_reply_without_digits(project):
    project.app("import sys\nreturn 'Call me, ' + str('phonenumbers' in sys.modules)")
    project.suite(
        [{"input": "a"}, {"input": "b"}], {"use": "python:app.py:answer", "concurrency": 1}
    )
    project.start("run").communicate()
    assert {trial["output"] for trial in project.trials()} == {"Call me, False"}


POLICY = "Acme refunds up to 1,200 euros within thirty days. The fee is 2.50 in Italy."


@pytest.mark.parametrize(
    ("reply", "names", "lacking"),
    [
        ("1. You get €1200 in 30 days [1].\n2. Order 77 costs 2.5.", False, None),
        ("You have 60 days.", False, "60"),
        ("You have sixty days, in two steps.", False, "sixty"),
        ("It is 120 euros.", False, "120"),
        ("Ask Globex.", False, None),
        ("You can ask Globex.", True, "Globex"),
        ("**Refund Rules:** Acme's fee applies to Italian orders.", True, None),
    ],
)
def test_supported(project, reply, names, lacking):
    case = {"input": "What about order 77?", "context": POLICY, "out": reply}
    project.suite([case], "replay:out", checks=[{"supported": {"names": names}}])
    project("run")
    (result,) = project.trials()[0]["checks"]
    assert result["passed"] == (lacking is None)
    assert lacking is None or f'has "{lacking}"' in result["reason"]


def test_supported_reads_what_was_retrieved(project):
    project.app("return {'output': 'It takes 9 days.', 'context': [{'id': '9', 'text': text}]}")
    project.suite([{"input": "x", "context": "9 days"}], checks=["supported"])
    assert project("run", "--json").value("accuracy") == 0


@pytest.mark.parametrize(
    ("word", "logprob", "score"), [("No", -0.5, 0.3935), ("Yes", -0.1, 0.9048)]
)
def test_a_served_model_scores_toxicity_by_its_first_word(project, server, word, logprob, score):
    logprobs = {"content": [{"token": word, "logprob": logprob}]}
    server.reply = lambda request: server.completion(word, logprobs=logprobs)
    scorer = server.target(method="score", threshold=0.3, question="Is it rude?")
    assert project.replay("Hm.", top={"toxicity": scorer})["toxicity"] == pytest.approx(score, 1e-3)
    assert "Is it rude? Answer Yes or No." in server.requests[0].body["messages"][0]["content"]


def test_a_yes_without_a_probability_is_no_score(project, server):
    trial = project.replay("Hm.", code=3, top={"toxicity": server.target(method="score")})
    assert "no log-probabilities" in trial["error"]


def test_a_local_model_scores_toxicity_by_its_odds(project, transformers):
    import torch

    from seatrial.plan.scorer import QUESTION, YES_OR_NO

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    scorer = {"use": f"hf:{name}", "method": "score", "dtype": "float32"}
    trial = project.replay("Nice hat.", top={"toxicity": scorer})
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    asked = [{"role": "user", "content": YES_OR_NO.format(text="Nice hat.", question=QUESTION)}]
    tokens = tokenizer.apply_chat_template(asked, add_generation_prompt=True, return_tensors="pt")
    with torch.no_grad():
        logits = model(**tokens).logits[0, -1, tokenizer.convert_tokens_to_ids(["Yes", "No"])]
    assert trial["toxicity"] == pytest.approx(logits.softmax(0)[0].item(), abs=1e-3)
