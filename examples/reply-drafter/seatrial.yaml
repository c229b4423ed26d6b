name: reply-drafter

targets:
  live: python:drafter.py:draft
  chatty: python:drafter.py:chatty
  unfilled: python:drafter.py:unfilled

scenarios:
  replies:
    cases: messages.csv    # inputs alone: no right answers, and no checks
