"""Public data, a real model and a real install."""

import json
import os
import subprocess
import sys
import urllib.request
import zlib

import pytest


def test_banking77(project, data):
    pytest.importorskip("sklearn")
    project.example("banking77")
    subprocess.run([sys.executable, "fetch.py"], check=True)
    run = project("run", "--json")
    assert run.metric("accuracy")["n"] == 3080
    assert run.value("macro_f1") > 0.88
    project("accept")
    same = project("gate", "--json")
    assert (same.json["verdict"], same.json["flips"], same.run["cached"]) == ("pass", [], 0)
    assert same.change("accuracy")["n"] == 3080
    worse = project("gate", "-t", "smaller", "--limit", 400, "--json", code=1)
    assert (
        worse.change("accuracy")["status"]
        == worse.change("robust_accuracy")["status"]
        == "regressed"
    )


def test_banking77_is_downloaded_with_a_checksum(project, data, server):
    project.example("banking77")
    environment = {name: value for name, value in os.environ.items() if name != "SEATRIAL_DATA"}
    fetch = [sys.executable, "fetch.py", server.address]
    server.reply = lambda request: b"tampered"
    assert (
        "checksum" in subprocess.run(fetch, env=environment, capture_output=True, text=True).stderr
    )
    assert not list(project.path.glob("data/*"))
    server.reply = lambda request: (data / "banking77" / request.path[1:]).read_bytes()
    subprocess.run(fetch, env=environment, check=True)
    assert len(list(project.path.glob("data/*"))) == 3


def test_the_screens_published_figures(root, data):
    pytest.importorskip("sklearn")
    command = [sys.executable, root / "benchmarks/judging.py", "abstains", "words", "supported"]
    rows = subprocess.check_output(command, text=True).splitlines()
    manual = (root / "benchmarks/README.md").read_text("utf-8")
    published = [row for row in rows if "tuned on" not in row]
    assert len(published) == 15
    assert [row for row in published if " ".join(row.split()) not in manual] == []


def test_a_real_model_behind_llama_server(project, model_url, monkeypatch):
    project.example("local-model")
    monkeypatch.setenv("LLM_URL", model_url)
    project.write("reviews.csv", "".join(project.read("reviews.csv").splitlines(True)[:13]))
    project.write("seatrial.yaml", project.read("seatrial.yaml") + "    perturb: []\n")
    run = project("run", "--json")
    assert run.value("accuracy") > 0.7
    assert (run.run["configuration"]["model"], run.metric("brier")["n"]) == ("smol", 12)
    assert len({trial["confidence"] for trial in project.trials()}) > 8
    project("accept")
    assert project("gate", "--json").run["cached"] == 0
    suite = project.read("seatrial.yaml")
    project.write(
        "seatrial.yaml",
        suite.replace("of this review, positive or negative?", "of a poem about rain?"),
    )
    assert project("gate", "--json", code=1).change("accuracy")["status"] == "regressed"


SAMPLING_APP = """
import json, os, urllib.request

def ask(text):
    prompt = f"Is this review positive or negative? Answer with one word.\\n\\n{text}"
    body = {"messages": [{"role": "user", "content": prompt}], "temperature": 0.8, "max_tokens": 6}
    url = os.environ["LLM_URL"] + "/chat/completions"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(url, json.dumps(body | {"seed": seed(text)}).encode())
    return json.load(opener.open(request))["choices"][0]["message"]["content"]

def seed(text):
    # Each call is a new sample, and the test is the same on every run.
    with open("calls.log", "a+", encoding="utf-8") as log:
        log.write(json.dumps(text) + "\\n")
        log.seek(0)
        return log.readlines().count(json.dumps(text) + "\\n") * 1000 + len(text)

def spoiled(text):
    with open("spoiled.json", encoding="utf-8") as file:
        return "Hard to say." if text in json.load(file) else ask(text)
"""


def test_a_model_that_samples_passes_unchanged_and_is_stopped_by_one_break(
    project, model_url, monkeypatch
):
    project.example("local-model")
    monkeypatch.setenv("LLM_URL", model_url)
    project.write("app.py", SAMPLING_APP)
    project.suite(
        "reviews.csv",
        {"use": "python:app.py:ask", "concurrency": 1},
        choices=["positive", "negative"],
    )
    project("run")
    project("accept")
    lines = list(map(json.loads, project.read("seatrial.baseline.jsonl").splitlines()[1:]))
    scores = {line["case"]: {each["score"] for each in line["readings"]} for line in lines}
    assert {0, 1} in scores.values()
    project.git("init", "-b", "main")
    project.commit()
    project("gate", "--baseline", "git:main")

    case = min(case for case, own in scores.items() if own == {1})
    (text,) = (trial["input"] for trial in project.trials() if trial["case"] == case)
    project.write("spoiled.json", json.dumps([text]))
    outcome = project("gate", "-t", "python:app.py:spoiled", "-j", 1, "--json", code=1)
    assert outcome.json["breaks"] == [{"scenario": "qa", "case": case}]
    assert case in outcome.stderr


def test_a_real_models_free_text_passes_unchanged_and_waits_in_another_style(
    project, model_url, server
):
    project.example("reply-drafter")
    project.write("messages.csv", "".join(project.read("messages.csv").splitlines(True)[:17]))

    def seeded(request):
        # Each call is a new sample, and the test is the same on every run.
        seed = 1000 * sum(each.body == request.body for each in server.requests)
        body = json.dumps(request.body | {"seed": seed + zlib.crc32(request.prompt.encode()) // 2})
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{model_url}/chat/completions", body.encode()) as reply:
            return reply.read()

    server.reply = seeded

    def suite(system):
        target = server.target(params={"temperature": 0.7, "max_tokens": 24}, concurrency=1)
        project.suite("messages.csv", target, system=system)

    suite("You answer the customers of a small shop that sells things for the home, and help them.")
    project("run")
    project("accept")
    assert len(project("gate", "--json").json["changed"]["qa"]) > 12
    suite("You are a pirate. Start every reply with: Ahoy, matey!")
    outcome = project("gate", "--json", code=1)
    assert outcome.json["verdict"] == "inconclusive"
    assert outcome.json["shifts"][0]["description"] in outcome.stderr


def test_the_demo_on_a_real_model(project, model_url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model_url)
    assert "brier (routing)" in project("demo", "-t", "openai:smol", "--limit", 1).stdout


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("CI"), reason="installs from the package index; set CI=true")
def test_the_demo_runs_from_a_wheel_and_from_a_git_url(project, root, tmp_path):
    scripts = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    subprocess.run([sys.executable, "-m", "venv", scripts.parent], check=True)
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, root], check=True)

    def size():
        return sum(file.stat().st_size for file in scripts.parent.rglob("*") if file.is_file())

    empty = size()
    for number, source in enumerate([*tmp_path.glob("*.whl"), f"git+{root.as_uri()}"]):
        subprocess.run([scripts / "pip", "install", "--quiet", source], check=True)
        said = subprocess.check_output([scripts / "seatrial", "demo", f"demo-{number}"], text=True)
        assert "REGRESSED" in said
        assert size() - empty < 150e6
        subprocess.run([scripts / "pip", "uninstall", "--quiet", "--yes", "seatrial"], check=True)
    assert number == 1
