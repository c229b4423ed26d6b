"""The least that the job can take: python bare.py URL"""

import asyncio
import csv
import json
import sys
from pathlib import Path

import aiohttp


async def work(session, cases, results):
    for case in cases:
        body = {"model": "mock", "messages": [{"role": "user", "content": case["input"]}]}
        async with session.post(f"{sys.argv[1]}/chat/completions", json=body) as response:
            output = (await response.json())["choices"][0]["message"]["content"]
        results.write(
            json.dumps(case | {"output": output, "ok": output == case["expected"]}) + "\n"
        )


async def main():
    with Path("cases.csv").open() as file, Path("results.jsonl").open("w") as results:
        cases = csv.DictReader(file)
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(work(session, cases, results) for _ in range(32)))


asyncio.run(main())
