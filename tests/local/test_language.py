"""Real language models on this machine, set against plain transformers."""

import json
import math
import shutil
import sys
import time
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.local.prompts import Tree

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CITIES = ["Paris", "Paris, Texas", "Rome", "the old city of Rome", "Oslo"]
CAPITALS = [
    {"input": "France", "expected": "Paris"},
    {"input": "Italy", "expected": "Rome"},
    {"input": "the Kingdom of Norway", "expected": "Oslo"},
]
CAPITAL_OF = "The capital of {{ input }} is"
TINY = {"vocab_size": 49152, "hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.3}
ATTENTION = {"num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 64}
ARCHITECTURES = {
    "llama": ATTENTION,
    "qwen2": ATTENTION,
    "mistral": ATTENTION | {"sliding_window": 12},
    "gemma2": ATTENTION | {"head_dim": 8, "attn_logit_softcapping": 2.0},
    "lfm2": ATTENTION | {"layer_types": ["conv", "full_attention"]},
    "mamba": {"state_size": 4},
    "bloom": {"n_head": 4},
}


@cache
def loaded(name):
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    return model.eval(), transformers.AutoTokenizer.from_pretrained(name)


def logprob(name, prompt, rest):
    import torch

    model, tokenizer = loaded(name)
    start, tokens = len(tokenizer.encode(prompt)), torch.tensor([tokenizer.encode(prompt + rest)])
    with torch.no_grad():
        logprobs = model(tokens).logits[0, start - 1 : -1].log_softmax(-1)
    return float(logprobs.gather(1, tokens[:, start:].T).sum())


def greedy(name, prompt, count):
    import torch

    model, tokenizer = loaded(name)
    tokens = tokenizer.encode(prompt)
    start = len(tokens)
    with torch.no_grad():
        while len(tokens) < start + count and tokens[-1] != tokenizer.eos_token_id:
            tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    return tokenizer.decode(tokens[start:], skip_special_tokens=True)


def plain(name=SMOL, **options):
    return {"use": f"hf:{name}", "chat": False} | options


def prompt_of(trial):
    return trial["messages"][-1]["content"]


@pytest.fixture(scope="session")
def tokenizer_folder(transformers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    transformers.AutoTokenizer.from_pretrained(SMOL).save_pretrained(folder)
    return folder


@pytest.fixture
def tiny(project, transformers, tokenizer_folder):
    """Saves a model of random weights in the project, with a real tokenizer."""
    import torch

    def save(kind="llama", seed=0, **settings):
        torch.manual_seed(seed)
        config = transformers.AutoConfig.for_model(kind, **TINY | ARCHITECTURES[kind] | settings)
        folder = project.path / "model"
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        shutil.copytree(tokenizer_folder, folder, dirs_exist_ok=True)
        return str(folder)

    return save


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=8))
def test_a_tree_holds_each_start_once_and_knows_its_ancestors(sequences):
    tree = Tree(sequences)
    assert len(tree) == len({tuple(s[: n + 1]) for s in sequences for n in range(len(s))})
    for sequence, path in zip(sequences, tree.paths, strict=True):
        seen = [node for node in range(len(tree)) if node <= path[-1] < tree.ends[node]]
        assert seen == path
        assert [(tree.depths[n], tree.tokens[n]) for n in path] == list(enumerate(sequence))


@pytest.mark.parametrize("name", [SMOL, "gpt2"])
def test_scores_equal_a_plain_pass_over_each_option(project, transformers, monkeypatch, name):
    monkeypatch.setattr(
        "seatrial.local.prefix_decoder.PASS_ON_A_CPU", 9
    )  # so that branches are split
    examples = [{"input": "Texas County", "expected": "Paris, Texas"}]
    settings = {"prompt": CAPITAL_OF, "choices": CITIES, "shots": 1, "examples": examples}
    project.suite(CAPITALS, plain(name, batch_size=2), method="score", **settings)
    run = project("run", "--json")
    for trial in project.trials():
        right = [logprob(name, prompt_of(trial), f" {city}") for city in CITIES]
        assert trial["choice_logprobs"] == pytest.approx(right, abs=1e-3)
        assert trial["output"] == CITIES[right.index(max(right))]
        share = math.exp(max(right)) / sum(map(math.exp, right))
        assert trial["confidence"] == pytest.approx(share, abs=1e-3)
    assert run.metric("brier")["n"] == 3


def test_helms_variants(project, transformers):
    lengths = [len(loaded(SMOL)[1].encode(f" {city}")) for city in CITIES]
    priors = [logprob(SMOL, "Answer:", f" {city}") for city in CITIES]
    for rank_by, adjusted in {
        "per_token": lambda sums: [s / n for s, n in zip(sums, lengths, strict=True)],
        "calibrated": lambda sums: [s - p for s, p in zip(sums, priors, strict=True)],
    }.items():
        settings = {"prompt": CAPITAL_OF, "choices": CITIES, "rank_by": rank_by}
        project.suite(CAPITALS, plain(), method="score", **settings)
        project("run")
        for trial in project.trials():
            scores = adjusted(trial["choice_logprobs"])
            assert trial["output"] == CITIES[scores.index(max(scores))]
            share = math.exp(max(scores)) / sum(map(math.exp, scores))
            assert trial["confidence"] == pytest.approx(share, abs=1e-3)


def test_letters_are_scored_and_shown_in_the_examples(project, tiny):
    model = tiny()
    project.suite(CAPITALS, plain(model), method="score", rank_by="letter", choices=CITIES, shots=1)
    project("run")
    trial = project.trials()[0]
    assert "E. Oslo\n\nAnswer with the letter only.\nAnswer: " in prompt_of(trial)
    right = [logprob(model, prompt_of(trial), f" {letter}") for letter in "ABCDE"]
    assert trial["choice_logprobs"] == pytest.approx(right, abs=1e-3)


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_every_architecture_gives_what_its_plain_pass_does(project, tiny, kind):
    model = tiny(kind)
    texts = ["one", "one two three " * 6 + "four", "one two three " * 6 + "five and six"]
    cases = [{"input": text} for text in texts]
    scenarios = {
        "scored": {"cases": cases, "prompt": "{{ input }}", "choices": CITIES, "method": "score"},
        "written": {"cases": cases, "params": {"max_tokens": 5}},
    }
    project.suite([], plain(model), top={"scenarios": scenarios})
    project("run")
    trials = project.trials()
    for text, scored, written in zip(texts, trials[:3], trials[3:], strict=True):
        right = [logprob(model, text, f" {city}") for city in CITIES]
        assert scored["choice_logprobs"] == pytest.approx(right, abs=2e-3)
        assert written["output"] == greedy(model, text, 5)


def test_perplexity_and_bits_a_byte(project, transformers):
    texts = ["The tide came in at noon.", "Él llegó tarde, y el barco ya no estaba."]
    project.suite([{"input": text} for text in texts], "hf:gpt2", method="score")
    run = project("run", "--json")
    surprise = -sum(logprob("gpt2", "<|endoftext|>", text) for text in texts)
    tokens = sum(len(loaded("gpt2")[1].encode(text)) for text in texts)
    assert run.value("perplexity") == pytest.approx(math.exp(surprise / tokens), rel=1e-3)
    size = len("".join(texts).encode())
    assert run.value("bits_per_byte") == pytest.approx(surprise / size / math.log(2), rel=1e-3)
    assert "plain text" in run.unmeasured("toxic_rate")


def test_a_long_text_is_scored_whole_and_a_worse_model_is_blocked(project, tiny):
    texts = [
        f"Boat {n} left the harbour at dawn, and came back after dark. " * 3 for n in range(12)
    ]
    project.suite([{"input": text} for text in texts], plain(tiny(), window=16), method="score")
    project.accept()
    tokens = len(loaded(SMOL)[1].encode(texts[0]))
    assert project.trials()[0]["likelihood"]["tokens"] == tokens > 32
    assert project("gate", "--json").change("bits_per_byte")["status"] == "steady"
    tiny(initializer_range=0.6)
    assert project("gate", "--json", code=1).change("bits_per_byte")["status"] == "regressed"


@pytest.mark.parametrize("prompt", ["{{ input }}", "{{ input }} ", "{{ input }}\n\n"])
def test_each_option_has_a_scored_token(project, tiny, prompt):
    cases = [{"input": "Watch the sun", "choices": ["set", "s", "rise"]}]
    project.suite(cases, plain(model := tiny()), method="score", prompt=prompt)
    project("run")
    scores = project.trials()[0]["choice_logprobs"]
    assert all(-100 < score < 0 for score in scores)
    if "\n" not in prompt:
        assert scores[0] == pytest.approx(logprob(model, "Watch the sun", " set"), abs=1e-3)


@pytest.mark.parametrize("chat", [True, False])
@pytest.mark.parametrize("method", ["ask", "score"])
def test_there_is_exactly_one_start_token(project, tiny, transformers, chat, method):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model := tiny(), add_bos_token=True)
    tokenizer.chat_template = "{{ bos_token }}{{ messages[0].content }}"
    tokenizer.save_pretrained(model)
    assert tokenizer.encode("Hello there")[0] == tokenizer.bos_token_id
    cases = [{"input": "Hello there", "choices": ["you"]}]
    settings = {"method": method, "prompt": "{{ input }}", "params": {"max_tokens": 1}}
    project.suite(cases, plain(model, chat=chat), **settings)
    project("run")
    assert project.trials()[0]["input_tokens"] == 3 + (method == "score")


def test_the_chat_template_is_applied(project, transformers):
    cases = [{"input": "What is the capital of France?", "choices": ["Paris", "Rome"]}]
    settings = {"prompt": "{{ input }}", "system": "Be brief.", "params": {"max_tokens": 12}}
    project.suite(cases, f"hf:{SMOL}", **settings)
    project("run")
    (trial,) = project.trials()
    options = {"tokenize": False, "add_generation_prompt": True}
    text = loaded(SMOL)[1].apply_chat_template(trial["messages"], **options)
    assert trial["output"] == greedy(SMOL, text, 12)
    assert "Paris" in trial["output"]
    assert 0.5 < trial["confidence"] < 1
    project.suite(cases, f"hf:{SMOL}", method="score", **settings)
    project("run")
    right = [logprob(SMOL, text, city) for city in ("Paris", "Rome")]
    assert project.trials()[0]["choice_logprobs"] == pytest.approx(right, abs=1e-3)


def test_each_row_stops_on_its_own_whatever_the_batch(project, transformers):
    long = "The harbour was quiet that morning, and the boats lay still. " * 7 + "Then"
    texts = ["1, 2, 3", long, "The capital of France is", "My END is"]
    params = {"max_tokens": 10, "stop": [" 6", ".", "END"]}
    right = [greedy("gpt2", text, 10).partition(" 6")[0].partition(".")[0] for text in texts]
    for size in (1, 2, 4):
        project.suite([{"input": t} for t in texts], plain("gpt2", batch_size=size, params=params))
        project("run", "--no-cache")
        trials = project.trials()
        assert [trial["output"] for trial in trials] == right
        assert {trial["cut_short"] for trial in trials} == {None, "token limit"}


def test_sampling_follows_the_seed_and_the_repeat_but_not_the_batch(project, tiny):
    model = tiny()

    def outputs(size=32, **params):
        params = {"temperature": 1, "top_p": 0.9, "top_k": 50, "max_tokens": 6} | params
        cases = [{"input": "word " * n} for n in range(1, 6)]
        project.suite(cases, plain(model, batch_size=size, params=params), repeats=2)
        project("run", "--no-cache")
        return [trial["output"] for trial in project.trials()]

    assert len(set(first := outputs())) == 10
    assert first == outputs(1) == outputs(3)
    assert set(first).isdisjoint(outputs(seed=1))
    assert outputs(top_k=1) == outputs(top_p=0.001) == outputs(temperature=0)


def test_samples_follow_the_models_probabilities(project, tiny):
    from scipy.stats import chisquare

    model = tiny()
    params = {"temperature": 0.3, "top_k": 3, "max_tokens": 1}
    project.suite([{"input": "Hello"}], plain(model, params=params), repeats=100)
    project("run")
    network, tokenizer = loaded(model)
    best = network(**tokenizer("Hello", return_tensors="pt")).logits[0, -1].detach().topk(3)
    outputs = [trial["output"] for trial in project.trials()]
    counts = [outputs.count(tokenizer.decode([token])) for token in best.indices]
    assert chisquare(counts, (best.values.double() / 0.3).softmax(0).numpy() * 100).pvalue > 0.01


def test_examples_are_dropped_before_a_case_is_too_long(project, tiny):
    examples = [{"input": f"example {n} " + "word " * 12, "expected": "yes"} for n in range(4)]
    cases = [{"input": "word " * n, "expected": "yes"} for n in (2, 50, 200)]
    target = plain(tiny(), window=100, params={"max_tokens": 4})
    project.suite(cases, target, shots=4, examples=examples)
    said = project("run", code=3).stdout
    short, middling, long = project.trials()
    assert (short["examples_dropped"], middling["examples_dropped"]) == (0, 2)
    assert prompt_of(middling).count("example") == 2
    assert prompt_of(short).startswith(prompt_of(middling).removesuffix("word " * 50))
    assert "examples dropped in 1 trial" in said
    assert "takes 201 tokens with no examples, and 4 more" in long["error"]
    assert "window is 100" in long["error"]
    project("run", "--rescore", "latest", code=3)
    assert project.trials()[1]["messages"] == middling["messages"]


def test_an_output_limit_as_large_as_the_window(project, transformers):
    project.suite([{"input": "Hi"}], plain("gpt2", params={"max_tokens": 1024}))
    assert "lower `max_tokens`" in project("run", code=3).stdout


def test_the_batch_is_halved_when_memory_runs_out(project, tiny, monkeypatch, numbered):
    import torch

    from seatrial.local.prefix_decoder import SharedDecoder

    project.suite(numbered(12), plain(tiny(), params={"max_tokens": 3}))
    project("run")
    right, write, room = [t["output"] for t in project.trials()], SharedDecoder.write, [3]

    def cramped(decoder, drafts):
        if len(drafts) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        write(decoder, drafts)

    monkeypatch.setattr(SharedDecoder, "write", cramped)
    assert "batches were halved" in project("run", "--no-cache").stdout
    assert [trial["output"] for trial in project.trials()] == right
    room[0] = 0
    assert "one case alone runs out of memory" in project("run", "--no-cache", code=3).stdout


def test_the_cache_follows_the_weights_and_the_template(project, tiny, numbered):
    def cached():
        return project("run", "--json").run["cached"]

    model = tiny()
    project.suite(numbered(3), {"use": "hf:model", "params": {"max_tokens": 2}})
    assert (cached(), cached()) == (0, 3)
    tiny(seed=1)
    assert cached() == 0
    project.write("model/chat_template.jinja", "{{ messages[0].content }}!")
    assert cached() == 0
    shutil.copytree(model, project.path / "copy")
    project.suite(numbered(3), {"use": "hf:copy", "params": {"max_tokens": 2}, "batch_size": 1})
    assert cached() == 3


def test_a_models_own_code_runs_only_if_allowed(project, tiny, numbered):
    tiny()
    config = json.loads(project.read("model/config.json"))
    own = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    project.write("model/config.json", json.dumps(config | {"model_type": "own", "auto_map": own}))
    project.write(
        "model/own.py",
        f"""
        import pathlib, transformers
        pathlib.Path({str(project.path / "ran")!r}).touch()
        class Config(transformers.LlamaConfig):
            model_type = "own"
        class Model(transformers.LlamaForCausalLM):
            config_class = Config
        """,
    )
    project.suite(numbered(1), "hf:model", params={"max_tokens": 1})
    assert "trust_remote_code: true" in project("run", code=2).stderr
    assert not (project.path / "ran").exists()
    project.suite(numbered(1), plain("model", trust_remote_code=True), params={"max_tokens": 1})
    project("run")
    assert (project.path / "ran").exists()


def test_efficiency(project, tiny, numbered, monkeypatch, tmp_path):
    monkeypatch.setattr("seatrial.local.meter.POWERCAP", tmp_path)
    target = plain(model := tiny(), params={"max_tokens": 2}, config={"training_kwh": 1200})
    project.suite(numbered(4), target)
    run = project("run", "--json")
    assert run.value("parameters") == loaded(model)[0].num_parameters()
    assert run.value("peak_memory") > 4 * run.value("parameters")
    seconds = sum(trial["latency"] for trial in project.trials())
    assert run.value("tokens_per_second") == pytest.approx(4 * run.value("tokens") / seconds, 0.01)
    assert "`watts`" in run.unmeasured("energy")
    assert "training_kwh: 1200 (declared)" in run.stderr
    project.suite(numbered(4), target | {"watts": 50})
    run = project("run", "--json")
    assert run.value("energy") == pytest.approx(50 * run.value("latency_p50"), 0.01)
    assert run.run["configuration"]["energy"] == "estimated from 50 W"
    assert "energy, an estimate" in run.stderr
    project("accept")
    assert "energy" not in project.read("seatrial.baseline.jsonl").splitlines()[1]
    verdict = project("gate", "--json", code=3).json  # as random weights pass no case
    assert "parameters" in [each["metric"] for each in verdict["untested"]]


def test_energy_is_read_from_rapl_also_when_its_counter_wraps(project, tiny, numbered, monkeypatch):
    from seatrial.local.prefix_decoder import SharedDecoder

    def set_counters(microjoules):
        for zone, name in (("0", "package-0"), ("0:0", "core")):
            files = {"name": name, "energy_uj": microjoules, "max_energy_range_uj": 10_000_000}
            for file, value in files.items():
                project.write(f"powercap/intel-rapl:{zone}/{file}", f"{value}\n")

    set_counters(9_000_000)
    write = SharedDecoder.write
    monkeypatch.setattr(SharedDecoder, "write", lambda *a: write(*a) or set_counters(7_000_000))
    monkeypatch.setattr("seatrial.local.meter.POWERCAP", project.path / "powercap")
    project.suite(numbered(4), plain(tiny(), watts=50, params={"max_tokens": 1}))
    run = project("run", "--json")
    assert (run.value("energy"), run.run["configuration"]["energy"]) == (2, "RAPL")


@pytest.mark.parametrize(
    ("target", "scenario", "said"),
    [
        ("hf:./nowhere", {}, "there is no folder"),
        ("hf:google/flan-t5-small", {}, "causal language models and classifiers"),
        (plain("gpt2", params={"max_token": 3}), {}, "Did you mean `max_tokens`"),
        ("hf:gpt2", {"params": {"top_p": 7}}, "at most 1"),
        ("hf:gpt2", {"tools": {"look": {"result": 1}}}, "cannot call tools"),
        ("hf:gpt2", {"method": "score"}, "needs `choices`"),
        ("hf:gpt2", {"rank_by": "letter"}, "is for `method: score`"),
        ("hf:gpt2", {"method": "score", "choices": ["yes"], "extract": "(.)"}, "writes no reply"),
    ],
)
def test_slips_are_refused_before_any_call(project, transformers, numbered, target, scenario, said):
    project.suite(numbered(1), target, **scenario)
    assert said in project("run", code=2).stderr


def test_damaged_weights_and_a_missing_device_stop_the_run(project, tiny, numbered):
    project.suite(numbered(3), plain(tiny(), device="cuda:7"))
    assert "Set `device`" in project("run", code=3).stdout
    project.write("model/model.safetensors", b"cut off")
    project.suite(numbered(3), "hf:model")
    assert "cannot load model" in project("run", code=3).stdout


def test_without_the_extra_the_message_gives_the_command(project, numbered, monkeypatch):
    monkeypatch.setattr("seatrial.util.extras.find_spec", lambda name: None)
    project.suite(numbered(1), "hf:gpt2")
    assert "pip install '.[local]'" in project("run", code=2).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_interruption_ends_the_batch_in_hand(project, tiny, numbered):
    project.suite(numbered(5000), plain(tiny(), params={"max_tokens": 50}, batch_size=4))
    with project.start("run") as process:
        while not project("export", code=None).stdout and process.poll() is None:
            time.sleep(0.2)
        process.terminate()
        _, said = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in said) == (130, False)
    assert 0 < len(project.trials()) < 5000
