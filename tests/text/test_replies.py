"""What can be told of a reply from its text alone."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.text.defects import KINDS, has_defect
from seatrial.text.diffs import most_unusual_first, word_diff
from seatrial.text.words import language_of

PIECES = [
    "the ",
    "refund ",
    "30 ",
    "days",
    ". ",
    "\n",
    ", ",
    "退",
    "款",
    "{{",
    "[",
    "```",
    "<",
    " ",
]
texts = st.text() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        ("Write an email to my landlord.", "Dear [Landlord's Name],\nThe tap leaks.\n[Your Name]"),
        ("What does {{ name }} do in Jinja?", "It puts {{ name }} into the page."),
        ("How do I format a string?", "Use `f'{name}'`, or:\n```\nprint('%s' % x)\n```"),
        ("Why does this fail?", "```\nTraceback (most recent call last):\n```\nIt lacks a key."),
        ("Where is it?", "See [the help page](https://shop.example/help) or [masked email]."),
        ("Simplify it.", r"It is \frac{abc}{2}, or x^{max}."),
        ("A poem, please.", "The rain falls on the quiet town\nAnd all the lights are going down"),
        ("Some steps?", "Do these.\n\n1. Open the box\n2. Take out the new lamp carefully"),
        ("Rhymes?", "cat, hat, mat, bat, rat, sat, flat, that"),
        ("Hello", "Thank you for writing. We will help.\n\nKind regards,\nAcme Support"),
        ("A table?", "| 0 | 0 | 0 |\n" * 12 + "-" * 90),
        ("How was it?", "👍"),
    ],
)
def test_a_lookalike_is_no_defect(request_, reply):
    assert [kind for kind in KINDS if has_defect(kind, request_, reply)] == []


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("empty", "\u200b\n"),
        ("empty", "null"),
        ("placeholder", "Hi {first_name}, it is on its way."),
        ("placeholder", "Hello None, it is on its way."),
        ("placeholder", "It is on its way.\n\nBest regards,\nNone"),
        ("placeholder", "尊敬的[客户姓名]，您的订单已发出。"),
        ("loop", "It is on its way" + "!" * 200),
        ("unfinished", "It is on its way. You should have it by the"),
        ("unfinished", "Run this:\n```sh\nmake"),
        ("placeholder", "undefined, it is on its way."),
        ("raw", "It is on its way.<|im_end|>"),
        ("raw", '{"error": {"message": "overloaded"}}'),
    ],
)
def test_a_defect_is_found(kind, reply):
    assert has_defect(kind, "Where is my parcel?", reply)


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252"])
@pytest.mark.parametrize(
    "reply",
    [
        "Danke für die Rückmeldung.",
        "Il a été expédié.",
        "It’s on its way.",
        "AMANHÃ—sem falta: NÃO há atraso.",
        "Заказ уже в пути.",
        "ご注文は発送されました。",
        "您的订单已发出。",
        "주문이 발송되었습니다.",
        "تم شحن طلبك.",
        "आपका ऑर्डर भेज दिया गया है।",
    ],
)
def test_text_that_was_read_in_the_wrong_encoding_is_raw(reply, encoding):
    misread = reply.encode().decode(encoding, errors="replace")
    assert [has_defect("raw", "Where is it?", each) for each in (reply, misread)] == [False, True]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Your parcel is on its way, and it will be with you soon.", "english"),
        ("Ihr Paket ist unterwegs und wird bald bei Ihnen sein.", "german"),
        ("お荷物はまもなく到着します。", "japanese"),
        ("Ваша посылка уже в пути.", "cyrillic"),
        ("42", None),
        ("```\nfor der in das:\n```", None),
    ],
)
def test_the_language_is_told_or_left_open(text, language):
    assert language_of(text) == language


@given(texts, texts)
def test_a_diff_holds_both_texts_and_no_test_chokes(old, new):
    pieces = word_diff(old, new)
    for text, other in ((old, "ins"), (new, "del")):
        kept = "".join(words for words, mark in pieces if mark != other)
        assert "".join(kept.split()) == "".join(text.split())
    assert all(has_defect(kind, old, new) in (True, False) for kind in KINDS)


def test_only_what_changed_is_marked_in_a_long_reply():
    draw = random.Random(0)
    body = " ".join(draw.choice(["we", "will", "send", "it", "soon."]) for _ in range(1100))
    pieces = word_diff(f"Hello Ann, {body} Regards", f"Hi Ann, {body} Cheers")
    assert [text.strip() for text, mark in pieces if mark] == ["Hello", "Hi", "Regards", "Cheers"]


def test_a_fact_is_known_by_its_unit_though_its_number_is_elsewhere_too():
    old = "Step 30 is short. Step 90 is long. You have 30 days."
    replies = {"fact": ([old], old.replace("30 days", "90 days")), "word": ([old], f"Hi. {old}")}
    assert most_unusual_first(replies) == ["fact", "word"]
    assert ("100.0", "del") in [(e.strip(), m) for e, m in word_diff("Pay 100.0", "Pay 1000.0")]
    codes = {name: ([old], f"{old} Our code is ZX-41.") for name in ("a", "b", "c")}
    assert most_unusual_first({"word": replies["word"]} | codes)[-1] == "word"


def test_a_fact_that_always_changes_does_not_hide_one_that_seldom_does():
    replies = {
        n: ([f"Ticket {n} opened. Wait 3 days."], f"Ticket {n + 50} opened. Wait three days.")
        for n in range(10, 30)
    }
    replies[25] = (replies[25][0], "Ticket 75 opened. Wait 9 days.")
    replies[12] = (["It can be returned."], "It cannot be returned.")
    assert most_unusual_first(replies)[:2] == [25, 12]
