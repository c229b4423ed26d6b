name: shop
targets:
  app: {use: "python:app.py:answer", version: 1, config: {revision: 7}}
  worse: python:app.py:worse
scenarios:
  routing:
    cases: tickets.csv
    choices: [billing, cards]
    group_by: [plan]
    perturb: []
gate:
  waivers: true
  rules:
    - {metric: accuracy, min: 0.8}
