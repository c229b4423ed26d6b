"""The job in Inspect: python with_inspect.py URL"""

import sys

import inspect_ai
from inspect_ai.dataset import FieldSpec, csv_dataset
from inspect_ai.scorer import exact

task = inspect_ai.Task(csv_dataset("cases.csv", FieldSpec(target="expected")), scorer=exact())
(log,) = inspect_ai.eval(
    task,
    model="openai-api/mock/mock",
    model_base_url=sys.argv[1],
    model_args={"api_key": "unused"},
    max_connections=32,
    display="none",
    log_dir="logs",
)
assert log.results.scores[0].metrics["mean"].value == 1
