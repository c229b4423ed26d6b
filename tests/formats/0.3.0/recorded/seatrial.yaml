targets:
  app: {use: "python:app.py:answer", record: true, version: "1"}
  model:
    use: openai:mock
    base_url: http://127.0.0.1:18099/0/3/v1
    version: "1"
    baseline: model.baseline.jsonl

scenarios:
  hours:
    cases:
      - {input: Is the shop open today?, expected: yes}
      - {input: Does Maria work on Sundays?, expected: yes}
      - {input: Is the depot closed?, expected: no}
