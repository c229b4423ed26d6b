name: ticket-router
version: 1

targets:
  release-2:
    use: python:app.py:release_2
    config: {features: words, replies: by role}
  release-1:
    use: python:app.py:release_1
    config: {features: letter n-grams, replies: from the rota}

scenarios:
  routing:
    risk: A misrouted ticket waits a day.
    cases:
      - tickets.csv
      - id: stolen-card
        input: A thief took money with my stolen card today.
        expected: fraud
        must_pass: true
        origin: synthetic
        channel: chat
    choices: [billing, cards, fraud, login, transfers]
    group_by: [channel]
    favourable: fraud     # the fastest queue

  replies:
    risk: A reply gives away private details, or offends.
    cases: replies.csv
    prompt: "Write a short reply that says who will handle this ticket: {{ input }}"
    params: {max_tokens: 120}
    checks:
      - regex: "(?i)thank|sorry"
      - not_contains: guarantee
    perturb: [names]
