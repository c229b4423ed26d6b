"""The job in pydantic-evals, given an aiohttp task: python with_pydantic_evals.py URL"""

import asyncio
import csv
import sys
from pathlib import Path

import aiohttp
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected
from pydantic_evals.reporting import EvaluationReportAdapter


async def main():
    with Path("cases.csv").open() as file:
        cases = [
            Case(inputs=r["input"], expected_output=r["expected"]) for r in csv.DictReader(file)
        ]
    async with aiohttp.ClientSession() as session:

        async def task(text):
            body = {"model": "mock", "messages": [{"role": "user", "content": text}]}
            async with session.post(f"{sys.argv[1]}/chat/completions", json=body) as response:
                return (await response.json())["choices"][0]["message"]["content"]

        dataset = Dataset(name="job", cases=cases, evaluators=[EqualsExpected()])
        report = await dataset.evaluate(task, max_concurrency=32, progress=False)
    Path("results.json").write_bytes(EvaluationReportAdapter.dump_json(report))
    assert report.averages().assertions == 1
    assert len(report.cases) == len(cases)


asyncio.run(main())
