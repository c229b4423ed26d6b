name: my-product
version: 1                # raise it when you edit or remove a case or a check

targets:                  # what is on trial; the first is the default
  app:
    use: python:seatrial_app.py:answer
    record: true          # see its calls to models: tokens, cost, tools, and `gate --replay`
  # model:
  #   use: openai:gpt-6-luna
  #   params: {max_tokens: 200}

scenarios:
  routing:
    risk: A misrouted ticket waits a day.
    cases: cases.csv      # synthetic stand-ins: replace them with your own
    choices: [billing, delivery, account]
    checks: [no_leaks]

gate:
  rules:
    - {metric: accuracy, min: 0.7}
