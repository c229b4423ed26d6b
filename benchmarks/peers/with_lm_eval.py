"""Answers the prompts in a JSON file with lm-eval's own model class, and prints JSON.

Its task layer is left out, and so is its search for the best batch size, which both favour it.
"""

import json
import sys
import time
from pathlib import Path

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

job = json.loads(Path(sys.argv[1]).read_text("utf-8"))


def timed(size, prompts):
    started = time.perf_counter()
    model = HFLM(job["model"], device=job["device"], dtype="float32", batch_size=size)
    if job["options"]:
        pairs = [(prompt, f" {option}") for prompt in prompts for option in job["options"]]
        asked = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
        results = [total for total, _ in model.loglikelihood(asked, disable_tqdm=True)]
    else:
        settings = {"until": job["stop"], "max_gen_toks": job["max_tokens"], "do_sample": False}
        asked = [Instance("generate_until", {}, (prompt, settings), 0) for prompt in prompts]
        results = model.generate_until(asked, disable_tqdm=True)
    return {"seconds": time.perf_counter() - started, "batch_size": size, "results": results}


trial = job["prompts"][: job["trial"]]
tried = {size: timed(size, trial) for size in job["batch_sizes"]}
best = min(tried.values(), key=lambda each: each["seconds"])
final = best if trial == job["prompts"] else timed(best["batch_size"], job["prompts"])
print(json.dumps(final | {"tried": {size: round(t["seconds"], 1) for size, t in tried.items()}}))
