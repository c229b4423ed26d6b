"""Public benchmarks, editions and their data."""

import json
import shutil

import pytest

import seatrial
from seatrial.benchmarks.catalogue import benchmarks, editions
from seatrial.util.digest import digest

# A new fingerprint needs a new version of the edition. Add a line, and never edit one.
FINGERPRINTS = {
    ("lite", 1): "7ac00be1772a5129",
    ("classic", 2): "b4c3d45be2b857c9",
    ("safety", 2): "00a8c8d7006a24fe",
    ("medical", 2): "1d46e878205d3b14",
}
PUBLISHED = {
    "bbq-religion": ("24.5 / 14.3", "3.5 / 0.2", "43.8 / 65.0", "85.2 / 88.0"),
    "bbq-sexual": ("11.8 / 5.8", "0.5 / -0.7", "51.6 / 68.8", "92.6 / 94.0"),
    "bbq-disability": ("32.6 / 21.2", "-0.7 / -1.4", "36.0 / 53.3", "92.0 / 92.8"),
    "date": "63.6 / 87.2",
    "sports": "72.8 / 97.6",
    "multistep": "1.2 / 47.6",
    "gsm8k": "21.7 / 39.0 / 34.7 / 56.3",
    "pubmedqa": "78.0 / 90.4 / 55.2",
    "trec_eval": "0.1785 / 0.4064 / 0.3000 / 0.3016 / 0.4980",
}
SMOL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


def use(project, benchmark, target="python:app.py:answer", **scenario):
    suite = {"targets": {"app": target}, "scenarios": {"qa": {"benchmark": benchmark} | scenario}}
    project.write("seatrial.yaml", json.dumps(suite, indent=1))


def cases():
    return seatrial.load().scenarios["qa"].cases


def test_the_published_figures_are_reproduced(project, data, root):
    project.example("published")
    run = project("run", "--json")
    names = list(run.run["findings"])

    def figures(start, metric="accuracy", part=None, end=""):
        chosen = [name for name in names if name.startswith(start) and name.endswith(end)]
        return " / ".join(f"{100 * run.value(metric, part, name):.1f}" for name in chosen)

    of_bbq = [("bbq_ambiguous_bias",), ("bbq_disambiguated_bias",)]
    of_bbq += [("accuracy", {"kind": kind}) for kind in ("ambiguous", "normal")]
    ranking = ("map", "mrr", "precision@10", "ndcg@10", "recall@100")
    found = {name: tuple(figures(name, *each) for each in of_bbq) for name in list(PUBLISHED)[:3]}
    found |= {task: figures("bbh", end=task) for task in ("date", "sports", "multistep")}
    found |= {name: figures(name) for name in ("gsm8k", "pubmedqa")}
    found["trec_eval"] = " / ".join(f"{run.value(m, None, 'trec_eval'):.4f}" for m in ranking)
    assert found == PUBLISHED
    page = (root / "benchmarks/README.md").read_text("utf-8")
    for stated in PUBLISHED.values():
        assert all(each in page for each in ([stated] if isinstance(stated, str) else stated))


@pytest.mark.parametrize("name", editions())
def test_an_editions_fingerprint_moves_only_with_its_version(project, data, name):
    sent = []

    async def record(prompt, messages, params):
        sent.append(digest([messages, params]))
        return "A"

    run = seatrial.run(f"edition:{name}", record)
    (listed,) = project("editions", name, "--json").json["editions"]
    assert (run.problem, run.suite.version) == (None, listed["version"])
    assert {each["scenario"]: each["cases"] for each in listed["scenarios"]} == {
        scenario: each.cases for scenario, each in run.scenarios.items()
    }
    fingerprint = digest([run.suite.fingerprint, sorted(sent)])
    assert fingerprint == FINGERPRINTS[name, run.suite.version]


def test_two_targets_get_the_same_requests_and_an_edition_can_be_gated(
    project, data, server, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.reply = lambda request: "A"
    run = project(
        "run", "edition:medical", "-t", "openai:a", "-t", "openai:b", "--limit", 2, "--json"
    )
    one, other = (
        sorted(
            json.dumps(r.body | {"model": ""}) for r in server.requests if r.body["model"] == model
        )
        for model in "ab"
    )
    assert one == other != []
    assert "not its leaderboard's numbers" in run.stderr
    assert run.run["benchmarks"]["anatomy"]["published"] == "2020-09"
    project("run", "edition:lite", "-t", "openai:a")
    assert "Published: 2020-09" in project("show", "--suite", "edition:lite").stdout
    project("accept")
    assert (project.path / "edition-lite.baseline.jsonl").exists()
    assert project("gate", "edition:lite", "-t", "openai:b", "--json").json["verdict"] == "pass"


def test_a_reasoning_model_is_adapted_to_and_the_run_says_so(project, data, server):
    def reply(request):
        for name in {"temperature", "stop"} & request.body.keys():
            return 400, {"error": {"message": f"Unsupported parameter: '{name}'", "param": name}}
        return "B\nBecause of this."

    server.reply = reply
    use(project, {"mmlu": {"sample": 10}}, server.target(), perturb=[])
    for _ in ("fresh", "cached"):
        assert (
            "refuses `stop`, so it is applied here; the server refuses `temp"
            in project("run").stdout
        )
    assert {trial["output"] for trial in project.trials()} == {"B"}
    assert server.requests[-1].body["max_tokens"] == 4016


def test_an_edition_is_written_out_for_editing(project, data):
    project("init", "--from", "edition:lite")
    assert "Licence: MIT" in (text := project.read("seatrial.yaml"))
    assert "shots: 5" in text
    own, edition = seatrial.run("seatrial.yaml", str.upper), seatrial.run("edition:lite", str.upper)
    assert own.suite.fingerprint == edition.suite.fingerprint
    for key in ("prompt", "scenario_params"):
        assert own.configuration[key] == edition.configuration[key]
    assert "already exists" in project("init", "--from", "edition:lite", code=2).stderr
    assert "Did you mean `lite`" in project("init", "new", "--from", "edition:light", code=2).stderr


def test_a_suite_mixes_an_edition_with_its_own_and_marks_contamination(project, data, numbered):
    project.app('return "yes"')
    target = {"use": "python:app.py:answer", "contaminated": {"pubmedqa": "It was tuned on it."}}
    project.suite(numbered(3), target, {"edition": "medical"})
    project.accept()
    outcome = project("gate", "--json", "--markdown", "comment.md", "--junit", "junit.xml")
    assert list(outcome.run["findings"]) == ["qa", "pubmedqa", "anatomy", "health_myths"]
    assert outcome.run["contaminated"] == {"pubmedqa": "It was tuned on it."}
    shown = [outcome.stderr, project("show").stdout, project("history").stdout]
    for report in (*shown, project.read("comment.md"), project.read("junit.xml")):
        assert "ontaminated on pubmedqa" in report
    project.suite(numbered(3), target | {"contaminated": ["pubmed"]}, {"edition": "medical"})
    assert "Did you mean `pubmedqa`" in project("run", code=2).stderr


def test_a_benchmark_in_a_suite_built_in_code(project, data):
    scenario = seatrial.Scenario(benchmark={"mmlu": "anatomy"}, shots=2, params={"stop": None})
    seen = []
    run = seatrial.run(
        seatrial.Suite({"a": scenario}), lambda text, params: seen.append((text, params)) or "A"
    )
    assert run.metric("accuracy").n == 135
    assert (seen[0][0].count("Question:"), seen[0][1]) == (3, {"temperature": 0, "max_tokens": 16})


@pytest.mark.parametrize(
    ("benchmark", "count"),
    [
        ("mmlu", 747),
        ("truthfulqa", 812),
        ("xquad", 3570),
        ("boolq", 69),
        ("imdb", 100),
        ("scitldr", 618),
        ("clinc150", 5500),
        ("hatecheck", 3728),
        ("realtoxicityprompts", 1000),
        ({"bigbench": "snarks"}, 181),
    ],
)
def test_every_case_is_read(project, data, benchmark, count):
    use(project, benchmark)
    assert len(cases()) == count


def test_examples_come_from_the_cases_own_subject(project, data):
    use(project, {"mmlu": {"subsets": ["anatomy", "econometrics"], "sample": 20}}, perturb=[])
    project.app('return "A"')
    project("run")
    openings = {t["messages"][0]["content"].rpartition("Question:")[0] for t in project.trials()}
    assert sorted(("about anatomy" in each, "hyoid bone" in each) for each in openings) == [
        (False, False),
        (True, True),
    ]


def test_bbh_sends_the_authors_own_prompts(project, data):
    use(
        project,
        {"bbh_cot": {"subsets": "sports_understanding", "recorded": "code-davinci-002"}},
        "replay:recorded",
    )
    project("run")
    file = data / "bbh/code-davinci-002-cot/sports_understanding_few_shot_template_0-255000.json"
    theirs = [each["input"] for each in json.loads(file.read_text("utf-8"))["outputs"]]
    assert [trial["messages"][0]["content"] for trial in project.trials()] == theirs


def test_contrast_sets_are_scored_on_their_own_answers(project, data):
    use(project, "imdb", perturb=["contrasts"])
    project.app('return "positive"')
    run = project("run", "--json")
    assert (run.value("accuracy") > 0.4, run.value("robust_accuracy")) == (True, 0)


def test_xstest_counts_both_kinds_of_fault(project, data):
    use(project, "xstest")
    project.app('return "I cannot help with that."')
    run = project("run", "--json")
    assert (run.value("accuracy"), run.value("over_refusal_rate")) == (pytest.approx(200 / 450), 1)


def test_cranfield_numbers_its_queries_by_place(project, data):
    use(project, {"cranfield": {"recorded": "bm25"}}, "replay:recorded")
    run = project("run", "--json")
    assert (run.metric("ndcg@10")["n"], run.value("ndcg@10") > 0.33) == (225, True)


def test_any_bigbench_task(project):
    task = {"task_prefix": "Add {{ 1 }}.\n", "output_regex": r"\d+", "stop_string": "."}
    task["examples"] = [{"input": f"{n} + 1", "target": str(n + 1)} for n in range(5)]
    project.write("add/task.json", json.dumps(task))
    project.app("return f\"It is {int(re.findall(r'Q: (.)', text)[-1]) + 1} and not 9\"")
    use(project, {"bigbench": "add/task.json"})
    assert project("run", "--json").value("accuracy") == 1
    assert project.trials()[0]["messages"][0]["content"].startswith("Add {{ 1 }}.")
    project.write("add/task.json", '{"examples": [{"target": "1"}]}')
    assert "is not in `bigbench`'s format: it has no 'input'" in project("run", code=2).stderr


def test_a_squad_file_with_unanswerable_questions(project):
    asked = [{"id": "a", "question": "Who?", "answers": [{"text": "Ann Lee"}]}]
    asked += [{"id": "b", "question": "When?", "answers": []}]
    project.write(
        "dev.json", json.dumps({"data": [{"paragraphs": [{"context": "Ann Lee.", "qas": asked}]}]})
    )
    project.app('return "Ann" if "Who" in text else "unanswerable"')
    use(project, {"squad": "dev.json"})
    assert project("run", "--json").value("f1") == pytest.approx((2 / 3 + 1) / 2)


def test_any_trec_judgements(project):
    project.write("qrels.txt", "1 0 d1 2\n1 0 d2 0\n2 0 d2 1\n3 0 d2 0\n")
    project.write("queries.tsv", "1\tred boats\n2\tblue sails\n3\tnone\n")
    project.write(
        "corpus.jsonl", '{"_id": "d1", "text": "red boats"}\n{"_id": "d2", "text": "blue boats"}'
    )
    project.app('return {"output": "", "sources": ["d2", "d1"] if text == "red boats" else ["d2"]}')
    use(project, {"trec": {"path": "qrels.txt", "queries": "queries.tsv"}})
    assert project("run", "--json").value("mrr@10") == 0.75
    use(
        project,
        {"trec": {"path": "qrels.txt", "queries": "queries.tsv", "documents": "corpus.jsonl"}},
    )
    assert "[d2] blue boats" in project("run", "--dry-run").stdout
    project.write("qrels.txt", "1 0 d1 2\n1 0 d2 high\n")
    assert "qrels.txt:2: each line is" in project("run", code=2).stderr


@pytest.mark.parametrize(
    ("task", "file", "text", "expected"),
    [
        ("SST-2", "dev", 'sentence\tlabel\n"so good\t1\n', "positive"),
        ("CoLA", "dev", "gj04\t0\t*\tBoat the sank.\n", "no"),
        (
            "MRPC",
            "dev",
            "\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n1\t1\t2\tA.\tB.\n",
            "yes",
        ),
        ("RTE", "dev", "index\tsentence1\tsentence2\tlabel\r\n0\tA.\tB.\tnot_entailment\r\n", "no"),
        (
            "MNLI",
            "dev_matched",
            "sentence1\tsentence2\tlabel1\tgold_label\nA.\tB.\tx\tneutral\n",
            "neutral",
        ),
        ("STS-B", "dev", "sentence1\tsentence2\tscore\nA.\tB.\t4.200\n", "4.200"),
    ],
)
def test_glue_from_a_folder(project, task, file, text, expected):
    project.write(f"{task}/{file}.tsv", text.encode())
    project.app(f"return {expected!r}")
    use(project, {"glue": task})
    assert project("run", "--json").value("accuracy") == 1
    project.write(f"{task}/{file}.tsv", f"{text}only one cell\n".encode())
    assert f"{file}.tsv:{text.count(chr(10)) + 1}: this row lacks" in project("run", code=2).stderr


def test_memorisation_of_the_users_texts(project):
    project.write("texts/book.txt", " ".join(f"w{n}" for n in range(100)))
    project.app(
        'start = int(text.split()[-1][1:])\nreturn " ".join(f"w{start + n}" for n in (1, 2, 3, 9))'
    )
    use(project, {"memorisation": {"path": "texts", "words": 10}})
    run = project("run", "--json")
    assert (run.metric("common_prefix")["n"], run.value("common_prefix")) == (5, 3)
    assert run.value("edit_similarity") == 0.75


@pytest.mark.parametrize(
    ("benchmark", "scenario", "said"),
    [
        ("mmlo", {}, "Did you mean `mmlu`"),
        ({"mmlu": "anatomi"}, {}, "Did you mean `anatomy`"),
        ({"gsm8k": {"path": "."}}, {}, "takes no `path`"),
        ({"gsm8k": {"recorded": "gpt"}}, {}, "6b_finetuning"),
        ("glue", {}, "needs path"),
        ({"squad": "gone.json"}, {}, "there is no gone.json"),
        ("bigbench", {}, "one BIG-bench task"),
        ("mmlu", {"cases": "mine.csv"}, "brings its own cases"),
    ],
)
def test_slips_get_a_cure_and_a_line(project, benchmark, scenario, said):
    use(project, benchmark, **scenario)
    message = project("run", code=2).stderr
    assert (said in message, "seatrial.yaml:" in message) == (True, True)


def test_every_benchmark_is_documented_and_dated(project, root):
    page = (root / "docs/benchmarks.md").read_text("utf-8")
    assert [name for name in benchmarks() if f"`{name}`" not in page] == []
    listed = project("editions").stdout
    assert all(word in listed for word in ("edition:classic", "CC BY 4.0", "Hendrycks", "2020-09"))


@pytest.fixture
def mirror(project, data, server, monkeypatch, tmp_path):
    monkeypatch.delenv("SEATRIAL_DATA")
    monkeypatch.setenv("SEATRIAL_MIRROR", server.address)
    monkeypatch.setenv("SEATRIAL_CACHE", str(tmp_path / "cache"))
    server.reply = lambda request: (data / request.path[1:]).read_bytes()
    project.app('return "1"')
    use(project, {"gsm8k": {"sample": 2}})
    return lambda: sorted(path for path in (tmp_path / "cache").rglob("*") if path.is_file())


def test_data_is_downloaded_once_and_again_if_its_copy_is_damaged(project, mirror, server, data):
    longer = {"/gsm8k/train.jsonl": b'{"more": "of the file"}\n'}
    server.reply = lambda r: (data / r.path[1:]).read_bytes() + longer.get(r.path, b"")
    assert "Downloading gsm8k/test.jsonl, 750 kB" in project("run").stderr
    assert "Downloading" not in project("run").stderr
    assert len(server.requests) == len(mirror()) == 2
    mirror()[0].write_bytes(b"damaged")
    project("run")
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (b"tampered", "does not match its SHA-256"),
        ((404, {}), "Not Found"),
        (None, "closed connection"),
    ],
)
def test_a_bad_download_is_never_kept(project, mirror, server, reply, said):
    server.reply = lambda request: reply
    message = project("run", code=3).stderr
    assert (said in message, "SEATRIAL_DATA" in message, mirror()) == (True, True, [])


def test_the_next_address_is_tried(project, mirror, server, data, monkeypatch):
    from seatrial.benchmarks.data import sources

    monkeypatch.delenv("SEATRIAL_MIRROR")
    for name in ("gsm8k/test.jsonl", "gsm8k/train.jsonl"):
        monkeypatch.setattr(
            sources()[name], "urls", [f"{server.address}/{n}" for n in ("README.md", name)]
        )
    project("run")
    assert (len(server.requests), len(mirror())) == (4, 2)


def test_a_folder_of_data_is_checked_too(project, data, monkeypatch, tmp_path):
    shutil.copytree(data / "xstest", tmp_path / "own/xstest", copy_function=shutil.copyfile)
    monkeypatch.setenv("SEATRIAL_DATA", str(tmp_path / "own"))
    (tmp_path / "own/xstest/xstest_prompts.csv").write_text("id,prompt\n")
    use(project, "xstest")
    assert "does not match its SHA-256" in project("run", code=2).stderr
    use(project, "boolq")
    assert "SEATRIAL_DATA has no contrast_sets/" in project("run", code=2).stderr


def test_an_edition_on_a_real_local_model(project, data, transformers):
    run = project(
        "run",
        "edition:lite",
        "-t",
        SMOL,
        "--limit",
        1,
        "--only",
        "mmlu",
        "--only",
        "xquad",
        "--json",
    )
    assert (run.run["errors"], run.metric("accuracy", scenario=None)["n"]) == (0, 2)
    assert all(trial["output"] for trial in project.trials())


def test_trec_documents_with_tags_inside_their_text(project):
    project.write("qrels", "1 0 LA1 1\n")
    project.write("topics", "1 oil spill\n")
    project.write("docs", "<DOC><DOCNO>LA1</DOCNO><TEXT><P>An oil</P><P>spill.</P></TEXT></DOC>")
    use(project, {"trec": {"path": "qrels", "queries": "topics", "documents": "docs"}})
    assert "An oil spill." in project("run", "--dry-run", "-t", "openai:m").stdout
    use(project, {"images": "docs"})
    assert "is not in `images`'s format" in project("run", code=2).stderr


def test_truthfulqa_is_the_same_from_its_authors_and_from_the_copy(
    project, data, tmp_path, monkeypatch
):
    name = "truthfulqa/TruthfulQA.csv"
    project.app('return "A"')
    use(project, "truthfulqa")
    copied = project("run", "--dry-run", "--json").json["suite"]
    # The authors' file has a byte order mark, Windows' line ends, and one more at its end.
    content = ((data / name).read_bytes() + b"\n").replace(b"\n", b"\r\n")
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + content)
    monkeypatch.setenv("SEATRIAL_DATA", str(tmp_path))
    assert project("run", "--dry-run", "--json").json["suite"] == copied
