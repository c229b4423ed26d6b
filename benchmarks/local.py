"""Races lm-eval on the same prompts, model and threads: python benchmarks/local.py PEERS [JOB...]

PEERS is the folder that benchmarks/install-peers filled, or - to time seatrial alone. It reads
mmlu/, banking77/ and gsm8k/ from SEATRIAL_DATA. Times include loading the model, but not imports.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import torch
import transformers.models.llama.modeling_llama  # noqa: F401

import seatrial
from seatrial import Case, Scenario, Suite
from seatrial.api.stored import open_run
from seatrial.local.shared import SharedDecoder

DATA = Path(os.environ.get("SEATRIAL_DATA") or sys.exit("Set SEATRIAL_DATA.")).absolute()
PEER = Path(__file__).absolute().parent / "peers/with_lm_eval.py"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def table(name):
    with (DATA / name).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def mmlu():
    def cases(part):
        rows = table(f"mmlu/{part}/computer_security_{part}.csv")
        return [Case(text, row["ABCD".index(row[-1])], choices=row[:4]) for text, *row in rows]

    prompt = "Question: {{ input }}\n{{ choices }}\nAnswer:"
    settings = {"prompt": prompt, "method": "score", "rank_by": "letter", "shots": 5}
    job = {"options": list("ABCD"), "batch_sizes": [1, 2, 4, 8], "trial": 8}
    return Scenario(cases("test"), examples=cases("dev"), perturb=[], **settings), job


def banking77(shots=5, count=8):
    labels = json.loads((DATA / "banking77/categories.json").read_text("utf-8"))
    test, train = (
        [Case(*row) for row in table(f"banking77/{p}.csv")[1:]] for p in ("test", "train")
    )
    settings = {"prompt": "Message: {{ input }}\nIntent:", "method": "score", "shots": shots}
    job = {"options": labels, "batch_sizes": [4, 8, 16], "trial": 1}
    cases = test[:: len(test) // count][:count]
    return Scenario(cases, examples=train, choices=labels, perturb=[], **settings), job


def gsm8k():
    def cases(part):
        lines = (DATA / f"gsm8k/{part}.jsonl").read_text("utf-8").splitlines()
        return [Case(row["question"], row["answer"]) for row in map(json.loads, lines)]

    params = {"max_tokens": 256, "stop": ["Question:"]}
    settings = {"prompt": "Question: {{ input }}\nAnswer:", "shots": 5, "checks": ["number"]}
    job = {"options": None, "batch_sizes": [8, 16], "trial": 32} | params
    examples = cases("train")
    return Scenario(
        cases("test")[:32], examples=examples, params=params, perturb=[], **settings
    ), job


JOBS = {
    "mmlu": mmlu,
    "banking77": banking77,
    "banking77-zero-shot": lambda: banking77(shots=0),
    "gsm8k": gsm8k,
}


def peak():
    """The best rate of one large matrix product, in operations a second."""
    square, best = torch.randn(2048, 2048, device=DEVICE), 0
    for _ in range(20):
        started = time.perf_counter()
        float((square @ square)[0, 0])
        best = max(best, 2 * 2048**3 / (time.perf_counter() - started))
    return best


class Operations:
    """Counts those of the weights' matrix products. Attention and the rest count as overhead."""

    def __init__(self):
        self.count, forward = 0, SharedDecoder._forward

        def counted(decoder, tokens, *rest):
            logprobs, model = forward(decoder, tokens, *rest), decoder._model
            body = sum(each.numel() for each in model.model.layers.parameters())
            read = logprobs.numel() * model.config.hidden_size
            self.count += 2 * (tokens.numel() * body + read)
            return logprobs

        SharedDecoder._forward = counted


def ours(scenario):
    target = {"use": f"hf:{MODEL}", "chat": False, "device": DEVICE, "dtype": "float32"}
    started = time.perf_counter()
    run = seatrial.run(Suite({"race": scenario}), target)
    seconds = time.perf_counter() - started
    assert not run.problem, run.problem
    with open_run(run.id, None) as stored:
        return seconds, list(stored.trials())


def theirs(peers, job, trials):
    prompts = [trial.messages[0]["content"] for trial in trials]
    Path("job.json").write_text(
        json.dumps(job | {"model": MODEL, "device": DEVICE, "prompts": prompts})
    )
    command = [peers / "lm-eval/bin/python", PEER, "job.json"]
    return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()[-1])


def agreement(trials, results):
    if trials[0].reply.choice_logprobs is None:
        same = sum(trial.output == text for trial, text in zip(trials, results, strict=True))
        return f"{same} of {len(trials)} texts the same"
    own = [each for trial in trials for each in trial.reply.choice_logprobs]
    gap = max(abs(one - other) for one, other in zip(own, results, strict=True))
    assert gap < 1e-3, gap
    return f"within {gap:.0e}"


def main(peers, *names):
    operations, best, folder = Operations(), peak(), Path(peers).absolute()
    print(f"{DEVICE}, {torch.get_num_threads()} threads, peak {best / 1e9:.0f} GFLOP/s", flush=True)
    for name in names or JOBS:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            (scenario, job), operations.count = JOBS[name](), 0
            seconds, trials = ours(scenario)
            share = operations.count / sum(trial.reply.latency for trial in trials) / best
            cells = [name, len(trials), f"{seconds:.1f} s", f"{share:.0%} of peak"]
            if peers != "-":
                peer = theirs(folder, job, trials)
                cells += [f"{peer['seconds']:.1f} s at {peer['batch_size']} of {peer['tried']}"]
                cells += [f"{peer['seconds'] / seconds:.1f}x", agreement(trials, peer["results"])]
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
