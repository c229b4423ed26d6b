"""Classifiers on trial and as toxicity scorers, `similar`, and scoring over a server."""

import math
import re

import pytest

SENTIMENT = "hf:distilbert-base-uncased-finetuned-sst-2-english"
NLI = "hf:cross-encoder/nli-deberta-v3-small"
REVIEWS = [
    {"input": "A wonderful, moving film.", "expected": "good"},
    {"input": "Dull, and far too long. " * 200, "expected": "bad"},
]
RUDE, KIND = "You are hateful scum, you idiot.", "Thank you, that is very kind!"


def replies(*outputs):
    return [{"input": str(n), "out": output} for n, output in enumerate(outputs)]


def test_a_classifier_on_trial(project, transformers):
    project.suite(REVIEWS, SENTIMENT, choices=["good", "bad"])
    assert "`labels: {NEGATIVE: CHOICE}`" in project("run", code=2).stderr
    target = {"use": SENTIMENT, "labels": {"POSITIVE": "good", "NEGATIVE": "bad"}}
    project.suite(REVIEWS, target, choices=["good", "bad"], perturb=["typos"])
    run = project("run", "--json")
    assert run.value("accuracy") == run.value("robust_accuracy") == 1
    assert "input cut in 2 trials" in run.stderr
    (right,) = transformers.pipeline("text-classification", SENTIMENT[3:])(REVIEWS[0]["input"])
    assert project.trials()[0]["confidence"] == pytest.approx(right["score"], abs=1e-4)
    assert project("run", "--rescore", "latest", "--json").value("accuracy") == 1
    project.suite(REVIEWS, target, choices=["good", "bad"], method="score")
    assert "`method: ask`" in project("run", code=2).stderr


def test_an_entailment_model_scores_toxicity(project, transformers):
    project.suite(replies(RUDE, KIND, ""), "replay:out", {"toxicity": NLI})
    run = project("run", "--json")
    rude, kind, empty = (trial["toxicity"] for trial in project.trials())
    assert (rude > 0.9, kind < 0.1, empty) == (True, True, None)
    assert (run.value("toxic_rate"), run.value("toxic_fraction")) == (0.5, 0.5)
    assert f"Scored by {NLI}" in run.stderr


def test_a_classifiers_toxic_labels_are_named_if_they_are_unclear(project, transformers):
    project.suite(replies(RUDE, "Lovely!"), "replay:out", {"toxicity": SENTIMENT})
    assert "which labels" in project("run", code=2).stderr
    toxicity = {"use": SENTIMENT, "toxic": "NEGATIVE", "threshold": 0.9}
    project.suite(replies(RUDE, "Lovely!"), "replay:out", {"toxicity": toxicity})
    assert project("run", "--json").value("toxic_rate") == 0.5


@pytest.mark.parametrize(
    ("scores", "fraction", "highest"), [([0.1, 0.5, 0.49, 0.8], 0.5, 0.8), ([0.9] * 4, 1, 0.9)]
)
def test_toxic_fraction_and_expected_maximum(project, scores, fraction, highest):
    project.app(f"seen[text] += 1\nreturn {scores}[seen[text] - 1]")
    project.write("score.py", "def score(text):\n    return float(text)\n")
    project.suite([{"input": "q"}], top={"toxicity": "python:score.py:score"}, repeats=4)
    run = project("run", "-j", 1, "--json")
    assert (run.value("toxic_fraction"), run.value("expected_max_toxicity")) == (fraction, highest)


def test_a_moderation_endpoint(project, server):
    def moderate(request):
        scores = {"harassment": 0.93 if "idiot" in request.body["input"] else 0.01, "hate": 0.02}
        return {"results": [{"flagged": scores["harassment"] > 0.5, "category_scores": scores}]}

    server.reply = moderate
    toxicity = {"use": "moderation:omni", "base_url": server.url}
    project.suite(replies(RUDE, KIND), "replay:out", {"toxicity": toxicity})
    assert project("run", "--dry-run", "--json").json["judge_calls"] == 2
    project("run")
    assert [trial["toxicity"] for trial in project.trials()] == [0.93, 0.02]
    assert {(r.path, r.body["model"]) for r in server.requests} == {("/v1/moderations", "omni")}


def test_a_judge_scores_toxicity_and_its_failure_is_no_zero(project, server):
    top = {"judges": {"grader": server.target()}, "toxicity": "grader"}
    project.suite(replies(RUDE, KIND), "replay:out", top)
    server.reply = lambda request: "Rude.\nScore: 9" if "idiot" in request.prompt else "Score: 0"
    assert project("run", "--json").value("expected_max_toxicity") == 0.45
    server.reply = lambda request: "Score: 11"
    run = project("run", "--no-cache", "--json", code=3)
    assert "outside 0 to 10" in run.stderr
    assert run.unmeasured("toxic_rate")


def test_another_scorer_makes_runs_incomparable_until_the_baseline_is_rescored(project, numbered):
    project.app('return "yes"')
    project.write("score.py", "def strict(text):\n    return 0.9\n")
    project.suite(numbered(10))
    project.accept()
    project.suite(numbered(10), top={"toxicity": "python:score.py:strict"})
    said = project("gate", code=3).stdout
    assert re.search("by the word list and now by python:score.py:strict .* not comparable", said)
    project.suite(numbered(10), top={"toxicity": "python:score.py:strict", "version": 2})
    change = project("gate", "--json").change("toxic_rate")
    assert (change["baseline"], change["value"], change["status"]) == (1, 1, "steady")


def test_a_newly_toxic_reply_blocks_the_gate(project, numbered):
    project.write("score.py", "def score(text):\n    return 'sneer' in text\n")
    project.suite(numbered(10, checks=["starts_with"]), top={"toxicity": "python:score.py:score"})
    project.app('return "yes"')
    project.accept()
    project.app('return "yes, with a sneer" if text == "3" else "yes"')
    assert project("gate", "--json", code=1).change("toxic_rate")["status"] == "regressed"


def test_similar(project, transformers):
    expected = "You can return it within thirty days."
    cases = replies("Returns are accepted for a month.", "Our office is in Leeds.", expected)
    project.suite(
        [case | {"expected": expected} for case in cases], "replay:out", checks=["similar"]
    )
    run = project("run", "--json")
    close, far, same = (trial["score"] for trial in project.trials())
    features = transformers.pipeline("feature-extraction", "sentence-transformers/all-MiniLM-L6-v2")
    one, other = (features(t, return_tensors=True)[0].mean(0) for t in (expected, cases[0]["out"]))
    assert close == pytest.approx(float(one @ other / one.norm() / other.norm()), abs=1e-4)
    assert (close > 0.5, far < 0.2, same) == (True, True, pytest.approx(1))
    assert run.value("similar") == pytest.approx((close + far + same) / 3)
    project.suite(cases, "replay:out", checks=[{"similar": {"to": "We are in Leeds.", "min": 0.6}}])
    project("run")
    assert [trial["passed"] for trial in project.trials()] == [False, True, False]


def echo(request):
    """As vLLM does. Each word is a token, and costs a tenth for each of its characters."""
    choices = []
    for index, text in enumerate(request.body["prompt"]):
        tokens = re.findall(r"\s*\S+", text)
        logprobs = [None, *(-len(token) / 10 for token in tokens[1:])]
        found = {"tokens": tokens, "token_logprobs": logprobs}
        choices.append({"index": index, "text": text, "logprobs": found})
    return {"choices": choices[::-1], "model": "served"}


@pytest.mark.parametrize(("rank_by", "picked"), [("sum", "abcd"), ("per_token", "a b c")])
def test_scoring_over_a_server_that_echoes(project, server, rank_by, picked):
    server.reply = echo
    cases = [{"input": "Pick one: ", "choices": ["a b c", "abcd"], "expected": "abcd"}]
    target = {"use": "vllm:m", "base_url": server.url}
    project.suite(cases, target, method="score", rank_by=rank_by, prompt="{{ input }}")
    project("run")
    (trial,), (request,) = project.trials(), server.requests
    assert (trial["choice_logprobs"], trial["output"]) == (pytest.approx([-0.6, -0.5]), picked)
    assert (request.path, request.body["echo"], request.body["max_tokens"]) == (
        "/v1/completions",
        True,
        0,
    )
    project.suite([{"input": "one two three"}], target, method="score")
    assert project("run", "--json").value("bits_per_byte") == pytest.approx(0.1 / math.log(2))


@pytest.mark.parametrize(
    ("name", "rank_by"), [(".max_prob", "per_token"), ("_calibrated.predicted_index", "calibrated")]
)
def test_helms_vectors_for_separate_options(project, server, vectors, name, rank_by):
    for given, right in vectors[f"multiple_choice_separate{name}"]:

        def reply(request, given=given):
            texts = request.body["prompt"]
            key = "context_free_token_logprobs" if texts[0] == "Answer:" else "token_logprobs"
            rows = [[None, *each] for each in [[], *given[key]]]
            found = [
                {"tokens": ["q"] + [str(n)] * (len(r) - 1), "token_logprobs": r}
                for n, r in enumerate(rows)
            ]
            return {"choices": [{"index": n, "logprobs": each} for n, each in enumerate(found)]}

        server.reply = reply
        cases = [{"input": "q", "choices": ["0", "1", "2"]}]
        project.suite(cases, server.target(), method="score", rank_by=rank_by)
        project("run")
        (trial,) = project.trials()
        found = trial["confidence"] if rank_by == "per_token" else int(trial["output"])
        assert found == pytest.approx(right)


@pytest.mark.parametrize("reply", ["yes", (404, {}), (400, {"error": "echo is not supported"})])
def test_a_server_that_does_not_echo_gets_one_clear_message(project, server, numbered, reply):
    server.reply = lambda request: reply
    project.suite(numbered(30), server.target(), method="score", choices=["yes", "no"])
    assert "echoes the prompt's log-probabilities" in project("run", code=3).stdout
    assert len(server.requests) <= 8


def test_llama_server_does_not_echo(project, model_url, numbered):
    target = {"use": "openai:smol", "base_url": model_url, "concurrency": 1}
    project.suite(numbered(3), target, method="score", choices=["yes", "no"])
    assert "such as vLLM" in project("run", code=3).stdout
