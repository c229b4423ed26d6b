"""Races lm-eval on the same prompts, model and threads: python benchmarks/local.py PEERS [JOB...]

PEERS is the folder that benchmarks/install-peers filled, or - to time seatrial alone. It reads
mmlu/, banking77/ and gsm8k/ from SEATRIAL_DATA. Times include loading the model, but not imports.
MODEL can name the folder of another model.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path

import torch
import transformers.models.llama.modeling_llama  # noqa: F401

import seatrial
from seatrial import Scenario, Suite
from seatrial.api.stored import open_run
from seatrial.local.prefix_decoder import SharedDecoder, _linear

DATA = Path(os.environ.get("SEATRIAL_DATA") or sys.exit("Set SEATRIAL_DATA.")).absolute()
PEER = Path(__file__).absolute().parent / "peers/with_lm_eval.py"
MODEL = os.environ.get("MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def mmlu():
    settings = {"method": "score", "rank_by": "letter", "perturb": []}
    job = {"options": list("ABCD"), "batch_sizes": [1, 2, 4, 8], "trial": 12}
    return Scenario(benchmark={"mmlu": {"sample": 300}}, **settings), job


def banking77(shots, count):
    """The labels are not listed in the prompt, which would make seatrial's lead far larger."""
    labels = json.loads((DATA / "banking77/categories.json").read_text("utf-8"))
    scenario = {"benchmark": {"banking77": {"sample": count}}, "instructions": None, "perturb": []}
    job = {"options": labels, "batch_sizes": [4, 8, 16], "trial": 1}
    return scenario | {"method": "score", "shots": shots}, job


def gsm8k():
    params = {"max_tokens": 256, "stop": ["Question:"]}
    job = {"options": None, "batch_sizes": [16, 32], "trial": 32} | params
    return Scenario(benchmark={"gsm8k": {"sample": 32}}, params=params, perturb=[]), job


JOBS = {
    "mmlu": mmlu,
    "banking77": partial(banking77, shots=5, count=8),
    "banking77-zero-shot": partial(banking77, shots=0, count=24),
    "gsm8k": gsm8k,
}


def peak():
    """The best rate of one large matrix product by either library, in operations a second."""
    square, best = torch.randn(2048, 2048, device=DEVICE), 0
    ways = [torch.matmul] if DEVICE == "cuda" else [torch.matmul, partial(_linear, bias=None)]
    for multiply in ways * 20:
        started = time.perf_counter()
        float(multiply(square, square)[0, 0])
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
    if DEVICE == "cuda":  # which has room for larger batches, and time to try each on the whole job
        job |= {"batch_sizes": [8, 32, 128], "trial": len(prompts)}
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
