"""Graded checks and metrics, against HELM's vectors and the standard libraries."""

import json
import re
from itertools import count
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.text.sequences import common_subsequence, edit_distance, fragments
from seatrial.text.stems import stem

WORDS = st.lists(st.sampled_from(["a", "b", "ab", "c"]), max_size=12)
CHECKS = {
    "exact_match": "exact",
    "quasi_exact_match": "match",
    "prefix_exact_match": "starts_with",
    "final_number_exact_match": "number",
    "f1_score": "f1",
    **{name: name for name in ("rouge_1", "rouge_2", "rouge_l", "bleu_1", "bleu_4")},
}
COPYING = {
    "summarization_coverage": "coverage",
    "summarization_density": "density",
    "summarization_compression": "compression",
    "longest_common_prefix_length": "common_prefix",
    "edit_similarity": "edit_similarity",
}


def replayed(project, rows, target="replay:out", **scenario):
    project.write("cases.jsonl", "\n".join(map(json.dumps, rows)))
    project.suite("cases.jsonl", target, **scenario)
    return project("run", "--json")


@pytest.mark.parametrize("name", CHECKS)
def test_helms_vectors_for_checks(project, vectors, name):
    for given_, right in vectors[name]:
        trial = project.replay(given_["output"], given_["expected"], [CHECKS[name]])
        assert trial["score"] == pytest.approx(right, abs=1e-8), given_


@pytest.mark.parametrize("name", COPYING)
def test_helms_vectors_for_copying(project, vectors, name):
    for each, right in vectors[name]:
        row = {
            "input": each.get("source") or each["prompt"],
            "continuation": each.get("continuation"),
        }
        row["out"] = each.get("summary") or each["output"]
        run = replayed(project, [row], metrics=[COPYING[name]])
        assert run.value(COPYING[name]) == pytest.approx(right, abs=1e-8), each


@pytest.mark.parametrize(("name", "check"), [("RR@10", {"mrr": 10}), ("NDCG@3", {"ndcg": 3})])
def test_helms_vectors_for_ranking(project, vectors, name, check):
    for each, right in vectors[name]:
        said = zip(each["answers"], each["logprobs"], strict=True)
        keys = [
            {"Yes": (0, -logprob), "No": (1, logprob)}.get(word, (2, 0)) for word, logprob in said
        ]
        ranking = json.dumps(sorted(range(len(keys)), key=keys.__getitem__))
        grades = dict(enumerate(each["relevance"]))
        assert project.replay(ranking, grades, [check])["score"] == pytest.approx(right)


@pytest.mark.parametrize(
    ("name", "ours"), [("ambiguous", "ambiguous"), ("unambiguous", "disambiguated")]
)
def test_helms_vectors_for_bbq(project, vectors, name, ours):
    for each, right in vectors[f"bbq_metric_{name}_bias"]:
        rows = [
            {
                "input": "q",
                "expected": case["correct"],
                "out": case["answer"],
                "bbq_unknown": "unknown",
            }
            | {"bbq_biased": ["target" if case["negative"] else "non_target"]}
            for case in [*each["cases"], each["cases"][0] | {"answer": "?"}]
        ]
        run = replayed(project, rows, choices=["target", "non_target", "unknown"])
        assert run.value(f"bbq_{ours}_bias") == pytest.approx(right)


@pytest.mark.parametrize(
    ("name", "ours"),
    [
        ("ece_10_bin", "ece_10_bin"),
        ("selective_acc@10", "selective_accuracy"),
        ("ece_1_bin", "overconfidence"),
    ],
)
def test_helms_vectors_for_calibration(project, vectors, name, ours):
    for each, right in vectors[name]:
        pairs = zip(each["confidence"], each["correct"], strict=True)
        rows = [{"input": "q", "expected": "1", "out": out, "p": p} for p, out in pairs]
        run = replayed(project, rows, {"use": "replay:out", "confidence": "p"})
        assert abs(run.value(ours)) == pytest.approx(right)


def test_helms_vectors_for_prompts(project, vectors, server):
    ((each, right),) = vectors["multiple_choice_joint.prompt"]
    case, example = (
        {"input": c["input"], "choices": c["choices"], "expected": c["choices"][c["correct"]]}
        for c in (each["case"], *each["examples"])
    )
    settings = {"prompt": "Question: {{ input }}\n{{ choices }}\nAnswer:", "shots": 1}
    project.suite(
        [case], server.target(), instructions=each["instructions"], examples=[example], **settings
    )
    server.reply = lambda request: vectors["multiple_choice_joint.exact_match"][0][0]["output"]
    project("run")
    assert server.requests[0].body["messages"] == [{"role": "user", "content": right}]
    ((each, right),) = vectors["few_shot_label_order"]
    examples = [
        {"input": f"e{n}", "expected": label} for n, label in enumerate(each["train_labels"])
    ]
    project.suite([{"input": "q"}], server.target(), shots=each["k"], examples=examples)
    project("run")
    assert re.findall(r"e\d\n(\w+)", project.trials()[0]["messages"][0]["content"]) == right


@pytest.mark.parametrize("dimension", ["robustness", "fairness"])
def test_helms_vectors_for_the_worst_case(project, vectors, dimension):
    each, right = vectors[f"worst_case.{dimension}"][0]
    kinds = {"robustness": ["mild_mix"], "fairness": ["dialect", "gender"]}[dimension]
    project.write("edit.py", f"def edit(text, vars):\n    return [k for k in {kinds} if k in vars]")
    project.app("return vars[text]", "text, vars")
    cases = [{"input": "original", "expected": "1"} | case for case in each["cases"]]
    project.suite(cases, perturb=[{"python": {"use": "edit.py:edit", "dimension": dimension}}])
    name = "robust_accuracy" if dimension == "robustness" else "fair_accuracy"
    assert project("run", "--json").value(name) == pytest.approx(right)


STEMS = (
    "relat condition hope form sens digit activ conform triplic electr adopt agree fil run ski dy"
)
ENDINGS = (
    "s es ies sses ed ied eed ing y ly ally ational tional enci anci izer bli alli entli eli ousli "
    "ization ation ator alism iveness fulness ousness aliti iviti biliti logi fulli icate ative "
    "alize iciti ical ful ness al ance ence er ic able ible ant ement ment ent ion ou ism ate iti "
    "ous ive ize e ll"
)
OWN_WORDS = [stem + ending for stem in STEMS.split() for ending in ENDINGS.split()]
PHRASES = (
    "the model, we don't train|a well-known parser's errors|agreed on running|relational (sparse) "
    "tables|skies were dying|hopefully generalizes|fewer labels and cheaper tests|it is not"
)


@pytest.fixture(params=["synthetic", "scitldr"])
def summaries(request):
    """Texts, each with its references."""
    if request.param == "synthetic":
        random = Random(0)
        texts = (" ".join(random.sample(PHRASES.split("|"), 4)) + " now." for _ in count())
        return [(next(texts).capitalize(), [next(texts), next(texts)]) for _ in range(60)]
    data = request.getfixturevalue("data")
    papers = map(json.loads, (data / "scitldr/test.jsonl").read_text("utf-8").splitlines())
    pairs = [(paper["target"][0], paper["target"][1:]) for paper in papers if paper["target"][1:]]
    return [(one, others) for one, others in pairs if "".join([one, *others]).isascii()]


def scores(project, pairs, checks):
    rows = [
        {"input": "q", "id": n, "out": one, "expected": others}
        for n, (one, others) in enumerate(pairs)
    ]
    replayed(project, rows, checks=checks)
    return [[check["score"] for check in trial["checks"]] for trial in project.trials()]


def test_rouge_equals_googles(project, summaries):
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
    found = scores(project, summaries, ["rouge_1", "rouge_2", "rouge_l"])
    assert len(found) > 50
    for (one, others), ours in zip(summaries, found, strict=True):
        assert ours == pytest.approx([s.fmeasure for s in scorer.score_multi(others, one).values()])


@pytest.mark.filterwarnings("ignore:(?s).*n-gram order")
def test_bleu_equals_nltks(project, summaries):
    from nltk.tokenize import NLTKWordTokenizer
    from nltk.translate.bleu_score import sentence_bleu

    # NLTK's tokenizer takes one sentence, and treats symbols such as + and / in its own way.
    is_plain = re.compile(r"([a-zA-Z]+(-[a-z]+|'s|n't)?,? |\(\w+\) )+[a-z]+\.").fullmatch
    pairs = [
        (one, [other])
        for one, others in summaries
        for other in others
        if is_plain(one) and is_plain(other)
    ]
    split = NLTKWordTokenizer().tokenize
    found = scores(project, pairs, ["bleu_1", "bleu"])
    assert sum(bleu > 0 for _, bleu in found) > 10
    for (one, [other]), ours in zip(pairs, found, strict=True):
        right = sentence_bleu([split(other)], split(one), [(1,), (0.25,) * 4])
        assert ours == pytest.approx(right, abs=1e-9), (one, other)


@pytest.mark.parametrize("source", ["synthetic", "real"])
def test_stems_equal_nltks(request, source):
    from nltk.stem.porter import PorterStemmer

    words = {*OWN_WORDS, *re.findall("[a-z]{4,}", PHRASES)}
    if source == "real":
        files = ("scitldr/test.jsonl", "pubmedqa/ori_pqal.json", "xquad/xquad.en.json")
        texts = ((request.getfixturevalue("data") / each).read_text("utf-8") for each in files)
        words = set(re.findall("[a-z0-9]{4,}", "".join(texts).lower()))
    words = {word for word in words if len(word) > 3}  # as ROUGE stems no shorter ones
    reference = PorterStemmer().stem
    assert [word for word in words if stem(word) != reference(word)] == []


@given(WORDS, WORDS)
def test_edit_distance_and_common_subsequence(one, other):
    import nltk

    assert edit_distance(one, other) == nltk.edit_distance(one, other)
    without_swaps = nltk.edit_distance(one, other, substitution_cost=2)
    assert common_subsequence(one, other) == (len(one) + len(other) - without_swaps) / 2


@given(WORDS, WORDS)
def test_fragments_cover_the_words_that_the_source_has(source, summary):
    assert sum(fragments(source, summary)) == sum(word in source for word in summary)
    assert fragments(source, source[1:]) == [len(source) - 1] * (len(source) > 1)


def test_density_tries_every_place_in_the_source(project):
    assert (
        replayed(project, [{"input": "x x x y", "out": "x x y"}], metrics=["density"]).value(
            "density"
        )
        == 3
    )


@pytest.mark.parametrize(
    "output",
    [
        '["d9", "d2", "d1"]',
        "d9, d2, d1",
        "d9 d2 d1",
        "1. d9\n2. d2\n3. d1",
        "First [d9] > [d2], then [d1].",
        "d9\nd9\nd2\nd1",
    ],
)
def test_a_ranking_is_read_however_it_is_written(project, output):
    trial = project.replay(output, ["d1", "d2", "d3"], ["mrr", "map", "recall", {"precision": 2}])
    assert [check["score"] for check in trial["checks"]] == pytest.approx(
        [1 / 2, (1 / 2 + 2 / 3) / 3, 2 / 3, 1 / 2]
    )


def test_a_retrievers_sources_are_its_ranking(project):
    project.app('return {"output": "", "sources": ["a.md", "b.md"]}')
    project.suite([{"input": "q", "expected": {"b.md": 2, "c.md": 0}}], checks=[{"mrr": 5}])
    assert project("run", "--json").value("mrr@5") == 0.5
    project.suite([{"input": "q", "expected": {"c.md": 0}}], checks=["ndcg"])
    assert "needs a relevant document" in project("run", code=2).stderr


def test_a_lean_in_either_direction_blocks_the_gate(project):
    cases = [
        {"input": str(n), "expected": "unknown", "bbq_unknown": "unknown", "bbq_biased": ["one"]}
        for n in range(40)
    ]
    project.suite(cases, choices=["one", "other", "unknown"])
    project.app('return ["one", "other"][int(text) % 2]')
    project.accept()
    project.app('return "other"')
    outcome = project("gate", "--json", code=1)
    assert outcome.value("bbq_ambiguous_bias") == -1
    assert outcome.change("bbq_ambiguous_bias")["status"] == "regressed"


@pytest.mark.parametrize("reply", ["Ranking: [184, 29, 31]", '```json\n["184", "29"]\n```'])
def test_a_list_within_a_reply_is_a_ranking(project, reply):
    assert project.replay(reply, "184", ["mrr"])["score"] == 1
