name: reply-drafter

targets:
  live: {use: "python:drafter.py:draft", concurrency: 1}
  chatty: {use: "python:drafter.py:chatty", concurrency: 1}
  unfilled: {use: "python:drafter.py:unfilled", concurrency: 1}

scenarios:
  replies:
    cases: messages.csv    # inputs alone: no right answers, and no checks
