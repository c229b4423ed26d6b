name: sample
version: 2
targets:
  app: {use: "python:app.py:answer", version: 1, config: {revision: 7}}
scenarios:
  routing:
    choices: [billing, cards]
    checks: [no_leaks]
    group_by: [plan]
    favourable: billing
    repeats: 2
    cases:
      - {id: fee, input: Why did John pay this fee?, expected: billing, plan: pro, must_pass: true}
      - {input: She cancelled her card., expected: B, plan: free, tags: [vip], kind: ambiguous}
      - {input: Where is my invoice?, expected: billing, plan: free, checks: [{contains: bill}]}
gate:
  rules: [{metric: accuracy, min: 0.5}]
