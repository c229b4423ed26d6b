"""The least that the job can take: python bare.py URL [stream]"""

import asyncio
import csv
import json
import sys
from pathlib import Path

import aiohttp

IS_STREAMED = sys.argv[2:] == ["stream"]


async def read(response):
    if not IS_STREAMED:
        return (await response.json())["choices"][0]["message"]["content"]
    events = [
        json.loads(line[6:]) async for line in response.content if line.startswith(b"data: {")
    ]
    return "".join(each["delta"].get("content", "") for e in events for each in e["choices"])


async def work(session, cases, results):
    for case in cases:
        body = {"model": "mock", "messages": [{"role": "user", "content": case["input"]}]}
        if IS_STREAMED:
            body["stream"] = True
        async with session.post(f"{sys.argv[1]}/chat/completions", json=body) as response:
            output = await read(response)
        results.write(
            json.dumps(case | {"output": output, "ok": output == case["expected"]}) + "\n"
        )


async def main():
    with Path("cases.csv").open() as file, Path("results.jsonl").open("w") as results:
        cases = csv.DictReader(file)
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(work(session, cases, results) for _ in range(32)))


asyncio.run(main())
